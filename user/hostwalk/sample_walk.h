/*
 * Walks one sample of a perf event, in the reader of its CPU.
 *
 * The event has copied only registers and stack, but interpreters keep their frames on the heap. A
 * sample wakes the reader, which then usually takes the CPU before the thread has gone on. While
 * the thread so *rests*, all its memory is as it was, and the walk reads it as the kernel's would.
 * Whether it did rest is checked before and after. If not, the sample is *late*: the engine walks
 * the copy, and marks the stack if that needs an interpreter's frames.
 */
#pragma once

#include "hostwalk/batch.h"
#include "hostwalk/threads.h"

/*
 * Fills the batch's records. `cpu` is the sample's if the caller has just taken that from the
 * thread, and otherwise -1. Returns whether the sample is late.
 */
bool sample_walk(struct batch *batch, const struct stack_sample *sample,
		 struct sampled_thread *thread, struct published *published, int cpu);
