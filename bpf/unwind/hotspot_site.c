// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* From a pc in HotSpot's code cache to its blob, and to the rule that leads to its caller. */
#include "unwind/hotspot_step.h"

#define FREE_SEGMENT 0xff
#define MAX_SEGMENT_HOPS 16384 /* the VM tidies a map after 10,000 merges */
#define ROW_SEARCH_STEPS 20    /* a million rows */

ASSERT_SHORT_LOOP(ROW_SEARCH_STEPS);
ASSERT_SHORT_LOOP(HOTSPOT_BUCKET_SIZE);

/* The search's state, in `w->scratch`. */
enum {
	SEARCH_MAP,
	SEARCH_SEGMENT,
	SEARCH_FOUND
};

/* Each byte of the map says how many segments to go back, and 0 marks the start of a block. */
ENV_LONG_LOOP_BODY(hop_back, w, index)
{
	u8 hop = FREE_SEGMENT;

	if (!env_read(w, w->scratch[SEARCH_MAP] + w->scratch[SEARCH_SEGMENT], &hop, sizeof(hop)) ||
	    hop == FREE_SEGMENT || hop > w->scratch[SEARCH_SEGMENT])
		return 1;
	w->scratch[SEARCH_SEGMENT] -= hop;
	w->scratch[SEARCH_FOUND] = !hop;
	return !hop;
}

/* The blob around the current pc, or 0. */
STEP u64 hotspot_find_blob(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	const struct hotspot_heap *heap;
	u64 tag;

	if (!vm)
		return 0;
	tag = walk_here(w)->tag;
	OPAQUE(tag);
	heap = &vm->heaps[tag & (HOTSPOT_MAX_HEAPS - 1)];
	w->scratch[SEARCH_MAP] = heap->segment_map;
	w->scratch[SEARCH_SEGMENT] =
		(w->at.pc - 1 + w->at.exact - heap->start) >> (vm->blob.segment_shift & 15);
	w->scratch[SEARCH_FOUND] = false;
	env_loop(w, MAX_SEGMENT_HOPS, hop_back);
	if (!w->scratch[SEARCH_FOUND])
		return 0;
	return heap->start + (w->scratch[SEARCH_SEGMENT] << (vm->blob.segment_shift & 15)) +
	       vm->blob.block_size;
}

/* The layout that was published for this address, which may be an earlier blob's; or 0. */
STEP u64 hotspot_find_layout(struct walk *w, u64 buckets, u64 blob)
{
	const struct hotspot_bucket *bucket;

	if (!w)
		return 0;
	bucket = env_table(w, buckets + hotspot_bucket_of(blob) * sizeof(*bucket), sizeof(*bucket));
	for (u64 i = 0; bucket && i < HOTSPOT_BUCKET_SIZE; i++) {
		u64 entry = *(const volatile u64 *)&bucket->entries[i];

		if (entry >> 32 == hotspot_blob_key(blob))
			return (u32)entry;
	}
	return 0;
}

/* Of the `count` rows from `at`, the last that starts at or before `offset`. */
STEP u64 hotspot_find_row(struct walk *w, u64 at, u64 count, u64 offset)
{
	if (!w)
		return 0;
	for (u64 i = 0; i < ROW_SEARCH_STEPS && count > 1; i++) {
		u64 skip = count / 2 * sizeof(struct hotspot_row), beyond;
		const struct hotspot_row *row = env_table(w, at + skip, sizeof(*row));

		if (!row)
			return 0;
		/* A branch here would multiply the verifier's states. */
		beyond = (offset - (row->start >> HOTSPOT_ROW_SHIFT)) >> 63;
		OPAQUE(beyond);
		at += skip & (beyond - 1);
		count -= count / 2;
	}
	return at;
}

/* Sets what an nmethod's header says. True if that is all: the pc is a deoptimised frame's. */
INLINE bool learn_header(struct walk *w, const struct hotspot_tables *vm, struct hotspot_site *site)
{
	u64 handler =
		hotspot_blob_address(vm, site->blob, hotspot_blob_field(w, vm, deopt_handler));
	u64 mh_handler =
		hotspot_blob_address(vm, site->blob, hotspot_blob_field(w, vm, deopt_mh_handler));

	hotspot_set_frame(site, (s16)hotspot_blob_field(w, vm, frame_words));
	site->flags |= SITE_STANDARD;
	if (w->at.pc != handler && w->at.pc != mh_handler)
		return false;
	site->original_pc = (u32)hotspot_blob_field(w, vm, original_pc) / 8 + 1;
	return true;
}

INLINE bool learn_row(struct walk *w, struct hotspot_site *site, u64 ref, u32 count)
{
	u64 offset = w->at.pc - 1 + w->at.exact - site->blob;
	const struct hotspot_row *row;

	row = env_table(w, hotspot_find_row(w, ref + sizeof(struct hotspot_layout), count, offset),
			sizeof(*row));
	if (!row)
		return false;
	/* A compiled method is returned to with its frame whole, but for calls that say more. */
	if (site->flags & SITE_STANDARD && !w->at.exact && !(row->start & HOTSPOT_ROW_CALL))
		return true;
	site->rule = row->rule;
	site->flags = (site->flags & SITE_EXACT) | (u8)row->start;
	if (hotspot_rule_is_built(&row->rule))
		site->flags |= SITE_BUILT;
	return row->start & HOTSPOT_ROW_KNOWN;
}

STEP int hotspot_learn(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	const struct hotspot_layout *layout;
	struct hotspot_site *site;
	u64 blob, ref;
	u8 kind = 0;

	if (!vm)
		return false;
	blob = hotspot_find_blob(w);
	site = hotspot_site_of(w);
	*site = (struct hotspot_site){ .blob = blob, .flags = w->at.exact ? SITE_EXACT : 0 };
	if (!blob || !hotspot_read_block(w, vm, blob))
		return walk_stop(w, STOP_VM_FRAME);
	site->identity = hotspot_block_identity(w, vm);
	if (hotspot_block_is_nmethod(w, vm) && (u8)hotspot_blob_field(w, vm, level)) {
		kind = HOTSPOT_COMPILED;
		if (learn_header(w, vm, site)) {
			site->kind = kind;
			return true;
		}
	}

	ref = hotspot_find_layout(w, vm->buckets, blob);
	layout = env_table(w, ref, sizeof(*layout));
	if (layout && layout->identity == site->identity) {
		kind = layout->kind;
		if (kind != HOTSPOT_THAW && !learn_row(w, site, ref, layout->row_count))
			kind = 0;
	} else if (kind) {
		site->flags |= SITE_UNRULED;
		if (w->at.exact && !hotspot_match_running(w))
			kind = 0;
	}
	site->kind = kind;
	return kind ? true : walk_defer(w, STOP_VM_STUB);
}
