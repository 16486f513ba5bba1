// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Weighs the objects that Go samples for its own memory profile. While that is off, the object that
 * finds its span full stands for the bytes that were taken from the span.
 */
#include "arch/calls.h"
#include "go_hooks.h"
#include "hooks/hook.h"
#include "loops.h"
#include "unwind/step.h"

/* Lighter samples are thinned out. Most spans have 8 KiB. */
#define LEAST_WEIGHT (128 << 10)
#define HEAP_PAGE_SIZE 8192
#define SPAN_CLASS_COUNT 136
#define RATE_LIMIT 0x7000000   /* Go takes a higher MemProfileRate for this */
#define RUNTIME_DEPTH_LIMIT 12 /* frames between the program's call and the hook */
#define ONE (1ULL << 31)       /* in fixed point */

_Static_assert(sizeof(struct go_hook) <= FIELD_SIZE(struct hook, data), "it must fit");

#define data_of(hook) ((const struct go_hook *)(hook)->data)
#define go_argument(slot, n) ((slot)->walk.at.regs[GO_ARGUMENT(n)])

/* The bytes from spans that were given up before they were full. The next sample takes them. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, u64);	/* flushed_key() */
	__type(value, s64);
} go_flushed SEC(".maps");

/* A class of spans is given by its number, or by the address of its mcentral. */
INLINE u64 flushed_key(const struct slot *slot, u64 span_class)
{
	return walk_mix(walk_mix(0, slot->sample.image), slot->sample.pid) + span_class;
}

INLINE void add_flushed(u64 key, s64 bytes)
{
	s64 *flushed = bpf_map_lookup_elem(&go_flushed, &key);

	if (flushed)
		__sync_fetch_and_add(flushed, bytes);
	else
		bpf_map_update_elem(&go_flushed, &key, &bytes, BPF_ANY);
}

/* If two threads take the same bytes, later flushes make up for it. */
INLINE u64 take_flushed(u64 key)
{
	s64 *flushed = bpf_map_lookup_elem(&go_flushed, &key);
	s64 bytes = flushed ? *flushed : 0;

	if (!flushed || bytes <= 0)
		return 0;
	__sync_fetch_and_add(flushed, -bytes);
	return bytes;
}

/* Go samples an object with the chance 1 - exp(-size / rate). This is its size divided by that. */
INLINE u64 profile_weight(u64 size, u64 rate)
{
	u64 step, missed;

	if (rate == 1 || size >= 16 * rate)
		return size;
	if (size < rate / 4)
		return rate + size / 2 + size * size / (12 * rate);
	/* exp(-x) is exp(-x / 256), squared eight times. */
	step = size * (ONE / 256) / rate;
	missed = ONE - step + step * step / (2 * ONE);
	for (int i = 0; i < 8; i++)
		missed = missed * missed / ONE;
	return size * ONE / (ONE - missed);
}

INLINE u64 cached_span(const struct go_span_offsets *at, u64 cache, u8 span_class)
{
	return read_user_word(cache + at->cache_spans + span_class * sizeof(u64));
}

/* What has been taken from a span since it came into its cache. */
INLINE u64 taken_bytes(const struct go_span_offsets *at, u64 span)
{
	u16 count = read_user_word(span + at->span_count);
	u16 before = read_user_word(span + at->span_count_before);

	return count > before ? (count - before) * read_user_word(span + at->span_object_size) : 0;
}

/* It lies in the walk's scratch. */
struct flush {
	struct go_span_offsets at;
	u64 first_key;
};

ENV_LOOP_BODY(note_flushed_span, w, span_class)
{
	const struct flush *flush = (const void *)w->scratch;
	u64 span = cached_span(&flush->at, w->at.regs[GO_ARGUMENT(0)], span_class);
	u64 bytes = taken_bytes(&flush->at, span);

	if (bytes)
		add_flushed(flush->first_key + span_class, bytes);
	return 0;
}

STEP int go_note_flush(struct walk *w)
{
	if (w)
		env_loop(w, SPAN_CLASS_COUNT, note_flushed_span);
	return 0;
}

INLINE u64 refill_weight(const struct slot *slot, const struct go_hook *go)
{
	u8 span_class = go_argument(slot, 1);

	return take_flushed(flushed_key(slot, span_class)) +
	       taken_bytes(&go->at, cached_span(&go->at, go_argument(slot, 0), span_class));
}

INLINE bool holds(const struct go_code_range *range, u64 address)
{
	return address - range->start < range->end - range->start;
}

/* The host reads the type from the program's call into the runtime. Go keeps frame pointers. */
STEP int go_leave_type_to_host(struct slot *slot, u64 key)
{
	const struct hook *hook = hook_at(key);
	const struct go_hook *go;
	u64 frame;

	if (!slot || !hook)
		return 0;
	go = data_of(hook);
	frame = slot->walk.at.regs[REG_FP];
	for (u64 depth = 0; depth < RUNTIME_DEPTH_LIMIT; depth++) {
		u64 return_address = read_user_word(frame + sizeof(u64));
		u64 in_file = return_address - hook_bias(slot, hook);

		if (!return_address || holds(&go->collector[0], in_file) ||
		    holds(&go->collector[1], in_file))
			break;
		if (!holds(&go->runtime, in_file)) {
			hook_leave_class_to_host(slot, return_address, go->types);
			break;
		}
		frame = read_user_word(frame);
	}
	return 0;
}

/* An empty profile must not be the only sign that the environment has turned Go's profile off. */
INLINE bool mark_lack_of_samples(struct slot *slot)
{
	slot->sample.weight = 1;
	slot->class.name[0] = '!';
	slot->class_size = 1;
	return true;
}

STEP int go_hook(struct slot *slot, u64 key)
{
	const struct hook *hook = hook_at(key);
	const struct go_hook *go;
	u64 weight;
	s64 rate;

	if (!slot || !hook)
		return false;
	go = data_of(hook);
	rate = go->rate ? read_user_word(go->rate + hook_bias(slot, hook)) : 0;
	if ((rate > 0) != (hook->kind == GO_HOOK_PROFILE))
		return false;
	switch (hook->kind) {
	case GO_HOOK_PROFILE:
		slot->sample.size = go_argument(slot, 2);
		weight = profile_weight(slot->sample.size, rate < RATE_LIMIT ? rate : RATE_LIMIT);
		break;
	case GO_HOOK_REFILL:
		weight = refill_weight(slot, go);
		break;
	case GO_HOOK_LARGE:
		weight = (go_argument(slot, 1) + HEAP_PAGE_SIZE - 1) & -(u64)HEAP_PAGE_SIZE;
		slot->sample.size = weight;
		break;
	case GO_HOOK_SPAN_TAKEN:
		weight = take_flushed(flushed_key(slot, go_argument(slot, 0)));
		break;
	case GO_HOOK_SPAN_RETURNED:
		add_flushed(flushed_key(slot, go_argument(slot, 0)),
			    taken_bytes(&go->at, go_argument(slot, 1)));
		return false;
	case GO_HOOK_FLUSH:
		*(struct flush *)slot->walk.scratch =
			(struct flush){ go->at, flushed_key(slot, 0) };
		go_note_flush(&slot->walk);
		return false;
	default:
		return mark_lack_of_samples(slot);
	}
	if (!hook_thin_out(slot, weight, LEAST_WEIGHT))
		return false;
	go_leave_type_to_host(slot, key);
	return true;
}
