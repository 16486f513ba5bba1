/*
 * Allocates, throws and starts processes on demand, so that a test knows the exact counts. It takes
 * commands from its arguments, or else from lines of input, and prints "done N" after the Nth line.
 *
 *   churn N     allocates and frees N blocks
 *   hold N      allocates N blocks and keeps them
 *   release N   frees the last N of those
 *   load PATH   loads thrower.so
 *   throw N     has that throw N exceptions
 *   fork N      starts N children in turn, each of which churns one block
 *   run N       the same, but each first executes this program again
 *   exec PATH   becomes that program
 *   descend N   goes on in a child, N times over, and prints "pid PID"; the parents wait
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noipa))
#define BLOCK_SIZE 1000
#define HELD_LIMIT (1 << 20)

static void *volatile held[HELD_LIMIT];
static long held_count;
static void (*throw_once)(void);

FRAME static void churn(long count)
{
	while (count--) {
		void *volatile block = malloc(BLOCK_SIZE);

		free(block);
	}
}

FRAME static void hold(long count)
{
	while (count-- && held_count < HELD_LIMIT)
		held[held_count++] = malloc(BLOCK_SIZE);
}

static void release(long count)
{
	while (count-- && held_count)
		free(held[--held_count]);
}

static void load(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);

	if (!library) {
		fprintf(stderr, "%s\n", dlerror());
		exit(1);
	}
	throw_once = dlsym(library, "throw_once");
}

FRAME static void throw_some(long count)
{
	while (count--)
		throw_once();
}

static void start_children(long count, int executes)
{
	while (count--) {
		if (fork()) {
			wait(NULL);
			continue;
		}
		if (executes)
			execl("/proc/self/exe", "errands", "churn", "1", NULL);
		churn(1);
		_exit(0);
	}
}

static void descend(long count)
{
	while (count--) {
		if (fork()) {
			wait(NULL);
			_exit(0);
		}
	}
	printf("pid %d\n", getpid());
}

static void obey(const char *verb, const char *word)
{
	long count = atol(word);

	if (!strcmp(verb, "churn"))
		churn(count);
	else if (!strcmp(verb, "hold"))
		hold(count);
	else if (!strcmp(verb, "release"))
		release(count);
	else if (!strcmp(verb, "load"))
		load(word);
	else if (!strcmp(verb, "throw"))
		throw_some(count);
	else if (!strcmp(verb, "fork") || !strcmp(verb, "run"))
		start_children(count, *verb == 'r');
	else if (!strcmp(verb, "exec"))
		exit(execl(word, word, NULL));
	else if (!strcmp(verb, "descend"))
		descend(count);
	else
		exit(2);
}

int main(int argc, char **argv)
{
	char verb[16], word[4096];

	for (int i = 1; i + 1 < argc; i += 2)
		obey(argv[i], argv[i + 1]);
	if (argc > 1)
		return 0;
	printf("ready %d\n", getpid());
	fflush(stdout);
	for (int line = 1; scanf("%15s %4095s", verb, word) == 2; line++) {
		obey(verb, word);
		printf("done %d\n", line);
		fflush(stdout);
	}
	return 0;
}
