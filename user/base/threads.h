/* Threads: a scope guard for locks, and waits on the clock that samples use. */
#pragma once

#include <pthread.h>
#include <signal.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/log.h"

static inline void cleanup_unlock(pthread_mutex_t **lock)
{
	pthread_mutex_unlock(*lock);
}

/* Holds `lock` until the block ends. */
#define LOCKED(lock)                                                                               \
	CLEANUP(cleanup_unlock) UNUSED pthread_mutex_t *held_ = (pthread_mutex_lock(lock), (lock))

static inline void condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, u64 time)
{
	struct timespec end = { .tv_sec = (time_t)(time / SECOND),
				.tv_nsec = (long)(time % SECOND) };

	pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &end);
}

/* The one signal that every thread takes. It does nothing but interrupt a system call. */
#define INTERRUPTING_SIGNAL SIGURG

static inline sigset_t block_all_signals(void)
{
	sigset_t all, before;

	sigfillset(&all);
	sigdelset(&all, INTERRUPTING_SIGNAL);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	return before;
}

static inline void restore_signals(const sigset_t *before)
{
	pthread_sigmask(SIG_SETMASK, before, NULL);
}

/* Threads that start in this block leave all other signals to the main thread. */
#define WITHOUT_SIGNALS CLEANUP(restore_signals) UNUSED sigset_t signals_ = block_all_signals()

static inline int thread_start(pthread_t *thread, void *(*run)(void *arg), void *arg)
{
	WITHOUT_SIGNALS;
	int err = pthread_create(thread, NULL, run, arg);

	return err ? log_failure(-err, "cannot start a thread: %s", strerror(err)) : 0;
}
