/*
 * Optimised code ends in a row of exits to the deoptimiser, one for each check and each call. This
 * finds the places in the code that they belong to.
 */
#pragma once

#include "runtime/v8/code.h"

/* Sets `exits_start` and `exit_offsets`, and `points` if the code has its translations. */
void v8_copy_exits(struct v8_heap *heap, struct v8_code *code);

/*
 * The offset whose source position holds for the frame, or -1. An exit has none; but when a caller
 * is deoptimised, its return address is pointed at the exit of its call.
 */
s64 v8_running_offset(const struct v8_code *code, const struct frame *frame);
