#include "runtime/v8/function.h"

#include "runtime/v8/positions.h"

/* Fields that have no constant (src/objects/shared-function-info.tq, script.tq, bytecode-array.tq)
 */
#define SHARED_DATA 8
#define INTERPRETER_DATA_BYTECODE 8
#define SCRIPT_LINE_OFFSET(build) ((build)->at.script_name + 8)
#define SCRIPT_ID(build) ((build)->at.script_line_ends + 8)
#define SCRIPT_FUNCTIONS(build) ((build)->at.script_line_ends + 32)
#define BYTECODE_POSITIONS(build) ((build)->at.bytecode_data < 64 ? 32 : 24)
#define BASELINE_BYTECODE(build) ((build)->at.code_stream > 0 && (build)->major > 11 ? 8 : 16)

/* A scope with this many variables keeps their names in one table (src/objects/scope-info.tq). */
#define SCOPE_INLINE_NAMES 75
#define SCOPE_FIXED_SLOTS 3

#define SOURCE_LIMIT (64 << 20)
#define LINES_LIMIT (4 << 20)

struct script {
	char *name;
	VEC(u32) line_starts; /* of all lines but the first */
	s32 line_offset;
	u32 length; /* 0 if the source could not be read */
	u16 last_unit;
};

struct function_copy {
	s64 start;
	char name[];
};

static void destroy_script(void *code)
{
	struct script *script = code;

	free(script->name);
	vec_free(&script->line_starts);
	free(script);
}

void v8_copies_init(struct v8_copies *copies)
{
	*copies = (struct v8_copies){ .functions = { .destroy = free, .limit = CODE_CACHE_LIMIT },
				      .scripts = { .destroy = destroy_script,
						   .limit = CODE_CACHE_LIMIT } };
}

void v8_copies_clear(struct v8_copies *copies)
{
	code_cache_clear(&copies->functions);
	code_cache_clear(&copies->scripts);
}

static void find_lines(void *arg, const u16 *units, size_t count)
{
	struct script *script = arg;

	for (size_t i = 0; i < count; script->last_unit = units[i++]) {
		u16 unit = units[i];

		script->length++;
		if (unit != '\n' && unit != '\r' && (unit | 1) != 0x2029)
			continue;
		if (script->line_starts.count >= LINES_LIMIT)
			continue;
		script->line_starts.count -= unit == '\n' && script->last_unit == '\r';
		vec_push(&script->line_starts, script->length);
	}
}

static const struct script *find_script(struct v8_heap *heap, struct code_cache *scripts,
					const struct v8_function *function)
{
	const struct v8_build *build = heap->build;
	struct script *script = code_cache_find(scripts, function->script, function->script_id);
	u64 name, source;

	if (script)
		return script;
	name = v8_field(heap, function->script, build->at.script_name);
	source = v8_field(heap, function->script, build->at.script_source);
	script = xcalloc(1, sizeof(*script));
	script->line_offset = V8_SMI(v8_field(heap, function->script, SCRIPT_LINE_OFFSET(build)));
	if (!v8_visit_string(heap, source, SOURCE_LIMIT, find_lines, script))
		script->length = 0;
	script->name = v8_read_string(heap, name);
	/* A young string may have been moved and overwritten while it was read. */
	reader_forget_pages(heap->reader);
	if (name != v8_field(heap, function->script, build->at.script_name) ||
	    source != v8_field(heap, function->script, build->at.script_source) ||
	    heap->reader->failed) {
		destroy_script(script);
		return NULL;
	}
	return code_cache_add(scripts, function->script, function->script_id, script,
			      sizeof(*script) + strlen(script->name ?: "") +
				      script->line_starts.capacity * sizeof(u32));
}

static u32 line_at(const struct script *script, s64 position)
{
	size_t low = 0, high = script->line_starts.count;

	if (position < 0 || position >= script->length)
		return 0;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (script->line_starts.items[middle] <= position)
			low = middle + 1;
		else
			high = middle;
	}
	return low < LINES_LIMIT ? MAX((s64)low + 1 + script->line_offset, 0) : 0;
}

