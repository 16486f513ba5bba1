/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Finds the goroutine that a thread runs, from a walk that is in Go's code. */
#pragma once

#include "go.h"
#include "unwind/step.h"

#include ARCH_HEADER(go_arguments.h)

#ifdef __bpf__
#define find_own_goroutine(w, g) false
#else
#define SEARCH_BYTES 2048

/* A thread's record begins with the goroutine that stands for the thread's own stack. */
static inline bool is_own_thread(struct walk *w, u64 thread, u64 *g)
{
	*g = walk_read_word(w, thread);
	return *g && walk_read_word(w, *g + GO_THREAD) == thread &&
	       walk_read_word(w, *g + GO_STACK_LOW) <= walk_sp(w) &&
	       walk_read_word(w, *g + GO_STACK_HIGH) > walk_sp(w);
}

/*
 * /proc does not give the register. But the scheduler's frames hold the thread or one of its
 * goroutines, and only this thread's record has the bounds of this stack.
 */
static inline bool find_own_goroutine(struct walk *w, u64 *g)
{
	for (u64 below = 0, word; below < SEARCH_BYTES && !w->at.late; below += 8) {
		if (walk_stack(w, walk_sp(w) - below, &word) && word && !(word & 7) &&
		    (is_own_thread(w, word, g) ||
		     is_own_thread(w, walk_read_word(w, word + GO_THREAD), g)))
			return true;
	}
	return false;
}
#endif

/* A runtime.g of the thread, by the registers of a walk that has ended in Go's code; or 0. */
INLINE u64 goroutine_in_register(struct walk *w)
{
	u64 g;

	if (!walk_register(w, GO_GOROUTINE_REGISTER, &g) || !g)
		return 0;
	return walk_read_word(w, g + GO_SAVED_SELF) == g ? g : 0;
}

/*
 * Gives the goroutine that the thread's record holds at `offset`, or 0 if there is none. False if
 * it has stopped the walk instead.
 */
INLINE bool find_current_goroutine(struct walk *w, u64 offset, u64 *g)
{
	if (!walk_register(w, GO_GOROUTINE_REGISTER, g) && !find_own_goroutine(w, g))
		return walk_stop(w, STOP_LOST_REGISTER);
	if (!walk_stack(w, *g + GO_THREAD, g) || !walk_stack(w, *g + offset, g))
		return walk_stack_failed(w);
	return true;
}
