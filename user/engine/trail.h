/* A thread's last stack, named step by step. Its next stack mostly differs only near the leaf. */
#pragma once

#include "engine/namer.h"

#define TRAIL_COUNT 64

struct trail_step {
	struct frame frame;
	struct named_stack named; /* from the root up to this frame */
};

struct trail {
	u32 era, root; /* the process's naming era, and the id of the stack under the first step */
	VEC(struct trail_step) steps;
};

/* Threads share the trails by their ids, which costs only speed. */
struct trails {
	struct trail by_tid[TRAIL_COUNT];
};

void trails_deinit(struct trails *trails);

/*
 * namer_push() for each of `count` callers, which are innermost first. Returns how many of them are
 * left when one has to be looked up, or 0.
 */
size_t trails_push(struct trails *trails, u32 tid, struct namer *namer,
		   const struct name_source *source, const struct frame *callers, size_t count,
		   struct named_stack *stack);
/* Makes the thread's next stack be named from its root. */
void trails_forget(struct trails *trails, u32 tid);
