/*
 * Threads that sleep in functions with a frame pointer, each of another shape. Their callee does
 * not save that register, so it is not on the stack.
 */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../native/spin.h"

static volatile int chosen = 3, size = 300;

FRAME static void use(void *bytes)
{
	__asm__ volatile("" : : "r"(bytes) : "memory");
}

FRAME static void plain(void)
{
	char bytes[200];

	use(bytes);
	pause();
}

FRAME static void with_pushed_arguments(void)
{
	syscall(SYS_ppoll, NULL, 0, NULL, NULL, 5, 6, 7, 8, 9);
	use(NULL);
}

/* On arm64, syscall() keeps its return address in a register. */
FRAME static void above_a_leaf(void)
{
	with_pushed_arguments();
	use(NULL);
}

FRAME static void in_a_switch(void)
{
	char bytes[100];

	for (;;) {
		switch (chosen) {
		case 0:
			use(bytes);
			break;
		case 1:
			syscall(SYS_getpid, 1, 2, 3, 4, 5, 6, 7, 8);
			break;
		case 2:
			puts(bytes);
			break;
		case 3:
			pause();
			break;
		case 4:
			getchar();
			break;
		case 5:
			return;
		}
	}
}

FRAME static void realigned(void)
{
	char bytes[64] __attribute__((aligned(64)));

	use(bytes);
	pause();
}

/* Its array covers the frames of its earlier calls, which a search of the stack would take. */
FRAME static void with_an_array(int depth, int sleeps)
{
	char bytes[sleeps ? size * 10 : 1];

	use(bytes);
	if (depth)
		with_an_array(depth - 1, 0);
	if (sleeps)
		pause();
}

FRAME static void over_old_frames(void)
{
	with_an_array(10, 0);
	with_an_array(0, 1);
}

static const struct shape {
	const char *name;
	void (*run)(void);
} shapes[] = {
	{ "plain", plain },	      { "arguments", with_pushed_arguments },
	{ "switch", in_a_switch },    { "realigned", realigned },
	{ "array", over_old_frames }, { "leaf", above_a_leaf },
};

FRAME static void *run_shape(void *arg)
{
	const struct shape *shape = arg;

	pthread_setname_np(pthread_self(), shape->name);
	shape->run();
	return NULL;
}

int main(void)
{
	pthread_t thread;

	for (size_t i = 0; i < sizeof(shapes) / sizeof(shapes[0]); i++)
		pthread_create(&thread, NULL, run_shape, (void *)&shapes[i]);
	puts("ready");
	fflush(stdout);
	plain();
	(void)spin;
}
