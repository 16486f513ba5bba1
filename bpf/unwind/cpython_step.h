/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * What the files of CPython's step share. Its architecture's part defines:
 *
 *   int cpython_leave_trampoline(w)
 *       Moves to the caller of one of 3.12's trampolines for perf. It pushes no frame, since a
 *       trampoline only repeats a Python frame.
 *   int cpython_leave_jit(w)
 *       Moves from a trace of the JIT to the interpreter that called it, likewise with no frame.
 *   bool cpython_is_at_syscall(w, pc)
 *       Whether a thread with this pc is in a system call.
 */
#pragma once

#include "cpython.h"
#include "unwind/heap.h"

#include ARCH_HEADER(cpython_step.h)

/* A call of the evaluation loop, and the stack as it was when the walk came to it. */
struct loop_call {
	u64 pc, sp, hash;
	u32 depth;
	u32 exact;
};

struct side {
	struct loop_call call, innermost;
	u64 interpreter, thread; /* the thread state that the search looks at next */
	u64 found;		 /* the one before that, if it is this thread's */
	u64 next;		 /* the next piece: its _PyCFrame, or else its first frame */
	u64 frame;		 /* within a piece */
	u64 callers_frame;	 /* where the piece must end, or 0 */
	struct frame last;	 /* the code that was read last; or the frame being moved */
	u64 last_bytecode, last_copies;
	u64 absent, callee; /* the first frame that was not resident, and the one before; or 0 */
	u64 callers_sp;	    /* while the weaving of a call is deferred */
	u8 piece;
	u8 shifted;
	u8 past_absent;	  /* a late walk has come to that frame */
	u8 switching;	  /* a greenlet is, so only the frames' own links are followed */
	u8 relinked;	  /* and of those, the true ones */
	u8 lacks_threads; /* the thread was not found, and a part of the lists was not resident */
};

#define side_of(w) walk_side(w, OWNER_CPYTHON, struct side)
#define bias_of(w) walk_runtime_bias(w, OWNER_CPYTHON)
#define layout_of(w) walk_runtime_data(w, OWNER_CPYTHON, struct cpython_layout)

INLINE bool read_view(struct walk *w, u64 address, u64 size)
{
	OPAQUE(size);
	return size <= CPYTHON_VIEW_SIZE && env_read(w, address, w->scratch, size);
}

INLINE bool has_cframes(const struct cpython_layout *layout)
{
	return layout->linkage == CPYTHON_ENTRY_FLAG || layout->linkage == CPYTHON_CFRAME_SHIM;
}

/* Sets the side cursor at the thread's innermost frames, unless the walk has done so before. */
int cpython_enter(struct walk *w);
/* These find the thread's first state that runs frames, and its next. False if there is none. */
int cpython_first_thread(struct walk *w);
int cpython_next_thread(struct walk *w);

/* Sets the walk's `gil` for the thread state that was found, unless the walk is late. */
int cpython_read_gil(struct walk *w);

/* Where the step keeps the registers of a call that was running, past the room for a view. */
#define leaf_registers(w) (&(w)->scratch[CPYTHON_VIEW_SIZE / sizeof(u64)])

_Static_assert(CPYTHON_VIEW_SIZE + REG_COUNT * sizeof(u64) <= FIELD_SIZE(struct walk, scratch),
	       "both are in scratch");

/* The frame to which the running call's generator is just yielding, or 0. */
u64 cpython_find_resumer(struct walk *w);

/* The running frame of the greenlet whose stack this has just become, or 0. */
u64 cpython_find_arriving_frame(struct walk *w);
/* What a frame's link was before greenlet changed it to `previous`. */
u64 cpython_true_link(struct walk *w, u64 frame, u64 previous);
