/* The file is written and polled in two parts. */
#include "jit_fuzz.h"

#include "runtime/jit/perf_map.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	int fd = memfd_create("input", 0);
	struct code_map codes = { 0 };
	struct perf_map reader;

	perf_map_init(&reader, &codes, fd, 0);
	file_write_all(fd, data, size / 2);
	perf_map_poll(&reader);
	file_write_all(fd, data + size / 2, size - size / 2);
	perf_map_poll(&reader);
	perf_map_finish(&reader);
	check_codes(&codes);
	perf_map_deinit(&reader);
	return 0;
}
