#include "runtime/v8/function.h"

#include "runtime/v8/positions.h"

/* Fields that have no constant (src/objects/shared-function-info.tq, script.tq, bytecode-array.tq)
 */
#define INTERPRETER_DATA_BYTECODE 8
#define SCRIPT_LINE_OFFSET(build) ((build)->at.script_name + 8)
#define SCRIPT_FUNCTIONS(build) ((build)->at.script_line_ends + 32)
#define BYTECODE_POSITIONS(build) ((build)->at.bytecode_data < 64 ? 32 : 24)
#define BASELINE_BYTECODE(build) ((build)->at.code_stream > 0 && (build)->major > 11 ? 8 : 16)

#define SCOPE_FIXED_SLOTS 3

#define SOURCE_LIMIT (64 << 20)
#define LINES_LIMIT (4 << 20)
#define SOURCE_TRIES 3

struct script {
	char *name;
	VEC(u32) line_starts; /* of all lines but the first */
	s32 line_offset;
	u32 length; /* 0 if the source could not be read */
	u16 last_unit;
};

struct function_copy {
	u64 script;
	s64 start;
	char name[];
};

struct position_table {
	s64 bytecode_size;
	size_t size;
	u8 bytes[];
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
						   .limit = CODE_CACHE_LIMIT },
				      .positions = { .destroy = free, .limit = CODE_CACHE_LIMIT },
				      .baselines = { .destroy = free, .limit = CODE_CACHE_LIMIT } };
}

void v8_copies_clear(struct v8_copies *copies)
{
	code_cache_clear(&copies->functions);
	code_cache_clear(&copies->scripts);
	code_cache_clear(&copies->positions);
	code_cache_clear(&copies->baselines);
}

