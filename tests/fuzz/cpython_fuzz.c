/* The input is an interpreter's table of offsets, its whole memory, and a line table. */
#include "runtime/cpython/layout.h"
#include "runtime/cpython/lines.h"
#include "runtime/cpython/qualify.h"

/* Addresses wrap around, so that most pointers lead somewhere. */
static int read_input(void *arg, u64 address, void *out, size_t size)
{
	struct cursor input = *(struct cursor *)arg;
	const void *bytes;

	cursor_seek(&input, address % input.size);
	bytes = cursor_bytes(&input, size);
	if (bytes)
		memcpy(out, bytes, size);
	return bytes ? 0 : -1;
}

static void read_heap(const struct cpython_heap *heap, const struct frame *frame)
{
	AUTO(cpython_code) struct cpython_code *code = cpython_code_create(heap, frame->address);
	struct cpython_qualifier qualifier = { 0 };
	const char *misfit;

	READER_CACHE_PAGES(heap->reader);
	cpython_check_layout(heap, &misfit);
	cpython_code_unchanged(heap, frame);
	free(cpython_read_string(heap, frame->data));
	if (code && heap->layout->at.frame_globals)
		cpython_qualify(&qualifier, heap, frame, code);
	cpython_qualifier_deinit(&qualifier);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	struct memory memory = { .fd = -1, .source = read_input, .arg = &input };
	struct reader reader = { .memory = &memory };
	u8 minor = 8 + cursor_u8(&input) % 9, table[CPYTHON_TABLE_SIZE] = { 0 };
	struct frame frame = { .address = cursor_u16(&input) };
	struct cpython_build build;
	AUTO_FREE char *why = NULL;

	frame.data = cursor_u32(&input);
	if (input.failed)
		return 0;
	cpython_line_at(minor, input, 1, frame.address);
	memcpy(table, data + input.at, MIN(cursor_left(&input), sizeof(table)));
	if (cpython_resolve_build(3 << 24 | minor << 16, table, &build, &why) == 0)
		read_heap(&(struct cpython_heap){ &reader, &build.layout, { 1, 2, 3 } }, &frame);
	return 0;
}
