/* Finds the compiled code around a pc, and copies what tells the functions that it runs there. */
#pragma once

#include "runtime/v8/function.h"

#define V8_INLINE_LIMIT 64
#define V8_CODE_SIZE_LIMIT (4 << 20)

/* A check or call in Maglev's code, and the index of its translation. */
struct v8_point {
	u64 at;
	s64 translation;
};

/* It stays true after V8 has moved or freed the code. */
struct v8_code {
	u64 holder; /* the object that has its instructions */
	u64 start, size;
	u64 data;      /* optimised code's DeoptimizationData, or baseline code's BytecodeArray */
	u64 positions; /* the table that goes with that */
	enum tier tier;
	struct v8_function function; /* that it was compiled for, unless its tier is TIER_NONE */

	/* The rest is only of optimised code. */
	struct v8_bytes position_table, inlinings;
	VEC(struct v8_function)
	inlined; /* by literal; only `shared` is set if it is not a script's */
	s64 exits_start;
	VEC(s32) exit_offsets; /* for each exit, the offset whose position holds for it, or -1 */
	/* These two stand in for a table of positions that is empty. */
	struct v8_bytes translations;
	VEC(struct v8_point) points; /* by offset */
};

void v8_code_deinit(struct v8_code *code);
size_t v8_code_memory(const struct v8_code *code);

/* Sets the first group of members but `function`, from the object that holds the instructions. */
bool v8_read_code(struct v8_heap *heap, u64 holder, struct v8_code *out);
/* That object for the code at `pc`, if it starts at most about `reach` bytes before; else 0. */
u64 v8_find_holder(struct v8_heap *heap, u64 pc, u64 reach);
/* Sets the other members of optimised code, and copies the names of its functions. */
bool v8_copy_optimized(struct v8_heap *heap, struct v8_copies *copies, struct v8_code *code);

/* The source position that a function's baseline code runs at `pc`. */
s64 v8_baseline_position(struct v8_heap *heap, struct v8_copies *copies, const struct v8_code *code,
			 const struct v8_function *function, u64 pc);

struct v8_inlined {
	struct v8_function function;
	s64 position;
};

/* The functions that optimised code runs at a frame's pc, innermost first; 0 if that is lost. */
size_t v8_inlined_at(struct v8_heap *heap, struct v8_copies *copies, const struct v8_code *code,
		     const struct frame *frame, struct v8_inlined out[V8_INLINE_LIMIT]);
