/*
 * contend ROUNDS: for each kind of lock, a thread KIND-long waits three times as long as the thread
 * KIND-short. Each prints its name, the nanoseconds that it waited, and those that it spent on a
 * CPU or in line for one. Meanwhile, the threads idle-* wait for work that never comes.
 *
 * contend stuck: for each kind, both threads wait until the process is killed.
 */

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../native/spin.h"

#define SHORT_HOLD 30000 /* microseconds */

enum kind {
	MUTEX,
	ROBUST,
	INHERIT,
	READ,  /* behind a writer */
	WRITE, /* behind a reader */
	STDIO,
	RETAKE, /* the mutex, after a wait for a condition */
	KIND_COUNT,
};

static const char *const kind_names[] = { "mutex", "robust", "inherit", "read",
					  "write", "stdio",  "retake" };

/* A lock, with a thread that holds it and one that waits for it. */
struct pair {
	enum kind kind;
	bool is_long;
	pthread_mutex_t mutex;
	pthread_rwlock_t rwlock;
	pthread_cond_t condition;
	FILE *file;
	sem_t is_held, is_free;
	pthread_t holder, waiter;
	char name[16];
	long waited, runnable;
};

static int rounds;
static bool is_stuck;

static long nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static long runnable_nanoseconds(void)
{
	FILE *file = fopen("/proc/thread-self/schedstat", "re");
	long running, queued;

	if (!file || fscanf(file, "%ld %ld", &running, &queued) != 2)
		abort();
	fclose(file);
	return running + queued;
}

FRAME static void take(struct pair *pair, bool is_holder)
{
	if (pair->kind == STDIO)
		flockfile(pair->file);
	else if (pair->kind != READ && pair->kind != WRITE)
		pthread_mutex_lock(&pair->mutex);
	else if ((pair->kind == READ) == is_holder)
		pthread_rwlock_wrlock(&pair->rwlock);
	else
		pthread_rwlock_rdlock(&pair->rwlock);
}

static void release(struct pair *pair)
{
	if (pair->kind == STDIO)
		funlockfile(pair->file);
	else if (pair->kind != READ && pair->kind != WRITE)
		pthread_mutex_unlock(&pair->mutex);
	else
		pthread_rwlock_unlock(&pair->rwlock);
}

static void *hold(void *arg)
{
	struct pair *pair = arg;

	for (int i = 0; i < rounds; i++) {
		sem_wait(&pair->is_free);
		take(pair, true);
		if (pair->kind == RETAKE)
			pthread_cond_signal(&pair->condition);
		else
			sem_post(&pair->is_held);
		if (is_stuck)
			pause();
		usleep(pair->is_long ? 3 * SHORT_HOLD : SHORT_HOLD);
		release(pair);
	}
	return NULL;
}

FRAME static void *contend(void *arg)
{
	struct pair *pair = arg;

	pthread_setname_np(pthread_self(), pair->name);
	for (int i = 0; i < rounds; i++) {
		long start;

		if (pair->kind == RETAKE)
			take(pair, false);
		sem_post(&pair->is_free);
		if (pair->kind != RETAKE)
			sem_wait(&pair->is_held);
		start = nanoseconds();
		if (pair->kind == RETAKE)
			pthread_cond_wait(&pair->condition, &pair->mutex);
		else
			take(pair, false);
		pair->waited += nanoseconds() - start;
		release(pair);
	}
	pair->runnable = runnable_nanoseconds();
	return NULL;
}

static void start_pair(struct pair *pair, enum kind kind, bool is_long)
{
	pthread_mutexattr_t attributes;

	*pair = (struct pair){ .kind = kind, .is_long = is_long, .file = fopen("/dev/null", "we") };
	snprintf(pair->name, sizeof(pair->name), "%s-%s", kind_names[kind],
		 is_long ? "long" : "short");
	pthread_mutexattr_init(&attributes);
	if (kind == ROBUST)
		pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	if (kind == INHERIT)
		pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	pthread_mutex_init(&pair->mutex, &attributes);
	pthread_rwlock_init(&pair->rwlock, NULL);
	pthread_cond_init(&pair->condition, NULL);
	sem_init(&pair->is_held, 0, 0);
	sem_init(&pair->is_free, 0, 0);
	pthread_create(&pair->holder, NULL, hold, pair);
	pthread_create(&pair->waiter, NULL, contend, pair);
}

static pthread_barrier_t barrier;
static pthread_t first_idler;

static void *idle(void *name)
{
	pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
	sem_t semaphore;

	/* In glibc, the word that a barrier's second round waits on is 2, as a mutex's is. */
	if (!strcmp(name, "idle-barrier"))
		pthread_barrier_wait(&barrier);
	pthread_setname_np(pthread_self(), name);
	pthread_mutex_lock(&mutex);
	sem_init(&semaphore, 0, 0);
	if (!strcmp(name, "idle-condition"))
		pthread_cond_wait(&condition, &mutex);
	else if (!strcmp(name, "idle-timed"))
		pthread_cond_timedwait(&condition, &mutex,
				       &(struct timespec){ time(NULL) + 9999, 0 });
	else if (!strcmp(name, "idle-semaphore"))
		sem_wait(&semaphore);
	else if (!strcmp(name, "idle-barrier"))
		pthread_barrier_wait(&barrier);
	else if (!strcmp(name, "idle-join"))
		pthread_join(first_idler, NULL);
	else
		pause();
	abort();
}

static void start_idlers(void)
{
	static char *names[] = { "idle-timed", "idle-semaphore", "idle-barrier", "idle-join",
				 "idle-pause" };
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&first_idler, NULL, idle, "idle-condition");
	for (size_t i = 0; i < sizeof(names) / sizeof(*names); i++)
		pthread_create(&thread, NULL, idle, names[i]);
	pthread_barrier_wait(&barrier);
}

int main(int argc, char **argv)
{
	static struct pair pairs[2 * KIND_COUNT];

	if (argc != 2)
		return 2;
	is_stuck = !strcmp(argv[1], "stuck");
	rounds = is_stuck ? 1 : atoi(argv[1]);
	start_idlers();
	for (int i = 0; i < 2 * KIND_COUNT; i++)
		start_pair(&pairs[i], i / 2, i % 2);
	puts("ready");
	fflush(stdout);
	for (int i = 0; i < 2 * KIND_COUNT; i++) {
		pthread_join(pairs[i].waiter, NULL);
		printf("%s %ld %ld\n", pairs[i].name, pairs[i].waited, pairs[i].runnable);
	}
	return 0;
}
