/*
 * hostile MODE MILLISECONDS [ARGUMENT]: makes life hard for whoever unwinds it, and then spins.
 *
 *   cycle            runs generated code whose frame pointer points at itself
 *   garbage          runs generated code with a random stack and frame pointer
 *   mappings N       maps N separate pieces of code first
 *   threads N        starts N sleeping threads first
 *   shrink LIBRARY   maps a library as code, and cuts and regrows it all the while
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../native/spin.h"
#include "machine.h"

#define PAGE ((long)getpagesize())

static long milliseconds;

FRAME static void false_frames(int cyclic)
{
	char *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	void *words[512];

	memcpy(code, loop_code, sizeof(loop_code));
	__builtin___clear_cache(code, code + sizeof(loop_code));
	for (int i = 0; i < 512; i += 2) {
		words[i] = &words[cyclic ? 0 : random() % 256 * 2];
		words[i + 1] = code + (cyclic ? LOOP_CODE_MIDDLE : random() % PAGE);
	}
	REPEAT_FOR(milliseconds, 1,
		   ((void (*)(void *))code)(&words[cyclic ? 0 : random() % 256 * 2]));
}

static void map_pieces(long count)
{
	char *space = mmap(NULL, 2 * count * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	while (count--) {
		if (mprotect(space + 2 * count * PAGE, PAGE, PROT_READ | PROT_EXEC))
			err(1, "mprotect");
	}
}

static void *doze(void *unused)
{
	pause();
	return unused;
}

static void start_threads(long count)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN > 65536 ? PTHREAD_STACK_MIN : 65536);
	while (count--) {
		if (pthread_create(&thread, &small, doze, NULL))
			errx(1, "cannot start a thread");
	}
}

static void *keep_shrinking(void *path)
{
	int fd = open(path, O_RDWR);
	long size = lseek(fd, 0, SEEK_END);
	char *whole = malloc(size);

	if (pread(fd, whole, size, 0) != size)
		err(1, "%s", (char *)path);
	for (;;) {
		void *code = mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, PAGE);

		usleep(random() % 300);
		if (ftruncate(fd, random() % size) || usleep(300) ||
		    pwrite(fd, whole, size, 0) != size)
			err(1, "%s", (char *)path);
		if (random() % 2)
			munmap(code, PAGE);
	}
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc < 3)
		errx(2, "usage: hostile MODE MILLISECONDS [ARGUMENT]");
	milliseconds = atol(argv[2]);
	if (!strcmp(argv[1], "mappings"))
		map_pieces(atol(argv[3]));
	else if (!strcmp(argv[1], "threads"))
		start_threads(atol(argv[3]));
	else if (!strcmp(argv[1], "shrink"))
		pthread_create(&thread, NULL, keep_shrinking, argv[3]);
	puts("ready");
	fflush(stdout);
	if (argc > 3)
		spin(milliseconds);
	else
		false_frames(!strcmp(argv[1], "cycle"));
	return 0;
}
