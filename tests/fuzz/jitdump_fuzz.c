/* The file is written and polled in two parts. */
#include "jit_fuzz.h"

#include "runtime/jit/jitdump.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	int fd = memfd_create("input", 0);
	struct code_map codes = { 0 };
	struct jitdump reader;

	jitdump_init(&reader, &codes, fd, 0);
	file_write_all(fd, data, size / 2);
	jitdump_poll(&reader);
	file_write_all(fd, data + size / 2, size - size / 2);
	jitdump_poll(&reader);
	jitdump_finish(&reader);
	check_codes(&codes);
	jitdump_deinit(&reader);
	return 0;
}
