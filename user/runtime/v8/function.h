/* From a SharedFunctionInfo to its name, its script's name and the lines of its source. */
#pragma once

#include "runtime/common/code_cache.h"
#include "runtime/v8/heap.h"

#define V8_NO_POSITION (-1)   /* V8 has none, so the function's start stands in */
#define V8_LOST_POSITION (-2) /* it could not be read, so the frame has no line */

struct v8_function {
	u64 shared, script; /* the latter is 0 where it is not known */
	u32 script_id, literal;
};

/* What has been read of functions and scripts. */
struct v8_copies {
	struct code_cache functions; /* their names and where they start */
	struct code_cache scripts;   /* their names and line tables */
	struct code_cache positions; /* of functions' bytecode */
	struct code_cache baselines; /* what leads from baseline code to its bytecode */
};

void v8_copies_init(struct v8_copies *copies);
/* Frees them all. It can be used again afterwards. */
void v8_copies_clear(struct v8_copies *copies);
size_t v8_copies_memory(const struct v8_copies *copies);

/* It stays when the function moves. It has only the bits of the literal that a frame has. */
u64 v8_function_identity(const struct v8_function *function);
/* The function that a frame carries. */
struct v8_function v8_frames_function(const struct frame *frame);
/* Whether it is this one, which may have moved since. */
bool v8_is_frames_function(const struct frame *frame, const struct v8_function *function);

/* False unless `shared` is, or lately was, a function of a script. */
bool v8_identify_function(struct v8_heap *heap, u64 shared, struct v8_function *out);
/* The same, but false if it has died. */
bool v8_read_function(struct v8_heap *heap, u64 shared, struct v8_function *out);
/* Whether `shared` stands for an export of WebAssembly, which no script lists. */
bool v8_is_webassembly_export(struct v8_heap *heap, u64 shared);
bool v8_has_baseline(struct v8_heap *heap, const struct v8_function *function);
/* Its BytecodeArray, or 0. */
u64 v8_bytecode_of(struct v8_heap *heap, const struct v8_function *function);
/* The source position of an offset in its bytecode. The kernel copies no bytecode. */
s64 v8_source_position(struct v8_heap *heap, struct v8_copies *copies,
		       const struct v8_function *function, s64 offset);

/* Keeps its name and its script, so that it can be named after it is gone. */
void v8_keep_function(struct v8_heap *heap, struct v8_copies *copies,
		      const struct v8_function *function);

/*
 * Adds `symbol` with the function's name and file, and the line of `position`. False, with
 * nothing added, if the function went away before it was copied.
 */
bool v8_name_function(struct v8_heap *heap, struct v8_copies *copies,
		      const struct v8_function *function, s64 position, struct symbol symbol,
		      struct symbol_list *out);