size_t v8_copies_memory(const struct v8_copies *copies)
{
	return code_cache_memory(&copies->functions) + code_cache_memory(&copies->scripts) +
	       code_cache_memory(&copies->positions) + code_cache_memory(&copies->baselines);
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

/* The kernel copies no source. False if a young string was moved while it was read. */
static bool read_lines(struct v8_heap *live, u64 address, u32 id, struct script *script)
{
	int at = live->build->at.script_source;
	u64 source = v8_field(live, address, at);
	bool is_read;

	script->line_starts.count = script->length = script->last_unit = 0;
	is_read = v8_script_id(live, address) == id &&
		  v8_visit_string(live, source, SOURCE_LIMIT, find_lines, script);
	reader_forget_pages(live->reader);
	if (is_read && source == v8_field(live, address, at) && v8_script_id(live, address) == id)
		return true;
	script->length = 0;
	return source == v8_field(live, address, at);
}

static const struct script *find_script(struct v8_heap *heap, struct code_cache *scripts,
					u64 address, u32 id)
{
	const struct v8_build *build = heap->build;
	struct script *script = code_cache_find(scripts, address, id);
	u64 name;

	if (script)
		return script;
	heap->reader->failed = false;
	name = v8_field(heap, address, build->at.script_name);
	script = xcalloc(1, sizeof(*script));
	script->line_offset = V8_SMI(v8_field(heap, address, SCRIPT_LINE_OFFSET(build)));
	script->name = v8_read_string(heap, name);
	reader_forget_pages(heap->reader);
	if (name != v8_field(heap, address, build->at.script_name) ||
	    v8_script_id(heap, address) != id || heap->reader->failed) {
		destroy_script(script);
		return NULL;
	}
	for (int i = 0; i < SOURCE_TRIES && !read_lines(heap->live, address, id, script); i++)
		;
	return code_cache_add(scripts, address, id, script,
			      sizeof(*script) + strlen(script->name ?: "") +
				      script->line_starts.capacity * sizeof(u32));
}

static size_t lines_before(const struct script *script, s64 position)
{
	size_t low = 0, high = script->line_starts.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (script->line_starts.items[middle] <= position)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static u32 line_at(const struct script *script, s64 position)
{
	size_t before = lines_before(script, position);

	if (position < 0 || position >= script->length || before >= LINES_LIMIT)
		return 0;
	return MAX((s64)before + 1 + script->line_offset, 0);
}

/* From 1. Minified code has all its functions on one line. */
static u32 column_at(const struct script *script, s64 position)
{
	size_t line = lines_before(script, position);

	return position - (line ? script->line_starts.items[line - 1] : 0) + 1;
}

u64 v8_function_identity(const struct v8_function *function)
{
	return (u64)function->script_id << 32 | v8_frame_data(0, function->literal);
}

static bool is_same(const struct v8_function *a, const struct v8_function *b)
{
	return v8_function_identity(a) == v8_function_identity(b);
}

struct v8_function v8_frames_function(const struct frame *frame)
{
	return (struct v8_function){ .shared = V8_DATA_SHARED(frame->data),
				     .script_id = frame->identity,
				     .literal = v8_frame_data(0, frame->data) };
}

bool v8_is_frames_function(const struct frame *frame, const struct v8_function *function)
{
	struct v8_function own = v8_frames_function(frame);

	return is_same(&own, function);
}

bool v8_identify_function(struct v8_heap *heap, u64 shared, struct v8_function *out)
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
	if (tail.literal == V8_NO_LITERAL)
		return false;
	*out = (struct v8_function){
		.shared = shared,
		.script = tail.script,
		.script_id = v8_script_id(heap, tail.script),
		.literal = tail.literal,
	};
	return true;
}

/* Freed memory keeps its contents for a while, but the script lists only what lives. */
static bool is_alive(struct v8_heap *heap, const struct v8_function *function)
{
	u64 note, list;

	if (heap->live &&
	    !reader_read(heap->reader, V8_NOTE(function->shared), &note, sizeof(note)))
		return true;
	list = v8_field(heap, function->script, SCRIPT_FUNCTIONS(heap->build));
	return v8_element(heap, list, function->literal) == function->shared;
}

bool v8_read_function(struct v8_heap *heap, u64 shared, struct v8_function *out)
{
	struct v8_function function;

	if (!v8_identify_function(heap, shared, &function) || !is_alive(heap, &function))
		return false;
	*out = function;
	return true;
}

bool v8_is_webassembly_export(struct v8_heap *heap, u64 shared)
{
	return v8_is(heap, shared, heap->build->type.shared) &&
	       v8_is(heap, v8_field(heap, shared, V8_SHARED_DATA),
		     heap->build->type.webassembly_export);
}

bool v8_has_baseline(struct v8_heap *heap, const struct v8_function *function)
{
	return v8_is(heap, v8_field(heap, function->shared, V8_SHARED_DATA),
		     heap->build->type.code);
}

u64 v8_bytecode_of(struct v8_heap *heap, const struct v8_function *function)
{
	const struct v8_build *build = heap->build;
	u64 data = v8_field(heap, function->shared, V8_SHARED_DATA);

	if (v8_is(heap, data, build->type.code))
		data = v8_field(heap, data, BASELINE_BYTECODE(build));
	if (v8_is(heap, data, build->type.interpreter_data))
		data = v8_field(heap, data, INTERPRETER_DATA_BYTECODE);
	return v8_is(heap, data, build->type.bytecode) ? data : 0;
}

static bool lives(struct v8_heap *heap, const struct v8_function *function)
{
	struct v8_function now;

	return v8_read_function(heap, function->shared, &now) && is_same(&now, function);
}

/* NULL if the function's bytecode is gone. */
static struct position_table *read_positions(struct v8_heap *live,
					     const struct v8_function *function)
{
	const struct v8_build *build = live->build;
	u64 bytecode = v8_bytecode_of(live, function);
	s64 bytecode_size = V8_SMI(v8_field(live, bytecode, build->at.array_length));
	CLEANUP(v8_bytes_deinit)
	struct v8_bytes bytes = v8_read_bytes(
		live, v8_field(live, bytecode, BYTECODE_POSITIONS(build)), build->at.array_data);
	struct position_table *table;

	/* This comes last, so that it covers the time in which the table was read. */
	reader_forget_pages(live->reader);
	if (!bytecode || !lives(live, function))
		return NULL;
	table = xcalloc(1, sizeof(*table) + bytes.cursor.size);
	*table = (struct position_table){ bytecode_size, bytes.cursor.size };
	if (table->size)
		memcpy(table->bytes, bytes.data, table->size);
	return table;
}

s64 v8_source_position(struct v8_heap *heap, struct v8_copies *copies,
		       const struct v8_function *function, s64 offset)
{
	const struct position_table *table = code_cache_find(&copies->positions, function->shared,
							     v8_function_identity(function));

	/* V8 may make a function's table only when something first asks for it. */
	if (!table || !table->size) {
		struct position_table *fresh = read_positions(heap->live, function);

		if (!fresh)
			return V8_LOST_POSITION;
		table = code_cache_add(&copies->positions, function->shared,
				       v8_function_identity(function), fresh,
				       sizeof(*fresh) + fresh->size);
	}
	if (offset < 0 || offset >= table->bytecode_size)
		return V8_NO_POSITION;
	return V8_SCRIPT_OFFSET(
		v8_position_at(heap->build, cursor_over(table->bytes, table->size), offset));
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
		u64 data = v8_field(heap, function->shared, V8_SHARED_DATA);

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
	at = (s64)v8_scope_name_slot(build->index.scope_variables, locals);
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
	copy->script = function->script;
	copy->start = found.start;
	memcpy(copy->name, shown, strlen(shown) + 1);
	return copy;
}

/* The result lasts until the next function is copied. */
static const struct function_copy *find_function(struct v8_heap *heap, struct v8_copies *copies,
						 const struct v8_function *function)
{
	u64 identity = v8_function_identity(function);
	const struct function_copy *known =
		code_cache_find(&copies->functions, function->shared, identity);
	struct function_copy *fresh = NULL;
	struct v8_function now;

	/* A function whose bytecode has been flushed tells less than it will when it next runs. */
	if (known && known->start != V8_NO_POSITION)
		return known;
	heap->reader->failed = false;
	if (v8_read_function(heap, function->shared, &now) && is_same(&now, function))
		fresh = copy_function(heap, &now);
	if (!fresh)
		return known;
	return code_cache_add(&copies->functions, function->shared, identity, fresh,
			      sizeof(*fresh) + strlen(fresh->name));
}

void v8_keep_function(struct v8_heap *heap, struct v8_copies *copies,
		      const struct v8_function *function)
{
	const struct function_copy *copy = find_function(heap, copies, function);

	if (copy)
		find_script(heap, &copies->scripts, copy->script, function->script_id);
}

bool v8_name_function(struct v8_heap *heap, struct v8_copies *copies,
		      const struct v8_function *function, s64 position, struct symbol symbol,
		      struct symbol_list *out)
{
	const struct function_copy *copy = find_function(heap, copies, function);
	const struct script *script =
		copy ? find_script(heap, &copies->scripts, copy->script, function->script_id)
		     : NULL;

	if (!script)
		return false;
	symbol.name = copy->name;
	symbol.file = script->name;
	symbol.module = "V8";
	symbol.language = LANGUAGE_JAVASCRIPT;
	symbol.line = line_at(script, position == V8_NO_POSITION ? copy->start : position);
	symbol.first_line = line_at(script, copy->start);
	symbol.first_column = symbol.first_line ? column_at(script, copy->start) : 0;
	symbol_list_add(out, &symbol);
	return true;
}
