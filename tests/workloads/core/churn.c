/*
 * churn RATE COMMAND...: starts the command RATE times a second, or as often as the machine can,
 * until it is killed. Each second it prints how many it has started.
 */
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define RUNNING_LIMIT 8

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	double start = seconds(), rate = argc > 2 ? atof(argv[1]) : 0;
	long started = 0, running = 0, shown = 0;
	pid_t child;

	while (rate > 0) {
		double age = seconds() - start;

		while (running && waitpid(-1, NULL, running < RUNNING_LIMIT ? WNOHANG : 0) > 0)
			running--;
		if (started > age * rate) {
			usleep(1000);
		} else if (posix_spawn(&child, argv[2], NULL, NULL, argv + 2, environ) == 0) {
			started++;
			running++;
		}
		if ((long)age > shown) {
			shown = (long)age;
			printf("started %ld\n", started);
			fflush(stdout);
		}
	}
	fputs("usage: churn RATE COMMAND...\n", stderr);
	return 2;
}
