// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* A goroutine's pprof labels (runtime/pprof/label.go). A set never changes once it is in use. */
#include "unwind/goroutine.h"
#include "unwind/labels.h"

/* A map before Go 1.24 (runtime/map.go). */
#define BUCKET_SLOTS 8
#define LOWEST_HASH 5 /* lower ones mark a slot as empty or moved */
#define BUCKET_LIMIT 4

ASSERT_SHORT_LOOP(SAMPLE_LABEL_LIMIT);
ASSERT_SHORT_LOOP(BUCKET_SLOTS);
ASSERT_SHORT_LOOP(BUCKET_LIMIT);

struct go_map {
	u64 count;
	u8 flags, bucket_bits;
	u64 buckets;
};

struct go_bucket {
	u8 hashes[BUCKET_SLOTS];
	struct go_string keys[BUCKET_SLOTS], values[BUCKET_SLOTS];
	u64 overflow;
};

struct go_slice {
	u64 items, count;
};

struct go_label {
	struct go_string key, value;
};

struct label_scratch {
	union {
		struct go_map map;
		struct go_slice slice;
	};
	union {
		struct go_bucket bucket;
		struct go_label label;
	};
};

_Static_assert(sizeof(struct label_scratch) <= FIELD_SIZE(struct walk, scratch),
	       "a bucket must fit the walk's scratch words");

#define scratch_of(w) ((struct label_scratch *)(w)->scratch)

INLINE void add_label(struct walk *w, const struct go_string *key, const struct go_string *value)
{
	labels_add_text(w, key->address, key->size, value->address, value->size);
}

/* Returns the bucket's overflow bucket, or 0. */
STEP u64 go_add_label_bucket(struct walk *w, u64 address)
{
	struct go_bucket *bucket;

	if (!w || !address)
		return 0;
	bucket = &scratch_of(w)->bucket;
	if (!env_read(w, address, bucket, sizeof(*bucket)))
		return 0;
	for (u64 i = 0; i < BUCKET_SLOTS; i++) {
		if (bucket->hashes[i] >= LOWEST_HASH)
			add_label(w, &bucket->keys[i], &bucket->values[i]);
	}
	return bucket->overflow;
}

/* A bucket and its first overflow bucket hold as many labels as a sample may have. */
INLINE void add_map(struct walk *w, u64 address)
{
	struct go_map *map = &scratch_of(w)->map;

	if (!env_read(w, address, map, sizeof(*map)))
		return;
	for (u64 i = 0; i < BUCKET_LIMIT && !(i >> (map->bucket_bits & 63)); i++) {
		u64 overflow = go_add_label_bucket(w, map->buckets + i * sizeof(struct go_bucket));

		go_add_label_bucket(w, overflow);
	}
}

INLINE void add_slice(struct walk *w, u64 address)
{
	struct go_slice *slice = &scratch_of(w)->slice;
	struct go_label *label = &scratch_of(w)->label;

	if (!env_read(w, address, slice, sizeof(*slice)))
		return;
	for (u64 i = 0; i < SAMPLE_LABEL_LIMIT && i < slice->count; i++) {
		if (!env_read(w, slice->items + i * sizeof(*label), label, sizeof(*label)))
			return;
		add_label(w, &label->key, &label->value);
	}
}

STEP int go_add_labels(struct walk *w, u64 set, u64 is_map)
{
	if (!w || !set)
		return 0;
	if (is_map)
		add_map(w, walk_read_word(w, set));
	else
		add_slice(w, set);
	return 0;
}

/* A read that faults is slow in the kernel, so none is tried through a null pointer. */
INLINE u64 follow(struct walk *w, u64 pointer, u64 offset)
{
	return pointer ? walk_read_word(w, pointer + offset) : 0;
}

INLINE u64 find_goroutine(struct walk *w, const struct go_label_offsets *go)
{
	u64 g;

#ifndef __bpf__
	/* Without BPF, only the thread pointer of a thread that libc has started can be found. */
	if (!w->at.tls)
		return goroutine_in_register(w);
#endif
	g = follow(w, w->at.tls, go->tls);
	return g || GO_ALWAYS_USES_TLS ? g : goroutine_in_register(w);
}

/* On its own stack or in a signal handler, a thread still works for its current goroutine. */
STEP int go_read_labels(struct walk *w)
{
	const struct go_label_offsets *go;
	u64 thread, goroutine;

	if (!w)
		return 0;
	go = walk_runtime_data(w, OWNER_GO, struct go_label_offsets);
	if (!go)
		return 0;
	thread = follow(w, find_goroutine(w, go), GO_THREAD);
	goroutine = follow(w, thread, go->current_goroutine);
	return go_add_labels(w, follow(w, goroutine, go->labels), go->is_map);
}
