/*
 * crowd THREADS: waits that begin and end while a profiler's ring is full. It prints "ready" and
 * reads a line before each of four acts:
 *
 *   1. Starts the threads, named "early", one after another. Each goes to sleep.
 *   2. Fills the ring with short waits. Then the early threads wake and exit, and one named "late"
 *      goes to sleep.
 *   3. Does nothing.
 *   4. Wakes the late thread, and prints for how many nanoseconds each kind has slept.
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "../native/spin.h"

#define STACK_SIZE (64 << 10)
#define SHORT_WAITS 20000

struct kind {
	const char *name;
	int pipe[2];
	_Atomic long slept;
};

static struct kind early = { .name = "early" }, late = { .name = "late" };

/* The clock, less the time that this thread has run. */
static long time_off_cpu(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec - THREAD_MICROSECONDS() * 1000;
}

FRAME static void *sleep_once(void *arg)
{
	struct kind *kind = arg;
	long start;
	char byte;

	pthread_setname_np(pthread_self(), kind->name);
	start = time_off_cpu();
	if (read(kind->pipe[0], &byte, 1) < 0)
		err(1, "read");
	kind->slept += time_off_cpu() - start;
	return NULL;
}

static pthread_t start(struct kind *kind)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	if (pthread_create(&thread, &attributes, sleep_once, kind))
		errx(1, "cannot start a thread");
	usleep(100);
	return thread;
}

static void await_line(void)
{
	puts("ready");
	fflush(stdout);
	getchar();
}

int main(int argc, char **argv)
{
	int count = argc == 2 ? atoi(argv[1]) : 1;
	pthread_t *threads = calloc(count, sizeof(*threads)), late_thread;

	if (pipe(early.pipe) || pipe(late.pipe))
		err(1, "pipe");
	await_line();
	for (int i = 0; i < count; i++)
		threads[i] = start(&early);

	await_line();
	for (int i = 0; i < SHORT_WAITS; i++)
		usleep(1);
	close(early.pipe[1]);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	late_thread = start(&late);

	await_line();
	await_line();
	close(late.pipe[1]);
	pthread_join(late_thread, NULL);
	printf("early %ld late %ld\n", (long)early.slept, (long)late.slept);
	free(threads);
	return 0;
}
