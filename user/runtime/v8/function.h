/* From a SharedFunctionInfo to its name, its script's name and the lines of its source. */
#pragma once

#include "runtime/common/code_cache.h"
#include "runtime/v8/heap.h"

#define V8_NO_POSITION (-1)

struct v8_function {
	u64 shared, script;
	u32 script_id, literal;
};

/* What has been read of functions and scripts. */
struct v8_copies {
	struct code_cache functions; /* their names and where they start */
	struct code_cache scripts;   /* their names and line tables */
};

void v8_copies_init(struct v8_copies *copies);
/* Frees them all. It can be used again afterwards. */
void v8_copies_clear(struct v8_copies *copies);

/* False unless `shared` is a living function of a script. */
bool v8_read_function(struct v8_heap *heap, u64 shared, struct v8_function *out);
/* Whether `shared` stands for an export of WebAssembly, which no script lists. */
bool v8_is_webassembly_export(struct v8_heap *heap, u64 shared);
bool v8_has_baseline(struct v8_heap *heap, const struct v8_function *function);
/* Its BytecodeArray, or 0. */
u64 v8_bytecode_of(struct v8_heap *heap, const struct v8_function *function);
/* The source position of an offset in a BytecodeArray, or V8_NO_POSITION. */
s64 v8_bytecode_position(struct v8_heap *heap, u64 bytecode, s64 offset);

/*
 * Adds `symbol` with the function's name and file, and the line of `position`; for V8_NO_POSITION,
 * that of its start. False, with nothing added, if the function went away meanwhile.
 */
bool v8_name_function(struct v8_heap *heap, struct v8_copies *copies,
		      const struct v8_function *function, s64 position, struct symbol symbol,
		      struct symbol_list *out);
