/* What the fuzz targets for JIT code share. */
#pragma once

#include <stdint.h>
#include <sys/mman.h>

#include "os/files.h"
#include "runtime/jit/code_map.h"

/* All code that was read must have sane bounds and get a name. Frees the map. */
static inline void check_codes(struct code_map *codes)
{
	AUTO_FREE const struct code **list = code_map_list(codes);
	struct symbol_list names = { 0 };

	for (size_t i = 0; list[i]; i++) {
		symbol_list_clear(&names);
		code_symbolize(list[i], list[i]->start + list[i]->size / 2, &names);
		if (!code_bounds_valid(list[i]->start, list[i]->size) || !names.symbols.count ||
		    !code_map_find(codes, list[i]->start + list[i]->size - 1, 0))
			abort();
	}
	symbol_list_deinit(&names);
	code_map_deinit(codes);
	if (codes->memory)
		abort();
}

/* The target for a perf_map or a jitdump, whose file is written and polled in two parts. */
#define FUZZ_GROWING_FILE(format)                                                                  \
	int LLVMFuzzerTestOneInput(const u8 *data, size_t size)                                    \
	{                                                                                          \
		int fd = memfd_create("input", 0);                                                 \
		struct code_map codes = { 0 };                                                     \
		struct format reader;                                                              \
                                                                                                   \
		format##_init(&reader, &codes, fd, 0);                                             \
		file_write_all(fd, data, size / 2);                                                \
		format##_poll(&reader);                                                            \
		file_write_all(fd, data + size / 2, size - size / 2);                              \
		format##_poll(&reader);                                                            \
		format##_finish(&reader);                                                          \
		check_codes(&codes);                                                               \
		format##_deinit(&reader);                                                          \
		return 0;                                                                          \
	}
