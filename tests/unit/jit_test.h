/* What the tests of JIT code share. */
#pragma once

#include <sys/mman.h>

#include "base/clock.h"
#include "runtime/jit/code_map.h"
#include "unit.h"

#define NOW UINT64_MAX
/* With this, each call takes its one smallest step. */
#define SPENT_TURN ((struct turn){ .cpu_end = 1 })

static inline const char *name_at(const struct code_map *codes, u64 address, u64 time)
{
	const struct code *code = code_map_find(codes, address, time);

	return code ? code->name : "";
}

/* A number below `limit`, from a sequence that is the same in every run. */
static inline u64 pick(u64 limit)
{
	static unsigned short seed[3] = { 1, 2, 3 };

	return (u64)nrand48(seed) % limit;
}

/* An unbuffered file in memory. */
static inline FILE *scratch_file(void)
{
	FILE *file = fdopen(memfd_create("test", 0), "w");

	assert_non_null(file);
	setvbuf(file, NULL, _IONBF, 0);
	return file;
}
