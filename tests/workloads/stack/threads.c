/*
 * threads MODE: threads that are hard to catch.
 *
 *   ticker    one sleeps for 100 us at a time, under 100 frames
 *   kernel    one spends its time in a system call
 *   vfork     one waits for a child that reads a line
 *   orphan    one sleeps and one spins, and the main thread exits
 *   churn     threads begin and end all the time
 *   many      2,000 sleep
 *   starved   one spins on the CPU of the main thread, which also spins and always comes first
 *   spinner   one spins, and 200 sleep under 100 frames
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "../native/spin.h"

#define DEPTH 100

FRAME static void descend(int depth, void (*leaf)(void))
{
	if (depth > 1)
		descend(depth - 1, leaf);
	else
		leaf();
}

FRAME static void tick(void)
{
	for (;;)
		usleep(100);
}

FRAME static void rest(void)
{
	for (;;)
		pause();
}

FRAME static void compute(void)
{
	for (volatile int forever = 1; forever;)
		;
}

FRAME static void ticker(void)
{
	descend(DEPTH, tick);
}

FRAME static void deep_rest(void)
{
	descend(DEPTH, rest);
}

FRAME static void in_kernel(void)
{
	static char bytes[1 << 20];

	while (getrandom(bytes, sizeof(bytes), 0))
		;
}

FRAME static void in_vfork(void)
{
	static char byte;

	if (!vfork())
		_exit(read(STDIN_FILENO, &byte, 1) != 1);
	dprintf(STDOUT_FILENO, "resumed\n");
	rest();
}

FRAME static void starve(void)
{
	if (sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 }))
		err(1, "sched_setscheduler");
	compute();
}

FRAME static void brief(void)
{
	spin(0);
}

FRAME static void *run(void *function)
{
	((void (*)(void))function)();
	return NULL;
}

static pthread_t start(const char *name, void (*function)(void))
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 << 10);
	if (pthread_create(&thread, &attributes, run, (void *)function))
		errx(1, "cannot start a thread");
	pthread_setname_np(thread, name);
	return thread;
}

FRAME static void churn(void)
{
	for (;;)
		pthread_join(start("brief", brief), NULL);
}

static void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static const struct {
	const char *mode, *name;
	void (*function)(void);
	int count;
} plans[] = {
	{ "ticker", "subject", ticker, 1 },   { "kernel", "subject", in_kernel, 1 },
	{ "vfork", "subject", in_vfork, 1 },  { "orphan", "subject", compute, 1 },
	{ "orphan", "sleeper", rest, 1 },     { "churn", "churner", churn, 3 },
	{ "many", "sleeper", rest, 2000 },    { "starved", "subject", starve, 1 },
	{ "spinner", "subject", compute, 1 }, { "spinner", "sleeper", deep_rest, 200 },
};

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	if (!strcmp(mode, "starved"))
		stay_on_this_cpu();
	for (size_t i = 0; i < sizeof(plans) / sizeof(plans[0]); i++) {
		for (int n = 0; n < plans[i].count && !strcmp(mode, plans[i].mode); n++)
			start(plans[i].name, plans[i].function);
	}
	dprintf(STDOUT_FILENO, "ready\n");
	if (!strcmp(mode, "orphan"))
		pthread_exit(NULL);
	if (!strcmp(mode, "starved"))
		compute();
	rest();
}
