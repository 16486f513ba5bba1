/* Finds the compiled code around a pc, and the functions that it runs there. */
#pragma once

#include "runtime/v8/function.h"

#define V8_INLINE_LIMIT 64
#define V8_CODE_SIZE_LIMIT (4 << 20)

struct v8_code {
	u64 start, size;
	u64 data;      /* optimised code's DeoptimizationData, or baseline code's BytecodeArray */
	u64 positions; /* the table that goes with that */
	enum tier tier;
};

struct v8_inlined {
	u64 shared;
	s64 position;
};

/* The code that holds `pc`, if it starts at most about `reach` bytes before. */
bool v8_find_code(struct v8_heap *heap, u64 pc, u64 reach, struct v8_code *out);

/* The source position of baseline code at `pc`, or V8_NO_POSITION. */
s64 v8_baseline_position(struct v8_heap *heap, const struct v8_code *code, u64 pc);

/* The functions that optimised code runs at a frame's pc, innermost first; 0 if that is lost. */
size_t v8_inlined_at(struct v8_heap *heap, const struct v8_code *code, const struct frame *frame,
		     struct v8_inlined out[V8_INLINE_LIMIT]);