bool v8_read_function(struct v8_heap *heap, u64 shared, struct v8_function *out)
{
	const struct v8_build *build = heap->build;
	struct v8_shared_tail tail;

	if (!v8_is(heap, shared, build->type.shared) ||
	    reader_read(heap->reader, shared - V8_TAG + build->at.shared_script, &tail,
			sizeof(tail)))
		return false;
	if (!v8_is(heap, tail.script, build->type.script)) {
		if (!v8_is(heap, tail.script, build->type.debug_info))
			return false;
		tail.script = v8_field(heap, tail.script, V8_DEBUG_INFO_SCRIPT);
	}
	/* Freed memory keeps its contents for a while, but the script lists only what lives. */
	if (v8_element(heap, v8_field(heap, tail.script, SCRIPT_FUNCTIONS(build)), tail.literal) !=
	    shared)
		return false;
	*out = (struct v8_function){
		.shared = shared,
		.script = tail.script,
		.script_id = V8_SMI(v8_field(heap, tail.script, SCRIPT_ID(build))),
		.literal = tail.literal,
	};
	return true;
}

bool v8_is_webassembly_export(struct v8_heap *heap, u64 shared)
{
	return v8_is(heap, shared, heap->build->type.shared) &&
	       v8_is(heap, v8_field(heap, shared, SHARED_DATA),
		     heap->build->type.webassembly_export);
}

bool v8_has_baseline(struct v8_heap *heap, const struct v8_function *function)
{
	return v8_is(heap, v8_field(heap, function->shared, SHARED_DATA), heap->build->type.code);
}

u64 v8_bytecode_of(struct v8_heap *heap, const struct v8_function *function)
{
	const struct v8_build *build = heap->build;
	u64 data = v8_field(heap, function->shared, SHARED_DATA);

	if (v8_is(heap, data, build->type.code))
		data = v8_field(heap, data, BASELINE_BYTECODE(build));
	if (v8_is(heap, data, build->type.interpreter_data))
		data = v8_field(heap, data, INTERPRETER_DATA_BYTECODE);
	return v8_is(heap, data, build->type.bytecode) ? data : 0;
}

s64 v8_bytecode_position(struct v8_heap *heap, u64 bytecode, s64 offset)
{
	const struct v8_build *build = heap->build;

	if (offset < 0 || offset >= V8_SMI(v8_field(heap, bytecode, build->at.array_length)))
		return V8_NO_POSITION;

	CLEANUP(v8_bytes_deinit)
	struct v8_bytes table = v8_read_bytes(
		heap, v8_field(heap, bytecode, BYTECODE_POSITIONS(build)), build->at.array_data);

	return V8_SCRIPT_OFFSET(v8_position_at(build, table.cursor, offset));
}

static u64 scope_slot(const struct v8_heap *heap, u64 scope, s64 index)
{
	return v8_field(heap, scope, 8 + index * 8);
}

/* What a function says of itself. The strings are heap objects. */
struct description {
	u64 name, inferred;
	s64 start;
};

/*
 * A function's ScopeInfo has its variables' names, a word about each, and then the function's name,
 * a slot number and the name that the parser inferred. Its start and end in the source come after
 * those, or, in later releases, before all of them.
 */
static struct description describe(struct v8_heap *heap, const struct v8_function *function)
{
	const struct v8_build *build = heap->build;
	u64 scope = v8_field(heap, function->shared, build->at.shared_name);
	struct description found = { .name = scope, .start = V8_NO_POSITION };
	s64 locals, at;

