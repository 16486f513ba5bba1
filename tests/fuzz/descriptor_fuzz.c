/* Each half of the input is in turn the target's memory, with the descriptor at address 0. */
#include <errno.h>

#include "base/cursor.h"
#include "base/util.h"
#include "runtime/jit/descriptor.h"

static int read_input(void *arg, u64 address, void *out, size_t size)
{
	struct cursor c = *(struct cursor *)arg;
	const void *bytes;

	cursor_seek(&c, address);
	bytes = cursor_bytes(&c, size);
	if (!bytes)
		return -EFAULT;
	memcpy(out, bytes, size);
	return 0;
}

/* The sanitizers see a file that is removed twice or never. */
static void *on_add(void *arg UNUSED, const struct listed_file *file)
{
	return xdup(file->copy, file->size);
}

static void on_remove(void *arg UNUSED, void *handle, u64 time UNUSED)
{
	free(handle);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const struct descriptor_watcher watcher = { true, on_add, on_remove, NULL };
	struct cursor half;
	struct memory memory = { .source = read_input, .arg = &half };
	struct descriptor descriptor;

	descriptor_init(&descriptor, &memory, 0, &watcher, NULL);
	for (size_t i = 0; i < 2; i++) {
		half = cursor_over(data + i * (size / 2), size / 2);
		descriptor.walk_cost = 0;
		descriptor_poll(&descriptor, &(struct turn){ 0 });
	}
	descriptor_deinit(&descriptor);
	return 0;
}
