/* What one build of V8 says of itself: its version, the layout of its objects, and its builtins. */
#pragma once

#include "object/object.h"
#include "v8.h"

/* The size of every bytecode, at each of three operand scales. */
#define V8_BYTECODE_SIZES_LIMIT (3 * 256)
#define V8_OPCODES_LIMIT 128

/* A number that this version does not have is -1. */
struct v8_build {
	char version[32];
	int major, minor;
	struct {
		int map_type, function_shared;
		int shared_name, shared_script, shared_flags;
		int script_source, script_name, script_line_ends;
		int string_length, string_chars, string_resource;
		int cons_first, cons_second, sliced_parent, sliced_offset, thin_actual;
		int array_length, array_data, bytecode_data, uncompiled_name;
		int code_size, code_start, code_stream;
		int code_header; /* before V8 11, where a Code holds its instructions */
		int script_wasm_module;
	} at;
	struct {
		int scope_locals, scope_variables;
		int deopt_literals, deopt_shared, deopt_inlinings;
	} index;
	struct {
		int script, debug_info, shared, shared_wrapper, scope_info, uncompiled;
		int bytecode, interpreter_data, code, stream, webassembly_export;
		int wasm_instance, wasm_module;
	} type;
	struct {
		int wasm, wasm_to_js, wasm_stack;
	} frame_type;

	u64 builtins, builtins_size; /* in the object */
	u64 builtins_head[2];
	u64 wasm_state; /* the variable that points to the WasmCodeManager; 0 if it is not found */
	u8 bytecode_sizes[V8_BYTECODE_SIZES_LIMIT];
	size_t bytecode_count;		      /* 0 if the table has no symbol */
	int operand_counts[V8_OPCODES_LIMIT]; /* of the opcodes of translations */
	size_t opcode_count;		      /* likewise */
	const char *misfit;		      /* why the numbers cannot be true, or NULL */
};

/* The offset of a Script's id, which follows its line ends (src/objects/script.tq). */
#define V8_SCRIPT_ID(build) ((build)->at.script_line_ends + 8)
/* That of a Code's DeoptimizationData or BytecodeArray. Its positions follow (src/objects/code.h).
 */
#define V8_CODE_DATA(build) ((build)->major > 11 ? 8 : 16)
/* The type of the objects that hold instructions. */
#define V8_HOLDER_TYPE(build)                                                                      \
	((build)->type.stream >= 0 ? (build)->type.stream : (build)->type.code)

bool v8_is_engine(struct object *object);
/* On failure `*why` is a sentence for the user. */
int v8_read_build(struct object *object, struct v8_build *out, char **why);
struct v8_data v8_kernel_data(const struct v8_build *build);
