/*
 * Something for top to look at: two threads whose functions have known shares and awkward names.
 * It ends when its input does.
 */
#include <pthread.h>
#include <stdio.h>

/*
 * A chain of multiplications is equally fast wherever its loop lies, which a counter in memory is
 * not. A unit spans several samples, so that the shares cannot fall into step with the timer.
 */
#define UNIT 3000000
#define SPIN(units)                                                                                \
	for (unsigned long turn = 0, product = 3; turn < (units)*UNIT; turn++) {                   \
		product *= product;                                                                \
		__asm__ volatile("" : "+r"(product));                                              \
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
