/* distinct DEPTH: prints "ready" and spins for ever under DEPTH frames of different functions. */
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

typedef void level_fn(int index);

static level_fn *const levels[1024];
static int last;

/* Frames take 32 to 128 bytes, as those of ordinary code do. */
#define DEFINE(id)                                                                                 \
	FRAME static void level_##id(int index)                                                    \
	{                                                                                          \
		char local[16 + 32 * (0##id % 4)];                                                 \
		__asm__ volatile("" : : "r"(local) : "memory");                                    \
		if (index < last)                                                                  \
			levels[index + 1](index + 1);                                              \
		else                                                                               \
			spin(1L << 40);                                                            \
	}
#define LIST(id) level_##id,

#define TIMES_4(each, id) each(id##0) each(id##1) each(id##2) each(id##3)
#define TIMES_16(each, id)                                                                         \
	TIMES_4(each, id##0) TIMES_4(each, id##1) TIMES_4(each, id##2) TIMES_4(each, id##3)
#define TIMES_64(each, id)                                                                         \
	TIMES_16(each, id##0) TIMES_16(each, id##1) TIMES_16(each, id##2) TIMES_16(each, id##3)
#define TIMES_256(each, id)                                                                        \
	TIMES_64(each, id##0) TIMES_64(each, id##1) TIMES_64(each, id##2) TIMES_64(each, id##3)
#define TIMES_1024(each) TIMES_256(each, 0) TIMES_256(each, 1) TIMES_256(each, 2) TIMES_256(each, 3)

TIMES_1024(DEFINE)

static level_fn *const levels[1024] = { TIMES_1024(LIST) };

int main(int argc, char **argv)
{
	/* main, spin and libc's first caller are frames too; a frame-pointer walk ends there. */
	last = (argc == 2 ? atoi(argv[1]) : 0) - 4;
	if (last < 0 || last >= 1024) {
		fputs("usage: distinct DEPTH (4 to 1027)\n", stderr);
		return 2;
	}
	puts("ready");
	fflush(stdout);
	levels[0](0);
	return 0;
}
