/* The input is a frame and the whole memory of an OpenJ9, and it stands in for the DDR blob too. */
#include <xxhash.h>

#include "base/cursor.h"
#include "runtime/openj9/names.h"
#include "runtime/openj9/threads.h"

/* A ring of threads can be long, which is slow and finds nothing new. */
#define READS_PER_RUN 4000

static struct cursor input;
static size_t reads;

/* Addresses wrap around, so that every pointer leads somewhere. */
static int read_input(void *arg UNUSED, u64 address, void *out, size_t size)
{
	if (++reads > READS_PER_RUN || size > input.size - address % input.size)
		return -1;
	memcpy(out, input.data + address % input.size, size);
	return 0;
}

static bool answer(const char *name, u64 *out)
{
	*out = input.data[XXH3_64bits(name, strlen(name)) % MIN(input.size, 251)];
	return true;
}

/* These take the place of ddr.c, which has a target of its own. */
int ddr_parse(struct ddr *ddr UNUSED, const void *data UNUSED, size_t size UNUSED)
{
	return 0;
}

void ddr_deinit(struct ddr *ddr UNUSED)
{
}

bool ddr_size(const struct ddr *ddr UNUSED, const char *type, u64 *out)
{
	return answer(type, out);
}

bool ddr_offset(const struct ddr *ddr UNUSED, const char *type UNUSED, const char *field, u64 *out)
{
	return answer(field, out);
}

bool ddr_constant(const struct ddr *ddr UNUSED, const char *name, u64 *out)
{
	return answer(name, out);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct memory memory = { .fd = -1, .source = read_input };
	struct reader reader = { .memory = &memory };
	struct j9 vm = { .reader = &reader, .tables.vm = 8 };
	CLEANUP(symbol_list_deinit) struct symbol_list names = { 0 };
	struct cursor c = input = cursor_over(data, size);
	struct frame frame = { .address = cursor_u16(&c) };

	frame.data = cursor_u16(&c);
	if (c.failed)
		return 0;
	reads = 0;
	vm.tables.at = (struct openj9_offsets){ .method_pool = 8,
						.rom_size_low = 8,
						.rom_modifiers = 12,
						.rom_class_name = 4,
						.body_start = 8,
						.body_end = 16 };

	/* A frame is named only if its identity is right. */
	frame.identity = openj9_mix(0, reader_u64(&reader, frame.address));
	j9_name_interpreted(&vm, &frame, &names);
	frame.identity = openj9_body_identity(0, reader_u64(&reader, frame.data),
					      reader_u64(&reader, frame.data + 8),
					      reader_u64(&reader, frame.data + 16));
	j9_name_compiled(&vm, &frame, &names);
	j9_read_late_fields(&vm);
	j9_find_thread_slots(&vm);
	free(j9_thread_name(&vm, 1));
	return 0;
}
