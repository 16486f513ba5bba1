/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the unwinder offers to a script that is linked with it. All act on the current task. */
#pragma once

#include "call_guard.h"

/* 1 if the task is in the target. */
long unspool_in_target(void);

/* pid << 32 | tid, in the profiler's pid namespace. */
u64 unspool_pid_tid(void);

/* The pid of the real parent in that namespace; 0 if the parent is outside it. */
u64 unspool_parent_pid(void);

/*
 * Walks the user stack and returns a key, which the engine later names through `on_stack`; 0 if the
 * stack was lost. Equal stacks of one process mostly have one key, but a walk that the host must
 * finish gets a key of its own. It needs 7 call frames and 448 bytes of stack. At the end of a
 * call, which the probe's `cookie` tells, the stack starts in the caller.
 */
u64 unspool_ustack(u64 cookie);

/*
 * The same kind of key for a stack that has only the frame at this address. Nothing is walked. It
 * needs 2 call frames and 96 bytes of stack.
 */
u64 unspool_usym(u64 address);

/* The cookie of the probe, where the kernel has none to give: see dispatch/cookie.c. */
u64 unspool_cookie(void);

/* 1 if the probe with this cookie is to run its block. */
long unspool_guard_call(u64 cookie, struct call_counts *counts);

/* A number that is the same at a call's entry and end, and that no other call has meanwhile. */
u64 unspool_call_id(u64 cookie);
