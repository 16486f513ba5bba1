/* Reads the `v8dbg_` constants that V8 keeps for post-mortem debuggers, and checks them. */
#include "runtime/v8/build.h"

#include <errno.h>
#include <fnmatch.h>

#include "runtime/v8/machine.h"

#define OLDEST_MAJOR 10
#define NEWEST_MAJOR 14
#define NUMBER_LIMIT 4096
#define BUILTINS_SIZE_LIMIT (16 << 20)

#define FIELD(member) offsetof(struct v8_build, member)

/* A field's constant ends in its C++ type, which changes from release to release. */
static const struct constant {
	const char *pattern;
	size_t field;
	bool optional;
} constants[] = {
	{ "class_Map__instance_type__*", FIELD(at.map_type), false },
	{ "class_JSFunction__shared__*", FIELD(at.function_shared), false },
	{ "class_SharedFunctionInfo__name_or_scope_info__*", FIELD(at.shared_name), false },
	{ "class_SharedFunctionInfo__script*", FIELD(at.shared_script), false },
	{ "class_SharedFunctionInfo__flags__*", FIELD(at.shared_flags), false },
	{ "class_Script__source__*", FIELD(at.script_source), false },
	{ "class_Script__name__*", FIELD(at.script_name), false },
	{ "class_Script__line_ends__*", FIELD(at.script_line_ends), false },
	{ "class_Script__wasm_managed_native_module__*", FIELD(at.script_wasm_module), true },
	{ "class_String__length__*", FIELD(at.string_length), false },
	{ "class_SeqOneByteString__chars__*", FIELD(at.string_chars), false },
	{ "class_ExternalString__resource__*", FIELD(at.string_resource), false },
	{ "class_ConsString__first__*", FIELD(at.cons_first), false },
	{ "class_ConsString__second__*", FIELD(at.cons_second), false },
	{ "class_SlicedString__parent__*", FIELD(at.sliced_parent), false },
	{ "class_SlicedString__offset__*", FIELD(at.sliced_offset), false },
	{ "class_ThinString__actual__*", FIELD(at.thin_actual), false },
	{ "class_FixedArrayBase__length__*", FIELD(at.array_length), false },
	{ "class_FixedArray__data__*", FIELD(at.array_data), false },
	{ "class_BytecodeArray__data__*", FIELD(at.bytecode_data), false },
	{ "class_UncompiledData__inferred_name__*", FIELD(at.uncompiled_name), true },
	{ "class_Code__instruction_size__*", FIELD(at.code_size), true },
	{ "class_Code__instruction_start__Address", FIELD(at.code_start), true },
	{ "class_Code__instruction_start__uintptr_t", FIELD(at.code_header), true },
	{ "class_Code__instruction_stream__*", FIELD(at.code_stream), true },
	{ "scopeinfo_idx_ncontextlocals", FIELD(index.scope_locals), false },
	{ "scopeinfo_idx_first_vars", FIELD(index.scope_variables), false },
	{ "DeoptimizationDataLiteralArrayIndex", FIELD(index.deopt_literals), true },
	{ "DeoptimizationData*SharedFunctionInfo*Index", FIELD(index.deopt_shared), true },
	{ "DeoptimizationDataInliningPositionsIndex", FIELD(index.deopt_inlinings), true },
	{ "type_Script__*", FIELD(type.script), false },
	{ "type_DebugInfo__*", FIELD(type.debug_info), false },
	{ "type_SharedFunctionInfo__*", FIELD(type.shared), false },
	{ "type_SharedFunctionInfoWrapper__*", FIELD(type.shared_wrapper), true },
	{ "type_ScopeInfo__*", FIELD(type.scope_info), false },
	{ "type_UncompiledDataWithPreparseData__*", FIELD(type.uncompiled), true },
	{ "type_BytecodeArray__*", FIELD(type.bytecode), false },
	{ "type_InterpreterData__*", FIELD(type.interpreter_data), false },
	{ "type_WasmExportedFunctionData__*", FIELD(type.webassembly_export), true },
	{ "type_Code__*", FIELD(type.code), false },
	{ "type_InstructionStream__*", FIELD(type.stream), true },
	{ "type_WasmInstanceObject__*", FIELD(type.wasm_instance), true },
	{ "type_WasmModuleObject__*", FIELD(type.wasm_module), true },
	{ "frametype_WasmFrame", FIELD(frame_type.wasm), true },
	{ "frametype_WasmToJsFrame", FIELD(frame_type.wasm_to_js), true },
	{ "frametype_StackSwitchFrame", FIELD(frame_type.wasm_stack), true },
	{ "frametype_WasmJspiFrame", FIELD(frame_type.wasm_stack), true }, /* its name in V8 14 */
};

