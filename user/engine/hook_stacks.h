/* Gives the stack of a hook's sample its last form: without the runtime's own work, with its class.
 */
#pragma once

#include "events.h"
#include "profile/pool.h"
#include "profile/profile.h"

/* It starts zeroed. */
struct hook_stacks {
	struct pool copied;	 /* the names of classes, as the kernel sent them */
	struct hashmap readable; /* what their sources made of them, by number and source */
};

void hook_stacks_deinit(struct hook_stacks *stacks);
/* The number for a sample's `class`. */
u32 hook_stacks_note_class(struct hook_stacks *stacks, const char *name, size_t size);
/* False if the sample does not count. */
bool hook_stacks_finish(struct hook_stacks *stacks, struct profile *profile,
			const struct sample_event *event, u32 *stack);
