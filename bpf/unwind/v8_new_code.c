// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Recognises V8's code where the loader has not claimed it yet, so that a walk need not wait for
 * that. Code that shows no sign of being V8's may be another JIT's, and its walk stays deferred.
 */
#include "unwind/v8_step.h"

/* Where a chunk's first object may be: see V8_CHUNK_SIZE. The last two are for larger pages. */
#define HEAD_PLACES (V8_MAY_HAVE_LARGE_PAGES ? 5 : 3)

/* Each object starts with its map, and the map of all maps is its own. */
INLINE bool is_map(struct walk *w, u64 word)
{
	u64 meta_map = V8_IS_OBJECT(word) ? walk_read_word(w, word - V8_TAG) : 0;

	return V8_IS_OBJECT(meta_map) && walk_read_word(w, meta_map - V8_TAG) == meta_map;
}

/* The cursor's `word` is the chunk, and its `candidate` is set if that has an object. */
ENV_LOOP_BODY(try_head, w, index)
{
	struct v8_cursor *c = v8_cursor(w);
	u64 place = index / V8_HEAD_WORDS, address = c->word + index % V8_HEAD_WORDS * 8ULL;

	if (V8_MAY_HAVE_LARGE_PAGES && place > 2)
		address += V8_HEADER_AND_GUARD(place == 3 ? 16 << 10 : LARGEST_PAGE_SIZE);
	else if (place)
		address += place == 1 ? V8_HEADER_AND_GUARD_LEAST : V8_HEADER_AND_GUARD_MOST;
	c->candidate = is_map(w, walk_read_word(w, address));
	return c->candidate != 0;
}

/* A chunk's memo says that it is V8's, or else in which walk it was found not to be. */
STEP int v8_is_in_heap(struct walk *w, u64 address)
{
	struct v8_cursor *c;
	u64 *memo;

	if (!w)
		return false;
	c = v8_cursor(w);
	c->word = address & ~(V8_CHUNK_SIZE - 1);
	memo = walk_memo(w, c->word);
	if (memo[0] || memo[1] == w->heap_round)
		return memo[0] != 0;
	env_loop(w, HEAD_PLACES * V8_HEAD_WORDS, try_head);
	memo[0] = c->candidate;
	memo[1] = w->heap_round;
	return c->candidate != 0;
}

/* For short calls, an isolate maps or copies the builtins next to its own code. */
INLINE bool is_in_builtins(struct walk *w)
{
	const struct v8_layout *layout = &v8_cursor(w)->layout;
	u64 start = w->found.start;

	return w->at.pc < w->found.end && w->at.pc - start < layout->builtins_size &&
	       walk_read_word(w, start) == layout->builtins_head[0] &&
	       walk_read_word(w, start + 8) == layout->builtins_head[1];
}

INLINE bool has_wasm_frame(struct walk *w)
{
	const struct v8_layout *layout = &v8_cursor(w)->layout;
	u64 fp, word;

	if (!walk_register(w, REG_FP, &fp) || fp & 7 || fp + V8_FP_INSTANCE < walk_sp(w) ||
	    !walk_stack(w, fp + V8_FP_MARKER, &word) ||
	    (word != layout->wasm_marker && word != layout->wasm_to_js_marker))
		return false;
	return walk_stack(w, fp + V8_FP_INSTANCE, &word) && v8_type_of(w, word) > 0;
}

INLINE enum v8_range recognise(struct walk *w, bool is_unknown)
{
	if (is_unknown && is_in_builtins(w))
		return V8_RANGE_BUILTINS;
	if (is_unknown && (w->at.pc - w->found.start >= w->found.end - w->found.start ||
			   w->found.has_file || w->found.is_gap))
		return V8_RANGE_UNSURE;
	if (v8_is_in_heap(w, w->at.pc))
		return V8_RANGE_GENERATED;
	return has_wasm_frame(w) || v8_is_called_leaf(w) ? V8_RANGE_WASM : V8_RANGE_UNSURE;
}

/* It leaves what it finds in the walk's cache, where the next step looks first. */
STEP int v8_rescue(struct walk *w)
{
	struct walk_cache_entry *entry;
	enum v8_range range;
	bool is_unknown;

	if (!w || !w->at.deferred)
		return 0;
	is_unknown = w->at.stop == STOP_UNKNOWN_CODE || w->at.stop == STOP_UNKNOWN_PROCESS;
	if (!is_unknown && (w->at.stop != STOP_NO_TABLE || walk_here(w)->owner != OWNER_V8 ||
			    walk_here(w)->tag != V8_RANGE_UNSURE))
		return 0;
	if (!v8_enter(w) || v8_cursor(w)->layout.refuted)
		return 0;
	if (is_unknown && v8_leave_without_pc(w))
		return 0;
	range = recognise(w, is_unknown);
	if (range == V8_RANGE_UNSURE)
		return 0;
	/* An older entry may have lost its place in the index, so this is always a new one. */
	entry = walk_cache_add(w, w->at.pc - 1 + w->at.exact);
	entry->owner = OWNER_V8;
	entry->tag = range;
	w->at.stop = STOP_NONE;
	w->at.deferred = false;
	return 0;
}