/* What the step and the readers take for granted. */
static const struct {
	const char *name;
	int value;
} assumptions[] = {
	{ "v8dbg_TaggedSize", 8 },
	{ "v8dbg_HeapObjectTag", V8_TAG },
	{ "v8dbg_off_fp_context", V8_FP_MARKER },
	{ "v8dbg_off_fp_function", V8_FP_FUNCTION },
	{ "v8dbg_off_fp_bytecode_array", V8_FP_BYTECODE },
	{ "v8dbg_off_fp_bytecode_offset", V8_FP_OFFSET },
	{ "v8dbg_frametype_EntryFrame", V8_MARKER_ENTRY / 2 },
};

struct reading {
	struct object *object;
	struct v8_build *build;
};

bool v8_is_engine(struct object *object)
{
	struct object_symbol symbol;

	return object_find_export(object, "v8dbg_SmiTag", &symbol) ||
	       object_find_export(object, "_ZN2v82V810GetVersionEv", &symbol);
}

/* A constant that is 0 lies in .bss, where the file has no bytes. */
static int int_at(struct object *object, u64 address)
{
	int value;

	return object_read(object, address, &value, sizeof(value)) ? 0 : value;
}

static int named_int(struct object *object, const char *name)
{
	struct object_symbol symbol;

	return object_find_symbol(object, name, &symbol) ? int_at(object, symbol.address) : -1;
}

static int *field_of(struct v8_build *build, const struct constant *constant)
{
	return (int *)((char *)build + constant->field);
}

static int take_constant(void *arg, const struct object_symbol *symbol)
{
	const struct reading *reading = arg;

	if (!starts_with(symbol->name, "v8dbg_"))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++) {
		if (fnmatch(constants[i].pattern, symbol->name + strlen("v8dbg_"), 0) == 0)
			*field_of(reading->build, &constants[i]) =
				int_at(reading->object, symbol->address);
	}
	return 0;
}

/* What older releases leave out of their constants, from their src/objects/code.h. */
static void add_unlisted(struct v8_build *build)
{
	if (build->type.stream >= 0 && build->at.code_start < 0) {
		build->at.code_stream = 32;
		build->at.code_start = 40;
		build->at.code_size = 56;
	}
	if (build->major <= 11 && build->index.deopt_literals < 0) {
		build->index.deopt_literals = 2;
		build->index.deopt_shared = 6;
		build->index.deopt_inlinings = 7;
	}
}

/* The first constant that is missing or absurd, or NULL. */
static const char *read_constants(struct object *object, struct v8_build *build)
{
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++)
		*field_of(build, &constants[i]) = -1;
	object_each_symbol(object, take_constant, &(struct reading){ object, build });
	add_unlisted(build);
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++) {
		int value = *field_of(build, &constants[i]);

		if (value >= NUMBER_LIMIT || value < (constants[i].optional ? -1 : 0))
			return constants[i].pattern;
	}
	return NULL;
}

/* The address of a variable. A stripped build does not name it, but exports its getter. */
static u64 variable_of(struct object *object, const char *name, const char *getter)
{
	struct object_symbol symbol;
	u8 code[32];

	if (object_find_symbol(object, name, &symbol))
		return symbol.address;
	if (!object_find_export(object, getter, &symbol) ||
	    object_read(object, symbol.address, code, sizeof(code)))
		return 0;
	return v8_getter_variable(object, code, MIN(symbol.size, sizeof(code)), symbol.address);
}

static bool find_builtins(struct object *object, struct v8_build *build)
{
	u64 size = variable_of(object, "v8_Default_embedded_blob_code_size_",
			       "_ZN2v88internal27DefaultEmbeddedBlobCodeSizeEv");
	u64 start = variable_of(object, "v8_Default_embedded_blob_code_",
				"_ZN2v88internal23DefaultEmbeddedBlobCodeEv");

	/* In V8 10.2 the symbol is a pointer to the code. */
	if (build->major == 10 && build->minor <= 2 &&
	    object_read(object, start, &start, sizeof(start)))
		return false;
	build->builtins = start;
	build->builtins_size = (u32)int_at(object, size);
	return start && size && build->builtins_size - 1 < BUILTINS_SIZE_LIMIT &&
	       !object_read(object, start, build->builtins_head, sizeof(build->builtins_head));
}

static const char *check_interpreter(struct object *object, const struct v8_build *build)
{
	AUTO_FREE u8 *code = xcalloc(build->builtins_size, 1);
	bool readable = !object_read(object, build->builtins, code, build->builtins_size);

	return v8_check_interpreter(build, code, readable ? build->builtins_size : 0);
}

static const char *check(struct object *object, const struct v8_build *build)
{
	for (size_t i = 0; i < ARRAY_SIZE(assumptions); i++) {
		if (named_int(object, assumptions[i].name) != assumptions[i].value)
			return assumptions[i].name;
	}
	if (build->at.shared_flags - build->at.shared_script !=
		    offsetof(struct v8_shared_tail, flags) ||
	    build->at.shared_script - build->at.shared_name != 16)
		return "SharedFunctionInfo";
	if (build->at.code_size < 0 || (build->type.stream < 0 && build->at.code_header < 0))
		return "Code";
	return check_interpreter(object, build);
}

