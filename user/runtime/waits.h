/* What a runtime can tell of waiting: its tasks that are on no thread, and its locks' owners. */
#pragma once

#include "arch.h"
#include "base/symbol.h"
#include "walk.h"

/* A virtual thread, goroutine or coroutine that is on no thread. It is borrowed for one call. */
struct parked_task {
	u64 id;		     /* the runtime's own number for it, or 0 */
	const char *name;    /* or NULL */
	const char *state;   /* in a word or two, such as "sleeping" or "chan receive" */
	bool is_ready;	     /* it waits only for a thread to run on */
	bool waits_for_lock; /* that another task holds, so `-e lock` counts it */

	const struct frame *frames; /* innermost first; they are named as a sample's are */
	u32 depth;
	enum stop_reason outcome; /* STOP_TASK_CHANGED if no reading of it could be trusted */

	const struct label *labels;
	size_t label_count;
};

/* The engine's side of reading tasks. */
struct task_reader {
	/* Only tasks that wait for a lock are wanted, so the others need not be walked. */
	bool wants_only_locks;
	/*
	 * Optional to use. `begin` sets a walk at these registers, and the runtime may then change
	 * its state. `run` takes that walk to its end with the usual steps.
	 */
	struct walk *(*begin)(struct task_reader *reader, const struct registers *registers);
	void (*run)(struct task_reader *reader);
	void (*add)(struct task_reader *reader, const struct parked_task *task);
};

/* No task can be read now, as in a collection. The next round stands for this one too. */
#define TASKS_LATER ((size_t)-1)

/*
 * A runtime's tasks lie in numbered *places*, such as the slots of an array or the bins of a hash
 * table. A place holds any number of tasks, and each task is in one. The engine reads all places,
 * or a random choice of them if there are too many, up to a hundred times a second.
 */
struct task_ops {
	const char *singular, *plural; /* "goroutine", "goroutines"; at most 15 bytes */
	bool are_virtual_threads;      /* so a sample's label `virtual_thread` is the task's id */
	/*
	 * Begins a round and gives the number of places, which is 0 if the process has no such
	 * tasks. The cost must not grow with their number, unless `wants_all` is set: a list that
	 * can only be followed from its head is then read to its end, and else a part at a time.
	 * If some or all tasks cannot be read, it sets `*why` to a constant sentence.
	 * Without `wants_all`, it may give TASKS_LATER.
	 */
	size_t (*count_places)(void *state, bool wants_all, const char **why);
	/* Adds the parked tasks of one place. One that is on a thread is left out. */
	void (*read_place)(void *state, size_t place, struct task_reader *reader);
};

/* The lock that a thread waits for. The caller frees the strings. */
struct awaited_lock {
	u64 address;
	const char *kind; /* a constant, such as "monitor" */
	char *class_name; /* or NULL */
	pid_t owner;	  /* the id of its thread in the process's own namespace, or 0 */
	char *owner_name; /* or NULL */
};
