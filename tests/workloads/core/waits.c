/*
 * waits MODE COUNT: does something other than compute.
 *
 *   naps N     sleeps for 100 ms and spins for 50, N times, and prints the nanoseconds of each
 *   faults N   touches N new pages
 *   calls N    calls getppid N times
 *   blocked 0  has a thread in epoll_wait, one in read and one that spins, until a line comes
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../native/spin.h"

static long nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Time on a CPU or in line for one. Unlike the clock, it omits what a hypervisor steals. */
static long runnable_nanoseconds(void)
{
	FILE *file = fopen("/proc/thread-self/schedstat", "re");
	long queued;

	if (!file || fscanf(file, "%*d %ld", &queued) != 1)
		err(1, "cannot read schedstat");
	fclose(file);
	return THREAD_MICROSECONDS() * 1000 + queued;
}

FRAME static void nap(void)
{
	usleep(100000);
}

FRAME static void naps(int count)
{
	long slept = 0, spun = 0;

	while (count--) {
		long start = nanoseconds();

		nap();
		slept += nanoseconds() - start;
		start = runnable_nanoseconds();
		spin(50);
		spun += runnable_nanoseconds() - start;
	}
	printf("slept %ld spun %ld\n", slept, spun);
}

FRAME static void touch(char *page)
{
	*page = 1;
}

FRAME static void faults(int count)
{
	long page = getpagesize();
	char *memory = mmap(NULL, count * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, count * page, MADV_NOHUGEPAGE);
	while (count--)
		touch(memory + count * page);
}

FRAME static void calls(int count)
{
	while (count--)
		getppid();
}

FRAME static void *in_epoll(void *unused)
{
	struct epoll_event event;

	pthread_setname_np(pthread_self(), "poller");
	epoll_wait(epoll_create1(0), &event, 1, -1);
	err(1, "epoll_wait was interrupted");
	return unused;
}

FRAME static void *in_spin(void *unused)
{
	pthread_setname_np(pthread_self(), "busy\033[2J");
	spin(3600 * 1000);
	return unused;
}

FRAME static void blocked(void)
{
	pthread_t thread;
	char byte;

	pthread_create(&thread, NULL, in_epoll, NULL);
	pthread_create(&thread, NULL, in_spin, NULL);
	puts("ready");
	fflush(stdout);
	if (read(STDIN_FILENO, &byte, 1) != 1)
		err(1, "read was interrupted");
}

int main(int argc, char **argv)
{
	int count = argc == 3 ? atoi(argv[2]) : 0;

	if (argc != 3)
		errx(2, "usage: waits MODE COUNT");
	if (!strcmp(argv[1], "naps"))
		naps(count);
	else if (!strcmp(argv[1], "faults"))
		faults(count);
	else if (!strcmp(argv[1], "calls"))
		calls(count);
	else
		blocked();
	return 0;
}
