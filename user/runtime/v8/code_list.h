/* The copies of compiled code that frames have been in, by address. */
#pragma once

#include "runtime/v8/code.h"

/* `struct v8_code_list list = { 0 };` is empty. */
struct v8_code_list {
	VEC(struct v8_listed_code {
		u64 start;
		struct v8_code *code;
	})
	sorted; /* none overlaps another */
	size_t bytes;
};

/* Frees all copies. It can be used again afterwards. */
void v8_code_list_clear(struct v8_code_list *list);

/*
 * The code that a frame of the kind V8_FRAME_COMPILED or V8_FRAME_CODE was in, or NULL if that is
 * lost. It lasts until the next call.
 */
const struct v8_code *v8_code_of_frame(struct v8_code_list *list, struct v8_heap *heap,
				       struct v8_copies *copies, const struct frame *frame);
