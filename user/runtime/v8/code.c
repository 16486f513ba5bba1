#include "runtime/v8/code.h"

#include "runtime/v8/positions.h"

#define PAGE 4096
#define HEADER_ALIGNMENT 16
#define HEADER_LIMIT 128
#define CODE_SIZE_LIMIT (4 << 20)
#define MAPS_TO_TRY 4096

/* Fields that have no constant (src/objects/code.h, instruction-stream.h). */
#define STREAM_CODE 8
#define CODE_DATA(build) ((build)->major > 11 ? 8 : 16)
#define CODE_POSITIONS(build) (CODE_DATA(build) + 8)
#define WRAPPER_SHARED 8

/* In DeoptimizationData, these follow the inlining positions. An exit has three elements. */
#define DEOPT_EXITS_START 1
#define DEOPT_FIRST_EXIT 4
#define DEOPT_EXIT_ELEMENTS 3
#define DEOPT_EXIT_PC 2
#define DEOPT_EXIT_SIZE 4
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

/* Instructions follow a header that starts with a map, and nothing else in their pages does. */
bool v8_find_code(struct v8_heap *heap, u64 pc, struct v8_code *out)
{
	int type = heap->build->type.stream >= 0 ? heap->build->type.stream : heap->build->type.code;
	u64 words[PAGE / sizeof(u64)], page = pc & ~(PAGE - 1ULL);
	int tries = 0;

	for (; pc - page < CODE_SIZE_LIMIT; page -= PAGE) {
		if (memory_read(heap->memory, page, words, PAGE))
			return false;
		for (size_t at = PAGE; at;) {
			u64 word;

			at -= HEADER_ALIGNMENT;
			word = words[at / sizeof(u64)];
			if (page + at >= pc || !V8_IS_OBJECT(word) || word >> 47 || word < PAGE)
				continue;
			if (v8_is(heap, page + at + V8_TAG, type))
				return read_code(heap, page + at + V8_TAG, out) &&
				       pc - out->start < out->size;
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

	return v8_bytecode_position(heap, code->data,
				    v8_baseline_offset(build, table.cursor, bytecode.cursor,
						       pc - code->start));
}

/*
 * The offset whose source position holds for the frame, or -1. Code ends in a row of exits to the
 * deoptimiser, which have no positions; but when a caller is deoptimised its return address is
 * pointed at one of them, and that exit's record keeps the true one.
 */
static s64 running_offset(struct v8_heap *heap, const struct v8_code *code,
			  const struct frame *frame)
{
	s64 base = heap->build->index.deopt_inlinings, offset = (s64)(frame->address - code->start);
	s64 exits = V8_SMI(v8_element(heap, code->data, base + DEOPT_EXITS_START));

	if (exits <= 0 || offset < exits)
		return offset - !(frame->flags & FRAME_EXACT);
	base += DEOPT_FIRST_EXIT + (offset - exits) / DEOPT_EXIT_SIZE * DEOPT_EXIT_ELEMENTS;
	offset = V8_SMI(v8_element(heap, code->data, base + DEOPT_EXIT_PC));
	return offset > 0 && offset <= exits ? offset - 1 : -1;
}

static u64 unwrap(struct v8_heap *heap, u64 shared)
{
	if (v8_is(heap, shared, heap->build->type.shared_wrapper))
		return v8_field(heap, shared, WRAPPER_SHARED);
	return shared;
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
	s64 offset = running_offset(heap, code, frame);
	u64 position = offset < 0 ? 0 : v8_position_at(build, table.cursor, offset);

	for (size_t count = 0; count < V8_INLINE_LIMIT && !table.cursor.failed;) {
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
