/* The stacks that the kernel has sent, by hash: the reader's half of `control.seen`. */
#pragma once

#include "control.h"
#include "engine/namer.h"

struct known_stack {
	u64 hash;
	struct named_stack named; /* of the frames, if `era` is still the process's */
	u32 era;
	u32 round; /* the cache's, when the kernel last sent it */
	u32 count;
	struct frame frames[]; /* those above the leaf, innermost first */
};

/*
 * It has the kernel's buckets, so it holds whatever the kernel believes that it does. A sample can
 * come just after the stack that took its bucket, so each bucket keeps the one before too.
 */
struct stack_cache {
	struct known_stack *buckets[SEEN_SIZE][2];
	size_t bytes;
	u32 round;
};

void stack_cache_deinit(struct stack_cache *cache);
/* Drops the stacks that were last sent before `round` grew. */
void stack_cache_drop_old(struct stack_cache *cache);
void stack_cache_add(struct stack_cache *cache, u64 hash, const struct frame *frames, u32 count);
struct known_stack *stack_cache_find(struct stack_cache *cache, u64 hash);
