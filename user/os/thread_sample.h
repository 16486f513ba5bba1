/* Copies a thread's memory without BPF: from outside while it sleeps, or by a perf event. */
#pragma once

#include <sys/types.h>

#include "os/perf_ring.h"
#include "thread_copy.h"

/* Fills the blocks that the caller chose, and the one at `sp`, as fast as it can. */
void thread_copy_from_outside(struct thread_copy *copy, pid_t tid, u64 sp);

/* `struct thread_sampler sampler = { 0 };` is closed. */
struct thread_sampler {
	struct perf_ring *ring;
	bool is_armed;
};

/* Fails where kernel.perf_event_paranoid is above 2, or seccomp forbids it. */
int thread_sampler_open(struct thread_sampler *sampler, pid_t tid);
void thread_sampler_close(struct thread_sampler *sampler);

/*
 * Waits a millisecond for the thread to run in user space. If it does, this gives its registers,
 * but for the thread pointer, and makes `copy` the innermost part of its stack and nothing else.
 */
bool thread_sampler_take(struct thread_sampler *sampler, struct registers *registers,
			 struct thread_copy *copy);
