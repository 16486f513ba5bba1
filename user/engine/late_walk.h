/* Finishes, on the loader, a walk that the kernel had to defer. */
#pragma once

#include "engine/tracker.h"
#include "engine/walked.h"

/* What the kernel sends of a deferred walk, before its sample. */
struct unfinished_walk {
	struct walk_state state;
	VEC(struct frame) callers;
	struct pieces stack;
	size_t stack_bytes;
};

void unfinished_walk_deinit(struct unfinished_walk *walk);
size_t unfinished_walk_memory(const struct unfinished_walk *walk);

/*
 * Takes over the content of `walk`, and borrows the copies of `sample` until it is done. `done`
 * runs on the drain, and takes over the callers of the result, which are a block to free(). For a
 * sleeping thread, whose live stack is read, the result's weight is the time when that was done.
 */
void late_walk_post(struct tracker *tracker, struct tracked *tracked, const struct walked *sample,
		    struct unfinished_walk *walk,
		    void (*done)(void *arg, const struct walked *result), void *arg);