	if (!v8_is(heap, scope, build->type.scope_info)) {
		u64 data = v8_field(heap, function->shared, SHARED_DATA);

		/* Its bytecode has been flushed. Four kinds of UncompiledData are numbered in a
		 * row. */
		if (build->at.uncompiled_name > 0 &&
		    (u32)(v8_type(heap, data) - build->type.uncompiled) < 4)
			found.inferred = v8_field(heap, data, build->at.uncompiled_name);
		return found;
	}
	if (!function->literal)
		return (struct description){ 0 };
	locals = V8_SMI(scope_slot(heap, scope, build->index.scope_locals));
	at = build->index.scope_variables + locals + (locals < SCOPE_INLINE_NAMES ? locals : 1);
	found.name = scope_slot(heap, scope, at);
	found.inferred = scope_slot(heap, scope, at + 2);
	at = build->index.scope_variables > SCOPE_FIXED_SLOTS ? SCOPE_FIXED_SLOTS : at + 3;
	found.start = V8_SMI(scope_slot(heap, scope, at));
	return found;
}

/* Whether the function still lives, and still says this of itself. */
static bool is_unchanged(struct v8_heap *heap, const struct v8_function *function,
			 const struct description *before)
{
	struct description described;
	struct v8_function now;

	reader_forget_pages(heap->reader);
	described = describe(heap, function);
	return memcmp(&described, before, sizeof(described)) == 0 &&
	       v8_read_function(heap, function->shared, &now) &&
	       memcmp(&now, function, sizeof(now)) == 0 && !heap->reader->failed;
}

/* The caller frees the result, which is NULL if the function went away meanwhile. */
static struct function_copy *copy_function(struct v8_heap *heap, const struct v8_function *function)
{
	struct description found = describe(heap, function);
	AUTO_FREE char *name = v8_read_string(heap, found.name);
	struct function_copy *copy;
	const char *shown;

	if (!name || !name[0]) {
		free(name);
		name = v8_read_string(heap, found.inferred);
	}
	/* This comes last, so that it covers the time in which the names were copied. */
	if (!is_unchanged(heap, function, &found))
		return NULL;
	shown = name && name[0] ? name : "<anonymous>";
	copy = xcalloc(1, sizeof(*copy) + strlen(shown) + 1);
	copy->start = found.start;
	memcpy(copy->name, shown, strlen(shown) + 1);
	return copy;
}

/* Whether nothing has taken the function's place while the caller read its position. */
static bool is_still_in_place(struct v8_heap *heap, const struct v8_function *function)
{
	struct v8_shared_tail tail;

	reader_forget_pages(heap->reader);
	return v8_is(heap, function->shared, heap->build->type.shared) &&
	       !reader_read(heap->reader, function->shared - V8_TAG + heap->build->at.shared_script,
			    &tail, sizeof(tail)) &&
	       tail.literal == function->literal &&
	       (tail.script == function->script ||
		v8_field(heap, tail.script, V8_DEBUG_INFO_SCRIPT) == function->script) &&
	       !heap->reader->failed;
}

bool v8_name_function(struct v8_heap *heap, struct v8_copies *copies,
		      const struct v8_function *function, s64 position, struct symbol symbol,
		      struct symbol_list *out)
{
	u64 identity = (u64)function->script_id << 32 | function->literal;
	const struct script *script = find_script(heap, &copies->scripts, function);
	const struct function_copy *copy =
		code_cache_find(&copies->functions, function->shared, identity);
	AUTO_FREE struct function_copy *fresh = NULL;

	if (!script || (copy && !is_still_in_place(heap, function)))
		return false;
	if (!copy)
		copy = fresh = copy_function(heap, function);
	if (!copy)
		return false;
	symbol.name = copy->name;
	symbol.file = script->name;
	symbol.module = "V8";
	symbol.language = LANGUAGE_JAVASCRIPT;
	symbol.line = line_at(script, position < 0 ? copy->start : position);
	symbol_list_add(out, &symbol);
	/* A function whose bytecode has been flushed tells less than it will when it next runs. */
	if (fresh && fresh->start != V8_NO_POSITION)
		code_cache_add(&copies->functions, function->shared, identity, TAKE(fresh),
			       sizeof(*copy) + strlen(copy->name));
	return true;
}
