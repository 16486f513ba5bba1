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

/* A record's `pc` is the exit's own in Maglev's code, whose safepoints tell the call. */
static void place_exits(struct v8_code *code, const struct record *records, size_t count,
			const call_list *calls)
{
	s32 *offsets = vec_extend(&code->exit_offsets, count);

	for (size_t i = 0; i < count; i++) {
		s64 pc = V8_SMI(records[i].pc);

		offsets[i] = pc < code->exits_start ? (s32)MAX(pc, 0) - 1 : -1;
	}
	vec_for_each(call, calls) {
		if ((u64)call->exit < count && V8_SMI(records[call->exit].pc) >= code->exits_start)
			offsets[call->exit] = (s32)(call->returns_to - 1);
	}
}

static void find_points(const struct v8_heap *heap, struct v8_code *code,
			const struct record *records, size_t count, const call_list *calls)
{
	s64 size = code->exits_start;
	AUTO_FREE u8 *bytes = reader_copy(heap->reader, code->start, size, V8_CODE_SIZE_LIMIT);

	if (!bytes)
		return;
	vec_for_each(call, calls) {
		if ((u64)call->exit < count)
			vec_push(&code->points,
				 { call->returns_to - 1, V8_SMI(records[call->exit].translation) });
	}
	for (s64 at = 0; at < size; at++) {
		s64 exit = v8_exit_of_branch(bytes, size, at);

		if ((u64)exit < count)
			vec_push(&code->points, { at, V8_SMI(records[exit].translation) });
	}
	vec_sort(&code->points, compare_leading_u64);
}

void v8_copy_exits(struct v8_heap *heap, struct v8_code *code)
{
	const struct v8_build *build = heap->build;
	s64 first = build->index.deopt_inlinings + FIRST_RECORD;
	s64 length = V8_SMI(v8_field(heap, code->data, build->at.array_length));
	s64 count = (length - first) / RECORD_ELEMENTS;
	AUTO_FREE struct record *records = NULL;
	AUTO_VEC call_list calls = { 0 };

	code->exits_start =
		V8_SMI(v8_element(heap, code->data, build->index.deopt_inlinings + EXITS_START));
	if (count > 0 && code->exits_start > 0)
		records = reader_copy(heap->reader,
				      code->data - V8_TAG + build->at.array_data + first * 8,
				      count * sizeof(*records), EXITS_LIMIT * sizeof(*records));
	if (!records)
		return;
	read_calls(heap, code, &calls);
	place_exits(code, records, count, &calls);
	if (code->translations.cursor.size)
		find_points(heap, code, records, count, &calls);
}

s64 v8_running_offset(const struct v8_code *code, const struct frame *frame)
{
	s64 offset = (s64)(frame->address - code->start), exit;

	if (code->exits_start <= 0 || offset < code->exits_start)
		return offset - !(frame->flags & FRAME_EXACT);
	exit = v8_exit_number(offset - code->exits_start);
	return (u64)exit < code->exit_offsets.count ? code->exit_offsets.items[exit] : -1;
}
