/*
 * relay MS LIBRARY: the main thread exits. From then on, each thread spins in the library for MS
 * milliseconds, starts the next thread and exits. A line on stdin names a library to change to.
 */
#include <dlfcn.h>
#include <err.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

static long milliseconds;
static void (*entry)(long);
static pthread_t previous;

static void load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	if (!library)
		errx(1, "%s", dlerror());
	entry = dlsym(library, "plugin_entry");
}

static void *run_leg(void *unused);

static _Noreturn void hand_over(void)
{
	pthread_t next;

	previous = pthread_self();
	pthread_create(&next, NULL, run_leg, NULL);
	pthread_exit(NULL);
}

FRAME static void *run_leg(void *unused)
{
	static int legs;
	char path[4096];

	(void)unused;
	pthread_join(previous, NULL);
	if (!legs++)
		dprintf(1, "ready\n");
	if (poll(&(struct pollfd){ .events = POLLIN }, 1, 0) > 0 && scanf("%4095s", path) == 1) {
		load(path);
		dprintf(1, "changed\n");
	}
	entry(milliseconds);
	hand_over();
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: relay MS LIBRARY");
	milliseconds = atol(argv[1]);
	load(argv[2]);
	hand_over();
}
