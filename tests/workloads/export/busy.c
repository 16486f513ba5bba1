/*
 * Something for top to look at: two threads whose functions have known shares and awkward names.
 * It ends when its input does.
 */
#include <pthread.h>
#include <stdio.h>

#define UNIT 100000
#define SPIN(units)                                                                                \
	for (volatile long turn = 0; turn < (units)*UNIT; turn++) {                                \
	}

__attribute__((noinline)) void hot(void)
{
	SPIN(3)
}

/* The test renames this in the symbol table. */
__attribute__((noinline)) void to_be_renamed(void)
{
	SPIN(1)
}

__attribute__((noinline)) void left(void)
{
	hot();
}

__attribute__((noinline)) void right(void)
{
	hot();
	to_be_renamed();
}

__attribute__((noinline)) void chore(void)
{
	SPIN(1)
}

static void *work(void *name)
{
	pthread_setname_np(pthread_self(), name);
	for (;;) {
		left();
		right();
	}
	return NULL;
}

static void *assist(void *name)
{
	pthread_setname_np(pthread_self(), name);
	for (;;)
		chore();
	return NULL;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, work, "worker");
	pthread_create(&thread, NULL, assist, "\033[2J助手");
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
	return 0;
}
