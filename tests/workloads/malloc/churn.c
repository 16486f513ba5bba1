/*
 * Allocates and frees in a fixed pattern, with which a fixed distance between samples would fall in
 * step. In each round site_small asks for 768 bytes in 12 calls, and site_large for 256 in one.
 * It prints the CPU time of one call and its free, in nanoseconds.
 *
 * Usage: churn ROUNDS
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SMALL_CALLS 12

__attribute__((noipa)) void site_small(void)
{
	free(malloc(64));
}

__attribute__((noipa)) void site_large(void)
{
	free(malloc(256));
}

static double cpu_nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? atol(argv[1]) : 1;
	double start = cpu_nanoseconds();

	for (long round = 0; round < rounds; round++) {
		for (int call = 0; call < SMALL_CALLS; call++)
			site_small();
		site_large();
	}
	printf("%.0f\n", (cpu_nanoseconds() - start) / (double)(rounds * (SMALL_CALLS + 1)));
	return 0;
}
