/* Decodes V8's two tables from code to source. */
#pragma once

#include "base/cursor.h"
#include "runtime/v8/build.h"

/* The parts of a SourcePosition (src/codegen/source-position.h), each -1 where there is none. */
#define V8_SCRIPT_OFFSET(position) ((position)&1 ? -1 : (s64)((position) >> 1 & 0x3fffffff) - 1)
#define V8_INLINING(position) ((s64)((position) >> 31 & 0xffff) - 1)

/* The last SourcePosition at or before `offset` in bytecode or optimised code; 0 if there is none.
 */
u64 v8_position_at(const struct v8_build *build, struct cursor table, u64 offset);

/* The offset of the bytecode that baseline code runs at `offset`, or -1. */
s64 v8_baseline_offset(const struct v8_build *build, struct cursor table, struct cursor bytecode,
		       u64 offset);