/* The size of the table, or 0 if it has no symbol. */
static size_t read_table(struct object *object, const char *name, void *out, size_t limit)
{
	struct object_symbol symbol;

	if (!object_find_symbol(object, name, &symbol) || symbol.size > limit ||
	    object_read(object, symbol.address, out, symbol.size))
		return 0;
	return symbol.size;
}

static void read_tables(struct object *object, struct v8_build *build)
{
	const char *sizes = "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE";
	const char *counts =
		"_ZZN2v88internal29TranslationOpcodeOperandCountENS0_17TranslationOpcodeEE6counts";

	build->bytecode_count =
		read_table(object, sizes, build->bytecode_sizes, sizeof(build->bytecode_sizes)) / 3;
	if (build->major >= 12)
		build->opcode_count = read_table(object, counts, build->operand_counts,
						 sizeof(build->operand_counts)) /
				      sizeof(int);
}

int v8_read_build(struct object *object, struct v8_build *out, char **why)
{
	struct v8_build build = {
		.major = named_int(object, "_ZN2v88internal7Version6major_E"),
		.minor = named_int(object, "_ZN2v88internal7Version6minor_E"),
	};
	const char *missing;

	snprintf(build.version, sizeof(build.version), "%d.%d", build.major, build.minor);
	if (build.major < OLDEST_MAJOR || build.major > NEWEST_MAJOR) {
		*why = xformat(
			"V8 %s is not supported (%d to %d are, as in Node.js 18 to 26), so only its native frames are shown",
			build.major < 0 ? "of unknown version" : build.version, OLDEST_MAJOR,
			NEWEST_MAJOR);
		return -EOPNOTSUPP;
	}
	missing = read_constants(object, &build);
	if (missing || !find_builtins(object, &build)) {
		*why = xformat("V8 %s has no symbol %s%s, so only its native frames are shown",
			       build.version, missing ? "v8dbg_" : "",
			       missing ?: "for its builtins");
		return -ENOENT;
	}
	read_tables(object, &build);
	build.wasm_state =
		variable_of(object, "_ZN2v88internal4wasm12_GLOBAL__N_117global_wasm_stateE",
			    "_ZN2v88internal4wasm18GetWasmCodeManagerEv");
	build.misfit = check(object, &build);
	*out = build;
	return 0;
}

static struct v8_layout step_layout(const struct v8_build *build)
{
	return (struct v8_layout){
		.builtins_head = { build->builtins_head[0], build->builtins_head[1] },
		.builtins_size = build->builtins_size,
		.function_shared = build->at.function_shared,
		.shared_tail = build->at.shared_script,
		.script_id = V8_SCRIPT_ID(build),
		.map_type = build->at.map_type,
		.script_type = build->type.script,
		.debug_info_type = build->type.debug_info,
		.bytecode_type = build->type.bytecode,
		.wasm_instance_type = MAX(build->type.wasm_instance, 0),
		.wasm_module_type = MAX(build->type.wasm_module, 0),
		/* A type of -1 gives a marker that no frame has. */
		.wasm_marker = 2 * build->frame_type.wasm,
		.wasm_to_js_marker = 2 * build->frame_type.wasm_to_js,
		.wasm_stack_marker = 2 * build->frame_type.wasm_stack,
		.refuted = build->misfit != NULL,
	};
}

static struct v8_name_layout name_layout(const struct v8_build *build)
{
	return (struct v8_name_layout){
		.shared_name = build->at.shared_name,
		.script_name = build->at.script_name,
		.array_length = build->at.array_length,
		.array_data = build->at.array_data,
		.string_length = build->at.string_length,
		.string_chars = build->at.string_chars,
		.string_resource = build->at.string_resource,
		.string_first = build->at.cons_first,
		.cons_second = build->at.cons_second,
		.code_start = build->type.stream >= 0 ? build->at.code_start : 0,
		.code_header = build->at.code_header,
		.code_size = build->at.code_size,
		.code_data = V8_CODE_DATA(build),
		.scope_locals = build->index.scope_locals,
		.scope_variables = build->index.scope_variables,
		.deopt_literals = build->index.deopt_literals,
		.deopt_shared = build->index.deopt_shared,
		.deopt_inlinings = build->index.deopt_inlinings,
		.shared_type = build->type.shared,
		.shared_wrapper_type = MAX(build->type.shared_wrapper, 0),
		.scope_type = build->type.scope_info,
		.holder_type = V8_HOLDER_TYPE(build),
		.has_safepoints = build->major >= 13,
	};
}

struct v8_data v8_kernel_data(const struct v8_build *build)
{
	return (struct v8_data){ step_layout(build), name_layout(build) };
}
