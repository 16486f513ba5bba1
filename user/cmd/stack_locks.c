#include "cmd/stack_locks.h"

#include "cmd/stack_frames.h"

/* Threads are read one after another. A ring of waits is a deadlock only if it lasts this long. */
#define CONFIRM_MICROSECONDS 50000

struct thread {
	pid_t tid, inner_tid;
	char *name;
	bool waits;
	struct awaited_lock lock;
	struct thread *owner; /* of that lock, if it is known */
	size_t reached_from;  /* one more than the index at which the search that met it began */
};

typedef VEC(struct thread) thread_list;

static void lock_deinit(struct awaited_lock *lock)
{
	free(lock->class_name);
	free(lock->owner_name);
}

static void threads_deinit(thread_list *threads)
{
	vec_for_each(thread, threads) {
		free(thread->name);
		lock_deinit(&thread->lock);
	}
	vec_free(threads);
}

static bool read_lock(struct subject *subject, pid_t inner_tid, struct awaited_lock *out)
{
	for_each_runtime(owner) {
		void *state = subject->runtimes[owner].state;

		if (state && runtime_of(owner)->awaited_lock &&
		    runtime_of(owner)->awaited_lock(state, inner_tid, out))
			return true;
	}
	return false;
}

static bool knows_locks(const struct subject *subject)
{
	for_each_runtime(owner) {
		if (subject->runtimes[owner].state && runtime_of(owner)->awaited_lock)
			return true;
	}
	return false;
}

static void read_threads(struct subject *subject, const pid_list *tids, thread_list *out)
{
	CLEANUP(hashmap_deinit) struct hashmap by_inner_tid = { 0 };

	vec_for_each(tid, tids) {
		struct proc_status status;
		struct thread *thread;

		if (proc_read_status(*tid, &status))
			continue;
		thread = vec_extend(out, 1);
		thread->tid = *tid;
		thread->inner_tid = status.inner_pid;
		thread->name = subject_thread_name(subject, status.inner_pid, status.name)
				       ?: xdup_string(status.name);
		thread->waits = read_lock(subject, status.inner_pid, &thread->lock);
	}
	vec_for_each(thread, out)
		hashmap_put(&by_inner_tid, thread->inner_tid)->pointer = thread;
	vec_for_each(thread, out) {
		if (thread->waits && thread->lock.owner)
			thread->owner = hashmap_get(&by_inner_tid, thread->lock.owner);
	}
}

static void print_thread(const char *before, const struct thread *thread)
{
	printf("%sthread %d", before, thread->tid);
	stack_print_text(stdout, " \"", thread->name, "\"");
}

static void print_wait(const struct thread *thread)
{
	print_thread("Lock: ", thread);
	printf(" waits for %s 0x%llx", thread->lock.kind, thread->lock.address);
	if (thread->lock.class_name)
		stack_print_text(stdout, " (", thread->lock.class_name, ")");
	if (thread->owner)
		print_thread(", held by ", thread->owner);
	else if (thread->lock.owner_name)
		stack_print_text(stdout, ", held by \"", thread->lock.owner_name, "\"");
	putchar('\n');
}

static bool still_waits(struct subject *subject, const struct thread *thread)
{
	CLEANUP(lock_deinit) struct awaited_lock now = { 0 };

	return read_lock(subject, thread->inner_tid, &now) && now.owner == thread->lock.owner;
}

static void print_ring_if_it_lasts(struct subject *subject, const struct thread *first)
{
	const struct thread *thread = first;

	do {
		if (!still_waits(subject, thread))
			return;
	} while ((thread = thread->owner) != first);
	print_thread("Deadlock: ", first);
	do
		print_thread(thread == first ? " waits for " : ", which waits for ", thread->owner);
	while ((thread = thread->owner) != first);
	putchar('\n');
}

/* Each thread waits for at most one other, so following the owners from each finds every ring. */
static void print_deadlocks(struct subject *subject, thread_list *threads)
{
	bool has_paused = false;

	for (size_t i = 0; i < threads->count; i++) {
		struct thread *thread = &threads->items[i];

		for (; thread && !thread->reached_from; thread = thread->owner)
			thread->reached_from = i + 1;
		if (!thread || thread->reached_from != i + 1)
			continue;
		if (!has_paused)
			usleep(CONFIRM_MICROSECONDS);
		has_paused = true;
		print_ring_if_it_lasts(subject, thread);
	}
}

void stack_print_locks(struct subject *subject, const pid_list *threads)
{
	CLEANUP(threads_deinit) thread_list all = { 0 };
	size_t waiting = 0;

	if (!knows_locks(subject))
		return;
	read_threads(subject, threads, &all);
	vec_for_each(thread, &all) {
		if (!thread->waits)
			continue;
		if (!waiting++)
			putchar('\n');
		print_wait(thread);
	}
	print_deadlocks(subject, &all);
}
