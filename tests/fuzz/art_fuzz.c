/* The input is the whole memory of an ART, which begins with a return address and a CodeInfo. */
#include "base/cursor.h"
#include "base/util.h"
#include "runtime/art/code_info.h"
#include "runtime/art/methods.h"

/* A table can have many rows, which is slow and finds nothing new. */
#define READS_PER_RUN 4000

static struct cursor input;
static size_t reads;

/* Addresses wrap around, so that every pointer leads somewhere. */
static int read_input(void *arg UNUSED, u64 address, void *out, size_t size)
{
	if (++reads > READS_PER_RUN)
		return -1;
	for (size_t i = 0; i < size; i++)
		((u8 *)out)[i] = input.data[(address + i) % input.size];
	return 0;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct memory memory = { .fd = -1, .source = read_input };
	struct reader reader = { .memory = &memory };
	struct jit_methods methods = { 0 };
	struct code_place place;
	struct method_id id;

	if (size < 2)
		return 0;
	input = cursor_over(data, size);
	reads = 0;
	if (code_info_read(&reader, 1, data[0], &place) && place.scope_count > CODE_INLINING_LIMIT)
		abort();
	method_identify(&reader, jit_methods_find(&methods, &reader, data[0], 1 << 20, data[1]),
			&id);
	return 0;
}
