/*
 * Optimised code ends in a row of exits to the deoptimiser, one for each check and each call. This
 * finds the places in the code that they belong to.
 */
#pragma once

#include "runtime/v8/code.h"

/* A place in the code, and the index of its translation; that is -1 if there is no such place. */
struct v8_point {
	s64 at, translation;
};

struct v8_neighbours {
	s64 offset;
	struct v8_point before, after;
};

/*
 * The offset whose source position holds for the frame, or -1. An exit has none; but when a caller
 * is deoptimised, its return address is pointed at the exit of its call.
 */
s64 v8_running_offset(struct v8_heap *heap, const struct v8_code *code, const struct frame *frame);

/* The checks or calls next to an offset in Maglev's code. */
struct v8_neighbours v8_find_neighbours(struct v8_heap *heap, const struct v8_code *code,
					s64 offset);
