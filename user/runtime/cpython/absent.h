/*
 * Frames whose code object or name was not resident, so that the step could not say which function
 * it was. By the time that it is read, another may have taken its memory.
 */
#pragma once

#include "runtime/common/code_cache.h"
#include "runtime/cpython/heap.h"
#include "runtime/runtime.h"

/*
 * Gives the frame that the step would have pushed with all resident, once there is evidence that
 * the code is still the same. `heap` must read the process as it is now, and `sightings` must
 * free() what it holds. Fails with -EAGAIN if time may bring that evidence, and else with -ESTALE.
 */
int cpython_complete_frame(struct code_cache *sightings, const struct cpython_heap *heap,
			   const struct frame_query *query, struct frame *out);
