/* cmocka, with the headers that it needs, and random numbers that every run repeats. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "types.h"

#define TEST(name) static void name(void **state UNUSED)

static inline u64 random_below(u64 *seed, u64 limit)
{
	*seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (*seed >> 24) % limit;
}
