/*
 * Finds the caller of a leaf function whose link register /proc does not give. That caller has
 * saved its own return address on the stack, and the call before that address leads to it:
 *
 *   sp + distance    return address    ->    bl caller
 *   sp               the caller's frame begins
 *
 * Its instructions must confirm both that it calls the leaf, and that the word then lies at exactly
 * that distance. A word that an earlier call has left behind does not pass that test.
 */
#pragma once

#include "base/hashmap.h"
#include "target/process.h"

/* How much of the stack is worth searching. */
#define LEAF_CALLER_FRAME_LIMIT 2048

/* `struct leaf_callers callers = { process };` has analysed nothing yet. */
struct leaf_callers {
	const struct process *process;
	struct hashmap known; /* by a hash of the question */
};

void leaf_callers_deinit(struct leaf_callers *callers);

struct leaf_return {
	u64 address;		/* to which the leaf returns; 0 if there is none */
	bool is_one_of_several; /* in that function, so that only the line is in doubt */
};

/* Tries `word`, which lies `distance` bytes above the caller's sp, while the leaf is at `pc`. */
struct leaf_return leaf_callers_try(struct leaf_callers *callers, u64 pc, u64 word, u64 distance);
