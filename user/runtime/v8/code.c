#include "runtime/v8/code.h"

#include "runtime/v8/exits.h"
#include "runtime/v8/positions.h"
#include "runtime/v8/translation.h"

#define HEADER_LIMIT 128
#define MAPS_TO_TRY 4096
#define INLINING_SIZE 16

void v8_code_deinit(struct v8_code *code)
{
	v8_bytes_deinit(&code->position_table);
	v8_bytes_deinit(&code->inlinings);
	v8_bytes_deinit(&code->translations);
	vec_free(&code->inlined);
	vec_free(&code->exit_offsets);
	vec_free(&code->points);
}

size_t v8_code_memory(const struct v8_code *code)
{
	return sizeof(*code) + code->position_table.cursor.size + code->inlinings.cursor.size +
	       code->translations.cursor.size +
	       code->inlined.capacity * sizeof(struct v8_function) +
	       code->exit_offsets.capacity * sizeof(s32) +
	       code->points.capacity * sizeof(struct v8_point);
}

bool v8_read_code(struct v8_heap *heap, u64 holder, struct v8_code *out)
{
	const struct v8_build *build = heap->build;
	u64 code = holder, start = holder - V8_TAG + build->at.code_header;
	int type;

	if (!v8_is(heap, holder, V8_HOLDER_TYPE(build)))
		return false;
	if (build->type.stream >= 0) {
		code = v8_field(heap, holder, V8_STREAM_CODE);
		start = v8_field(heap, code, build->at.code_start);
		if (!v8_is(heap, code, build->type.code) || start - holder > HEADER_LIMIT)
			return false;
	}
	*out = (struct v8_code){
		.holder = holder,
		.start = start,
		.size = (u32)v8_field(heap, code, build->at.code_size),
		.data = v8_field(heap, code, V8_CODE_DATA(build)),
		.positions = v8_field(heap, code, V8_CODE_DATA(build) + 8),
	};
	type = v8_type(heap, out->data);
	if (type == build->type.interpreter_data)
		out->data = v8_field(heap, out->data, 8);
	if (type == build->type.bytecode || type == build->type.interpreter_data)
		out->tier = TIER_BASELINE;
	else if (v8_element(heap, out->data, build->index.deopt_inlinings))
		out->tier = TIER_OPTIMIZED;
	return true;
}

/* Instructions follow a header that starts with a map. */
u64 v8_find_holder(struct v8_heap *heap, u64 pc, u64 reach)
{
	u64 words[READ_BLOCK_SIZE / sizeof(u64)], page = pc & ~(READ_BLOCK_SIZE - 1ULL);
	bool failed_before = heap->reader->failed;
	struct v8_code code;
	int tries = 0;

	for (; pc - page < reach; page -= READ_BLOCK_SIZE) {
		if (reader_read(heap->reader, page, words, READ_BLOCK_SIZE))
			return 0;
		for (size_t at = READ_BLOCK_SIZE; at;) {
			u64 word;

			at -= V8_HEADER_ALIGNMENT;
			word = words[at / sizeof(u64)];
			if (page + at >= pc || !V8_IS_OBJECT(word) || word >> ARCH_ADDRESS_BITS ||
			    word < READ_BLOCK_SIZE)
				continue;
			if (v8_map_type(heap, word) == V8_HOLDER_TYPE(heap->build) &&
			    v8_read_code(heap, page + at + V8_TAG, &code))
				return pc - code.start < code.size ? page + at + V8_TAG : 0;
			/* Instructions that only look like a header lead nowhere. */
			heap->reader->failed = failed_before;
			if (++tries > MAPS_TO_TRY)
				return 0;
		}
	}
	return 0;
}

/* The table of the sizes of each bytecode's machine code, and after it the bytecode. */
struct baseline_tables {
	size_t table_size, bytecode_size;
	u8 bytes[];
};

/* They may have moved since the code was found. NULL if it is no longer this function's. */
static struct baseline_tables *read_baseline(struct v8_heap *live, u64 holder,
					     const struct v8_function *function)
{
	CLEANUP(v8_bytes_deinit) struct v8_bytes table = { 0 };
	CLEANUP(v8_bytes_deinit) struct v8_bytes bytecode = { 0 };
	struct baseline_tables *copy;
	struct v8_code now;

	if (!v8_read_code(live, holder, &now) || now.tier != TIER_BASELINE)
		return NULL;
	table = v8_read_bytes(live, now.positions, live->build->at.array_data);
	bytecode = v8_read_bytes(live, now.data, live->build->at.bytecode_data);
	reader_forget_pages(live->reader);
	if (!table.cursor.size || !bytecode.cursor.size ||
	    now.data != v8_bytecode_of(live, function))
		return NULL;
	copy = xcalloc(1, sizeof(*copy) + table.cursor.size + bytecode.cursor.size);
	*copy = (struct baseline_tables){ table.cursor.size, bytecode.cursor.size };
	memcpy(mempcpy(copy->bytes, table.data, copy->table_size), bytecode.data,
	       copy->bytecode_size);
	return copy;
}

