// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Python frames while the greenlet module switches (see user/object/greenlet.c). Once the stack is
 * that of the arriving greenlet, the thread state still has the frames of the other. But the loop
 * keeps its running frame in a variable, so some word of the stack points to it.
 *
 * Other words may point to frames that are dead, or another greenlet's. Live ones are told by their
 * frame objects, which greenlet has created; and if they do not all agree, none is used.
 */
#include "unwind/cpython_step.h"

#define WORD_LIMIT 1024

enum chain {
	CHAIN_GOES_ON,
	CHAIN_ENDED, /* in a frame that may be the oldest of the current call */
	CHAIN_FOREIGN,
};

struct search {
	u64 top, longest;	  /* the start and length of the longest chain */
	u64 oldest;		  /* the frame in which every chain has ended */
	u64 frame, length, chain; /* of the one that is being followed */
};

_Static_assert(sizeof(struct search) <= REG_COUNT * sizeof(u64), "it takes the registers' place");

#define search_of(w) ((struct search *)leaf_registers(w))

INLINE const struct cpython_frame_objects *objects_of(struct walk *w)
{
	const struct cpython_data *data = walk_runtime_data(w, OWNER_CPYTHON, struct cpython_data);

	return data ? &data->objects : NULL;
}

INLINE bool is_in_call(struct walk *w, u64 address)
{
	return address - side_of(w)->call.sp < walk_sp(w) - side_of(w)->call.sp;
}

/*
 * Since 3.12, the frames of a greenlet that is switched out are linked past the entry frames, which
 * lie on the stack. Each one's frame object keeps the true link meanwhile (expose_frames).
 */
STEP u64 cpython_true_link(struct walk *w, u64 frame, u64 previous)
{
	const struct cpython_frame_objects *at = w ? objects_of(w) : NULL;
	u64 object = at ? walk_read_word(w, frame + at->frame_object) : 0;

	return object ? walk_read_word(w, object + at->object_data) : previous;
}

/* Moves `search->frame` towards the oldest frame of its call. */
ENV_LOOP_BODY(follow_chain, w, index)
{
	const struct cpython_layout *layout = layout_of(w);
	struct search *search = search_of(w);
	u64 previous, link;
	bool has_shims;

	search->chain = CHAIN_FOREIGN;
	if (!layout || !read_view(w, search->frame, layout->frame_size))
		return 1;
	search->length++;
	has_shims = cpython_has_shim_frames(layout->linkage);
	if ((u8)cpython_part(w->scratch, layout->at.frame_entry) >= layout->at.entry_owner) {
		search->chain = has_shims ? CHAIN_FOREIGN : CHAIN_ENDED;
		return 1;
	}
	previous = cpython_word(w->scratch, layout->at.frame_previous);
	link = has_shims ? cpython_true_link(w, search->frame, previous) : previous;
	if (is_in_call(w, link)) {
		search->chain = CHAIN_ENDED;
		return 1;
	}
	/* A generator that is suspended has no link, but may have kept a true one. */
	if (!previous)
		return 1;
	search->frame = link;
	search->chain = CHAIN_GOES_ON;
	return 0;
}

INLINE bool is_live_frame(struct walk *w, const struct cpython_frame_objects *at, u64 frame)
{
	u64 object;

	if (frame % sizeof(u64) || frame < READ_BLOCK_SIZE)
		return false;
	object = walk_read_word(w, frame + at->frame_object);
	return object && walk_read_word(w, object + at->object_frame) == frame;
}

ENV_LOOP_BODY(try_word, w, index)
{
	const struct cpython_frame_objects *at = objects_of(w);
	u64 slot = w->at.switch_sp + index * sizeof(u64), frame;
	struct search *search = search_of(w);

	if (!at || slot >= walk_sp(w))
		return 1;
	frame = walk_read_word(w, slot);
	if (frame == search->top || !is_live_frame(w, at, frame))
		return 0;
	search->frame = frame;
	search->length = 0;
	env_loop(w, WALK_MAX_FRAMES, follow_chain);
	if (search->chain == CHAIN_FOREIGN)
		return 0;
	if (search->chain == CHAIN_GOES_ON ||
	    (search->top &&
	     (search->frame != search->oldest || search->length == search->longest))) {
		search->top = 0;
		return 1;
	}
	search->oldest = search->frame;
	if (search->length > search->longest) {
		search->top = frame;
		search->longest = search->length;
	}
	return 0;
}

STEP u64 cpython_find_arriving_frame(struct walk *w)
{
	const struct cpython_frame_objects *at = w ? objects_of(w) : NULL;

	if (!at || !at->object_frame || walk_sp(w) - w->at.switch_sp > WORD_LIMIT * sizeof(u64))
		return 0;
	search_of(w)->top = search_of(w)->longest = 0;
	env_loop(w, WORD_LIMIT, try_word);
	return search_of(w)->top;
}
