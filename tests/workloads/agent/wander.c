/* Spins for ever at the end of random paths of calls, so that every sample has a new stack. */
#include <stdio.h>
#include <stdlib.h>

#define DEPTH 100

static volatile unsigned long sink;

static void descend(int depth);

static __attribute__((noinline)) void left(int depth)
{
	descend(depth);
	sink += 1;
}

static __attribute__((noinline)) void right(int depth)
{
	descend(depth);
	sink += 2;
}

static __attribute__((noinline)) void descend(int depth)
{
	if (depth == DEPTH) {
		for (int i = 0; i < 20000; i++)
			sink++;
	} else if (lrand48() & 1) {
		left(depth + 1);
	} else {
		right(depth + 1);
	}
	sink++;
}

int main(void)
{
	puts("ready");
	fflush(stdout);
	for (;;)
		descend(0);
}
