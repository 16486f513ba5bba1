#include "runtime/v8/code.h"

#include "runtime/v8/exits.h"
#include "runtime/v8/positions.h"
#include "runtime/v8/translation.h"

#define HEADER_ALIGNMENT 16
#define HEADER_LIMIT 128
#define MAPS_TO_TRY 4096

/* Fields that have no constant (src/objects/code.h, instruction-stream.h). */
#define STREAM_CODE 8
#define CODE_DATA(build) ((build)->major > 11 ? 8 : 16)
#define CODE_POSITIONS(build) (CODE_DATA(build) + 8)
#define WRAPPER_SHARED 8
#define DEOPT_TRANSLATIONS 0
#define INLINING_SIZE 16

/* Reads the code whose instructions are in the object at `holder`. */
static bool read_code(struct v8_heap *heap, u64 holder, struct v8_code *out)
{
	const struct v8_build *build = heap->build;
	u64 code = holder, start = holder - V8_TAG + build->at.code_header;
	int type;

	if (build->type.stream >= 0) {
		code = v8_field(heap, holder, STREAM_CODE);
		start = v8_field(heap, code, build->at.code_start);
		if (!v8_is(heap, code, build->type.code) || start - holder > HEADER_LIMIT)
			return false;
	}
	*out = (struct v8_code){
		.start = start,
		.size = (u32)v8_field(heap, code, build->at.code_size),
		.data = v8_field(heap, code, CODE_DATA(build)),
		.positions = v8_field(heap, code, CODE_POSITIONS(build)),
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
bool v8_find_code(struct v8_heap *heap, u64 pc, u64 reach, struct v8_code *out)
{
	int type =
		heap->build->type.stream >= 0 ? heap->build->type.stream : heap->build->type.code;
	u64 words[READ_BLOCK_SIZE / sizeof(u64)], page = pc & ~(READ_BLOCK_SIZE - 1ULL);
	bool failed_before = heap->reader->failed;
	int tries = 0;

	for (; pc - page < reach; page -= READ_BLOCK_SIZE) {
		if (reader_read(heap->reader, page, words, READ_BLOCK_SIZE))
			return false;
		for (size_t at = READ_BLOCK_SIZE; at;) {
			u64 word;

			at -= HEADER_ALIGNMENT;
			word = words[at / sizeof(u64)];
			if (page + at >= pc || !V8_IS_OBJECT(word) || word >> ARCH_ADDRESS_BITS ||
			    word < READ_BLOCK_SIZE)
				continue;
			if (v8_map_type(heap, word) == type &&
			    read_code(heap, page + at + V8_TAG, out))
				return pc - out->start < out->size;
			/* Instructions that only look like a header lead nowhere. */
			heap->reader->failed = failed_before;
			if (++tries > MAPS_TO_TRY)
				return false;
		}
	}
	return false;
}

s64 v8_baseline_position(struct v8_heap *heap, const struct v8_code *code, u64 pc)
{
	const struct v8_build *build = heap->build;
	CLEANUP(v8_bytes_deinit)
	struct v8_bytes table = v8_read_bytes(heap, code->positions, build->at.array_data);
	CLEANUP(v8_bytes_deinit)
	struct v8_bytes bytecode = v8_read_bytes(heap, code->data, build->at.bytecode_data);

	return v8_bytecode_position(
		heap, code->data,
		v8_baseline_offset(build, table.cursor, bytecode.cursor, pc - code->start));
}

static u64 unwrap(struct v8_heap *heap, u64 shared)
{
	if (v8_is(heap, shared, heap->build->type.shared_wrapper))
		return v8_field(heap, shared, WRAPPER_SHARED);
	return shared;
}

static size_t translate(const struct v8_build *build, struct cursor all, s64 index,
			struct v8_translated out[V8_INLINE_LIMIT])
{
	cursor_seek(&all, index);
	return v8_translate(build, all, out, V8_INLINE_LIMIT);
}

/*
 * Maglev in V8 13 keeps no source positions, but each deoptimisation point knows its frames. A call
 * is such a point. Between two, only the frames that both share are sure.
 */
static size_t inlined_by_translation(struct v8_heap *heap, const struct v8_code *code, s64 offset,
				     struct v8_inlined out[V8_INLINE_LIMIT])
{
	const struct v8_build *build = heap->build;
	u64 literals = v8_element(heap, code->data, build->index.deopt_literals);
	struct v8_neighbours points = v8_find_neighbours(heap, code, offset);
	struct v8_translated before[V8_INLINE_LIMIT], after[V8_INLINE_LIMIT];
	CLEANUP(v8_bytes_deinit)
	struct v8_bytes all = v8_read_bytes(heap, v8_element(heap, code->data, DEOPT_TRANSLATIONS),
					    build->at.array_data);
	size_t limit = translate(build, all.cursor, points.before.translation, before), count = 0;
	size_t other = translate(build, all.cursor, points.after.translation, after);

	while (count < MIN(limit, other) && before[count].literal == after[count].literal &&
	       (!count || before[count - 1].bytecode_offset == after[count - 1].bytecode_offset))
		count++;
	for (size_t i = 0; i < count; i++) {
		struct v8_function function = { .shared = v8_element(heap, literals,
								     after[i].literal) };

		out[count - 1 - i] = (struct v8_inlined){
			function.shared, v8_bytecode_position(heap, v8_bytecode_of(heap, &function),
							      after[i].bytecode_offset)
		};
	}
	return count;
}

size_t v8_inlined_at(struct v8_heap *heap, const struct v8_code *code, const struct frame *frame,
		     struct v8_inlined out[V8_INLINE_LIMIT])
{
	const struct v8_build *build = heap->build;
	u64 outer = unwrap(heap, v8_element(heap, code->data, build->index.deopt_shared));
	u64 literals = v8_element(heap, code->data, build->index.deopt_literals);
	CLEANUP(v8_bytes_deinit)
	struct v8_bytes table = v8_read_bytes(heap, code->positions, build->at.array_data);
	CLEANUP(v8_bytes_deinit)
	struct v8_bytes inlinings =
		v8_read_bytes(heap, v8_element(heap, code->data, build->index.deopt_inlinings),
			      build->at.array_data);
	s64 offset = v8_running_offset(heap, code, frame);
	u64 position = offset < 0 ? 0 : v8_position_at(build, table.cursor, offset);
	size_t count = 0;

	if (!table.cursor.size && offset >= 0)
		count = inlined_by_translation(heap, code, offset, out);
	if (count)
		return count;
	while (count < V8_INLINE_LIMIT && !table.cursor.failed) {
		struct v8_inlined *call = &out[count++];
		s32 literal;

		*call = (struct v8_inlined){ outer, V8_SCRIPT_OFFSET(position) };
		if (V8_INLINING(position) < 0)
			return count;
		/* Where it was called from, and which literal it is: -1 for the outer function. */
		cursor_seek(&inlinings.cursor, V8_INLINING(position) * INLINING_SIZE);
		position = cursor_u64(&inlinings.cursor);
		literal = (s32)cursor_u32(&inlinings.cursor);
		if (inlinings.cursor.failed)
			break;
		if (literal >= 0)
			call->shared = unwrap(heap, v8_element(heap, literals, literal));
	}
	return 0;
}
