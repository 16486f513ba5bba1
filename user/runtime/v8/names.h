/* Names the frames that V8's step pushes for JavaScript and other generated code. */
#pragma once

#include "runtime/runtime.h"
#include "runtime/v8/function.h"

enum naming v8_name_frame(struct v8_heap *heap, struct v8_copies *copies, const struct frame *frame,
			  struct symbol_list *out);