s64 v8_baseline_position(struct v8_heap *heap, struct v8_copies *copies, const struct v8_code *code,
			 const struct v8_function *function, u64 pc)
{
	u64 identity = v8_function_identity(function);
	struct baseline_tables *tables = code_cache_find(&copies->baselines, code->start, identity);

	if (!tables) {
		tables = read_baseline(heap->live, code->holder, function);
		if (!tables)
			return V8_LOST_POSITION;
		code_cache_add(&copies->baselines, code->start, identity, tables,
			       sizeof(*tables) + tables->table_size + tables->bytecode_size);
	}
	return v8_source_position(heap, copies, function,
				  v8_baseline_offset(heap->build,
						     cursor_over(tables->bytes, tables->table_size),
						     cursor_over(tables->bytes + tables->table_size,
								 tables->bytecode_size),
						     pc - code->start));
}

static struct v8_function copy_function(struct v8_heap *heap, struct v8_copies *copies, u64 shared)
{
	struct v8_function function = { .shared = shared };

	if (v8_is(heap, shared, heap->build->type.shared_wrapper))
		function.shared = v8_field(heap, shared, V8_WRAPPER_SHARED);
	if (v8_identify_function(heap, function.shared, &function))
		v8_keep_function(heap, copies, &function);
	return function;
}

/* The functions that it has inlined are its first literals. */
bool v8_copy_optimized(struct v8_heap *heap, struct v8_copies *copies, struct v8_code *code)
{
	const struct v8_build *build = heap->build;
	u64 literals = v8_element(heap, code->data, build->index.deopt_literals);
	s64 count = V8_SMI(v8_element(heap, code->data, V8_DEOPT_INLINED_COUNT));
	int at = build->at.array_data;

	code->position_table = v8_read_bytes(heap, code->positions, at);
	code->inlinings =
		v8_read_bytes(heap, v8_element(heap, code->data, build->index.deopt_inlinings), at);
	if (code->position_table.cursor.failed)
		return false;
	if (!code->position_table.cursor.size)
		code->translations = v8_read_bytes(
			heap, v8_element(heap, code->data, V8_DEOPT_TRANSLATIONS), at);
	v8_copy_exits(heap, code);
	for (s64 i = 0; i < count && i < V8_INLINED_LIMIT; i++)
		vec_push(&code->inlined,
			 copy_function(heap, copies, v8_element(heap, literals, i)));
	code->function = copy_function(heap, copies,
				       v8_element(heap, code->data, build->index.deopt_shared));
	return code->function.script;
}

static struct v8_function inlined_function(const struct v8_code *code, s64 literal)
{
	return (u64)literal < code->inlined.count ? code->inlined.items[literal]
						  : (struct v8_function){ 0 };
}

static size_t translate(const struct v8_build *build, const struct v8_code *code, size_t point,
			struct v8_translated out[V8_INLINE_LIMIT])
{
	struct cursor all = code->translations.cursor;

	if (point >= code->points.count)
		return 0;
	cursor_seek(&all, code->points.items[point].translation);
	return v8_translate(build, all, out, V8_INLINE_LIMIT);
}

/*
 * Maglev in V8 13 keeps no source positions, but each deoptimisation point knows its frames. A call
 * is such a point. Between two, only the frames that both share are sure.
 */
static size_t inlined_by_translation(struct v8_heap *heap, struct v8_copies *copies,
				     const struct v8_code *code, u64 offset,
				     struct v8_inlined out[V8_INLINE_LIMIT])
{
	const struct v8_point *points = code->points.items;
	size_t next = count_up_to(points, code->points.count, sizeof(*points), offset), count = 0;
	struct v8_translated before[V8_INLINE_LIMIT], after[V8_INLINE_LIMIT];
	size_t limit = translate(heap->build, code, next - 1, before);
	size_t other =
		translate(heap->build, code, next - (next && points[next - 1].at == offset), after);

	while (count < MIN(limit, other) && before[count].literal == after[count].literal &&
	       (!count || before[count - 1].bytecode_offset == after[count - 1].bytecode_offset))
		count++;
	for (size_t i = 0; i < count; i++) {
		struct v8_inlined *call = &out[count - 1 - i];

		call->function = i ? inlined_function(code, after[i].literal) : code->function;
		call->position =
			v8_source_position(heap, copies, &call->function, after[i].bytecode_offset);
	}
	return count;
}

size_t v8_inlined_at(struct v8_heap *heap, struct v8_copies *copies, const struct v8_code *code,
		     const struct frame *frame, struct v8_inlined out[V8_INLINE_LIMIT])
{
	struct cursor table = code->position_table.cursor, inlinings = code->inlinings.cursor;
	s64 offset = v8_running_offset(code, frame);
	u64 position = offset < 0 ? 0 : v8_position_at(heap->build, table, offset);
	size_t count = 0;

	if (!table.size && offset >= 0)
		count = inlined_by_translation(heap, copies, code, offset, out);
	if (count)
		return count;
	while (count < V8_INLINE_LIMIT) {
		struct v8_inlined *call = &out[count++];
		s32 literal;

		*call = (struct v8_inlined){ code->function, V8_SCRIPT_OFFSET(position) };
		if (V8_INLINING(position) < 0)
			return count;
		/* Where it was called from, and which literal it is: -1 for the outer function. */
		cursor_seek(&inlinings, V8_INLINING(position) * INLINING_SIZE);
		position = cursor_u64(&inlinings);
		literal = (s32)cursor_u32(&inlinings);
		if (inlinings.failed)
			break;
		if (literal >= 0)
			call->function = inlined_function(code, literal);
	}
	return 0;
}
