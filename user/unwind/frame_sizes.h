/*
 * Finds the frame pointer of a thread whose registers /proc does not give. A function's
 * instructions say how far it has moved the stack pointer since it set the frame pointer.
 */
#pragma once

#include "base/hashmap.h"
#include "target/process.h"

/* `struct frame_sizes sizes = { process };` has analysed nothing yet. */
struct frame_sizes {
	const struct process *process;
	struct hashmap known; /* by the instruction's address */
};

void frame_sizes_deinit(struct frame_sizes *sizes);

/*
 * The bytes from the stack pointer up to the frame pointer while the instruction that covers
 * `address` runs. Negative unless all paths there agree, which they do not after alloca().
 */
s64 frame_sizes_find(struct frame_sizes *sizes, u64 address);
