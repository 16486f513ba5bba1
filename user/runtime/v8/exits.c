#include "runtime/v8/exits.h"

#include "runtime/v8/machine.h"

/* In DeoptimizationData, these count from the inlining positions (deoptimization-data.h). */
#define EXITS_START 1
#define FIRST_RECORD 4

#define EXITS_LIMIT 65536

/* Small integers. `pc` is a call's return address in TurboFan's code, and the exit in Maglev's. */
struct record {
	u64 bytecode_offset, translation, pc;
};

#define RECORD_ELEMENTS ((s64)(sizeof(struct record) / sizeof(u64)))

struct call {
	s64 returns_to, exit;
};

typedef VEC(struct call) call_list;

/* Maglev's safepoints follow its instructions (src/codegen/maglev-safepoint-table.h, from V8 13).
 */
static void read_calls(const struct v8_heap *heap, const struct v8_code *code, call_list *out)
{
	struct {
		u32 stack_slots, count, sizes, tagged_slots;
	} header;
	u64 table = code->start + code->size;

	if (heap->build->major < 13 || reader_read(heap->reader, table, &header, sizeof(header)) ||
	    !(header.sizes & 1) || header.count > EXITS_LIMIT)
		return;

	size_t registers = header.sizes >> 1 & 7, pc = header.sizes >> 4 & 7;
	size_t exit = header.sizes >> 7 & 7, rest = pc + 1 + registers;
	size_t size = header.count * (pc + exit + rest);
	AUTO_FREE u8 *bytes = xcalloc(size + 1, 1);
	struct cursor entries = cursor_over(bytes, size);

	if (reader_read(heap->reader, table + sizeof(header), bytes, size))
		return;
	while (cursor_left(&entries)) {
		struct call *call = vec_extend(out, 1);

		call->returns_to = (s64)cursor_uint(&entries, pc);
		call->exit = (s64)cursor_uint(&entries, exit) - 1;
		cursor_bytes(&entries, rest);
	}
}

static s64 exits_start(const struct v8_heap *heap, const struct v8_code *code)
{
	return V8_SMI(
		v8_element(heap, code->data, heap->build->index.deopt_inlinings + EXITS_START));
}

s64 v8_running_offset(struct v8_heap *heap, const struct v8_code *code, const struct frame *frame)
{
	s64 offset = (s64)(frame->address - code->start), start = exits_start(heap, code), exit;
	s64 first = heap->build->index.deopt_inlinings + FIRST_RECORD;
	AUTO_VEC call_list calls = { 0 };

	if (start <= 0 || offset < start)
		return offset - !(frame->flags & FRAME_EXACT);
	exit = v8_exit_number(offset - start);
	offset = V8_SMI(v8_element(heap, code->data, first + (exit + 1) * RECORD_ELEMENTS - 1));
	if (offset < start)
		return MAX(offset, 0) - 1;
	read_calls(heap, code, &calls);
	vec_for_each(call, &calls) {
		if (call->exit == exit)
			return call->returns_to - 1;
	}
	return -1;
}

static void consider(struct v8_neighbours *found, s64 at, const struct record *record)
{
	struct v8_point point = { at, V8_SMI(record->translation) };

	if (at <= found->offset && at > found->before.at)
		found->before = point;
	if (at >= found->offset && at < found->after.at)
		found->after = point;
}

struct v8_neighbours v8_find_neighbours(struct v8_heap *heap, const struct v8_code *code,
					s64 offset)
{
	const struct v8_build *build = heap->build;
	struct v8_neighbours found = { offset, { -1, -1 }, { V8_CODE_SIZE_LIMIT, -1 } };
	s64 first = build->index.deopt_inlinings + FIRST_RECORD, start = exits_start(heap, code);
	s64 length = V8_SMI(v8_field(heap, code->data, build->at.array_length));
	s64 count = (length - first) / RECORD_ELEMENTS;

	if (count <= 0 || count > EXITS_LIMIT || start <= 0 || start > V8_CODE_SIZE_LIMIT)
		return found;

	AUTO_FREE struct record *records = xcalloc(count, sizeof(*records));
	AUTO_FREE u8 *bytes = xcalloc(start, 1);
	AUTO_VEC call_list calls = { 0 };

	if (reader_read(heap->reader, code->data - V8_TAG + build->at.array_data + first * 8,
			records, count * sizeof(*records)) ||
	    reader_read(heap->reader, code->start, bytes, start))
		return found;
	read_calls(heap, code, &calls);
	vec_for_each(call, &calls) {
		if (call->exit >= 0 && call->exit < count)
			consider(&found, call->returns_to - 1, &records[call->exit]);
	}
	for (s64 at = 0; at < start; at++) {
		s64 exit = v8_exit_of_branch(bytes, start, at);

		if (exit >= 0 && exit < count)
			consider(&found, at, &records[exit]);
	}
	return found;
}
