/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Python frames that are not resident. The kernel cannot read past one, so it defers the walk, and
 * the host reads that frame and all older ones from the process. They are those of the sample as
 * long as the frame still waits for the call that the kernel saw.
 */
#pragma once

#include "unwind/cpython_step.h"

/* Before 3.11 every older frame asks for the search again. */
#define ONE_EACH_SEARCH_LIMIT 128
/* The innermost frames change meanwhile, and may lead a search astray. */
#define ABSENT_SEARCH_TRIES 4

INLINE u64 word_now(struct walk *w UNUSED, u64 address UNUSED)
{
	u64 word = 0;

	return env_read_now(w, address, &word, sizeof(word)) ? word : 0;
}

/* Whether the thread's list now leads to the absent frame from the frame that it did before. */
INLINE bool reaches_absent_frame(struct walk *w, const struct cpython_layout *layout)
{
	const struct side *side = side_of(w);
	u64 limit =
		layout->linkage == CPYTHON_ONE_EACH ? ONE_EACH_SEARCH_LIMIT : 2 * WALK_MAX_FRAMES;
	u64 frame = word_now(w, side->found + layout->at.thread_top), callee = 0;

	if (has_cframes(layout))
		frame = word_now(w, frame + layout->at.cframe_top);
	for (; frame && frame != side->absent && limit; limit--) {
		callee = frame;
		frame = word_now(w, frame + layout->at.frame_previous);
	}
	return frame && frame == side->absent && callee == side->callee;
}

/* This is false in the kernel, and compiles to nothing there. */
INLINE bool absent_frame_still_waits(struct walk *w, const struct cpython_layout *layout)
{
	u64 code = side_of(w)->callee + layout->at.frame_code;

	for (int i = 0; i < ABSENT_SEARCH_TRIES; i++) {
		if (reaches_absent_frame(w, layout))
			return !side_of(w)->callee || word_now(w, code) == walk_read_word(w, code);
	}
	return false;
}

/* Whether what is read at an address is still what the sample would have seen. */
INLINE bool is_of_sample(struct walk *w, u64 address UNUSED, u64 size UNUSED)
{
	return env_is_of_sample(w, address, size) || side_of(w)->past_absent;
}

/*
 * Has the host weave the current call again, from the piece `next`. The copy of the stack must hold
 * the call's own frame, so the stack pointer goes back meanwhile.
 */
INLINE void defer_weaving(struct walk *w, u64 next)
{
	struct side *side = side_of(w);

	side->next = next;
	side->callers_sp = walk_sp(w);
	w->at.regs[REG_SP] = side->call.sp;
	w->at.resume = OWNER_CPYTHON;
	walk_defer(w, STOP_VM_READ);
}

INLINE void resume_weaving(struct walk *w)
{
	w->at.regs[REG_SP] = side_of(w)->callers_sp;
	w->at.resume = OWNER_NATIVE;
}
