/* The leaf of the native workloads: burns CPU time and calls nothing, so its stack is known. */
#pragma once

#include <time.h>

#include "assembly.h"

/* A function that keeps its name and its own frame. Tail calls are off in the build. */
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

/* Not through libc or the vDSO, and not a function: either would add frames to some samples. */
#define THREAD_MICROSECONDS()                                                                      \
	({                                                                                         \
		struct timespec now;                                                               \
		INLINE_CLOCK_GETTIME(CLOCK_THREAD_CPUTIME_ID, now);                                \
		now.tv_sec * 1000000 + now.tv_nsec / 1000;                                         \
	})

/* Repeats `work` until this thread has used `milliseconds` of CPU time. */
#define REPEAT_FOR(milliseconds, batch, work)                                                      \
	for (long end = THREAD_MICROSECONDS() + (milliseconds)*1000; THREAD_MICROSECONDS() < end;) \
		for (volatile int round = 0; round < (batch); round++)                             \
	work

FRAME __attribute__((unused)) static void spin(long milliseconds)
{
	REPEAT_FOR(milliseconds, 100000, );
}
