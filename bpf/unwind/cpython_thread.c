// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Finds the sampled thread's state in CPython's lists of interpreters and threads. */
#include "unwind/cpython_step.h"

/* Thread states and interpreters that a search looks at. */
#define SEARCH_LIMIT 16384
/* In 3.11 and 3.12, where it holds the root _PyCFrame. All others lie on a stack. */
#define THREAD_STATE_SIZE_LIMIT 1024

/*
 * Moves the search past `thread`, and takes its frames if it is this thread's and runs any. Its id
 * is pthread_self(), which the thread pointer tells; and that holds without the GIL too.
 */
STEP int cpython_try_thread(struct walk *w, u64 thread)
{
	const struct cpython_layout *layout = w ? layout_of(w) : NULL;
	struct side *side;
	u64 top, link;

	if (!layout)
		return false;
	side = side_of(w);
	side->thread = 0;
	if (!read_view(w, thread, layout->thread_size)) {
		side->lacks_threads = true;
		return false;
	}
	if (cpython_word(w->scratch, layout->at.thread_interpreter) != side->interpreter)
		return false;
	side->thread = cpython_word(w->scratch, layout->at.thread_next);
	top = cpython_word(w->scratch, layout->at.thread_top);
	if (!arch_is_pthread(cpython_word(w->scratch, layout->at.thread_id), w->at.tls) || !top)
		return false;

	/*
	 * An ended thread's state may have been freed, with the id that a new thread has now. Its
	 * root _PyCFrame is then told by its place, since the allocator may write over its link.
	 */
	if (has_cframes(layout) && !w->at.switch_phase && top - thread < THREAD_STATE_SIZE_LIMIT)
		return false;
	/* An idle thread state points to its own root _PyCFrame or, since 3.15, base frame. */
	link = has_cframes(layout) ? layout->at.cframe_previous : layout->at.frame_previous;
	if (layout->linkage != CPYTHON_ONE_EACH && !w->at.switch_phase &&
	    env_read(w, top + link, &w->value, sizeof(w->value)) && !w->value)
		return false;
	side->found = thread;
	side->next = top;
	return true;
}

/* A pointer of the lists that lead to the thread states. */
INLINE u64 read_link(struct walk *w, u64 address)
{
	if (env_read(w, address, &w->value, sizeof(w->value)))
		return w->value;
	side_of(w)->lacks_threads = true;
	return 0;
}

INLINE void enter_interpreter(struct walk *w, const struct cpython_layout *layout)
{
	struct side *side = side_of(w);

	side->thread = side->interpreter
			       ? read_link(w, side->interpreter + layout->at.interpreter_threads)
			       : 0;
}

ENV_LONG_LOOP_BODY(search_threads, w, index)
{
	const struct cpython_layout *layout = layout_of(w);
	struct side *side = side_of(w);

	if (!layout || !side->interpreter)
		return 1;
	if (side->thread)
		return cpython_try_thread(w, side->thread);
	side->interpreter = read_link(w, side->interpreter + layout->at.interpreter_next);
	enter_interpreter(w, layout);
	return 0;
}

/*
 * Finds this thread's next state that runs frames. It has one in each interpreter that it has
 * entered, and their list is newest first, which is the order in which they nest.
 */
STEP int cpython_next_thread(struct walk *w)
{
	if (!w)
		return false;
	side_of(w)->found = 0;
	env_loop(w, SEARCH_LIMIT, search_threads);
	return side_of(w)->found != 0;
}

/* The search, unless the last one for this thread ended in what is still the newest interpreter. */
INLINE bool first_thread(struct walk *w, const struct cpython_layout *layout)
{
	struct side *side = side_of(w);
	u64 known = *walk_memo(w, w->at.tls);

	side->interpreter =
		read_link(w, layout->runtime + bias_of(w) + layout->at.runtime_interpreters);
	if (known && cpython_try_thread(w, known))
		return true;
	/* The state that was known may just have been freed. */
	side->lacks_threads &= !side->interpreter;
	enter_interpreter(w, layout);
	if (!cpython_next_thread(w))
		return false;
	*walk_memo(w, w->at.tls) = side->found;
	return true;
}

STEP int cpython_first_thread(struct walk *w)
{
	const struct cpython_layout *layout = w ? layout_of(w) : NULL;

	return layout && first_thread(w, layout);
}

STEP int cpython_enter(struct walk *w)
{
	const struct cpython_layout *layout = w ? layout_of(w) : NULL;
	struct side *side;

	if (!layout || !walk_enter(w, OWNER_CPYTHON))
		return 0;
	side = side_of(w);
	side->innermost.sp = side->next = side->last.address = 0;
	side->absent = side->callee = side->past_absent = side->lacks_threads = 0;
	side->switching = side->relinked = false;
	side->shifted = !first_thread(w, layout);
	side->lacks_threads &= side->shifted;
	if (!side->shifted)
		cpython_read_gil(w);
	return 0;
}
