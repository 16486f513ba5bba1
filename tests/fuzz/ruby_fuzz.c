/* The input is a release, a frame, and the whole memory of a Ruby process. */
#include "base/cursor.h"
#include "runtime/ruby/check.h"
#include "runtime/ruby/code.h"

/* Addresses wrap around, so that every pointer leads somewhere. */
static int read_input(void *arg, u64 address, void *out, size_t size)
{
	const struct cursor *input = arg;

	if (size > input->size - address % input->size)
		return -1;
	memcpy(out, input->data + address % input->size, size);
	return 0;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	struct memory memory = { .fd = -1, .source = read_input, .arg = &input };
	struct reader reader = { .memory = &memory };
	struct ruby_heap heap = { &reader, &ruby_releases[cursor_u8(&input) % ruby_release_count],
				  .vm = 8, .symbols = 16 };
	u64 iseq = cursor_u8(&input) * 8ULL, entry = cursor_u8(&input) * 8ULL;
	AUTO(ruby_code) struct ruby_code *code = NULL;

	if (input.failed)
		return 0;
	code = ruby_code_create(&heap, iseq, entry);
	if (code)
		ruby_code_line(code, cursor_u16(&input));
	free(ruby_read_qualifier(&heap, entry));
	ruby_check_builtin(&heap, &(struct ruby_builtin){ "K#", .variable = 24 });
	return 0;
}
