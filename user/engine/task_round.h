/* One look at the parked tasks of a runtime: at all of them, or at a fair choice. */
#pragma once

#include "engine/subject.h"

struct task_round {
	struct subject *subject;
	struct host_walk *host;
	u64 cpu_limit;	    /* the round ends when it has used this much of a CPU */
	size_t place_limit; /* or when it has read this many places; 0 for no such limit */
	bool expects_all;   /* so places are read in their own order, which is faster */
	bool wants_all;	    /* as for the runtime's `count_places` */
	bool only_locks;    /* leaves out the tasks that wait for anything else */
	bool ends_at_first; /* it is enough to know that there is a task */
	void (*visit)(void *arg, const struct parked_task *task);
	void *arg;
};

/* Each task that was visited stands for `places / places_read` of them. */
struct task_census {
	size_t places, places_read, tasks;
	const char *why; /* the tasks cannot be read; or NULL */
	bool is_put_off; /* the runtime gave TASKS_LATER */
};

/* NULL unless the process has that runtime, and it can have tasks. */
const struct task_ops *task_ops_of(const struct subject *subject, enum owner owner);

/* The runtime must be one for which task_ops_of() gives something. */
struct task_census task_round_read(const struct task_round *round, enum owner owner);
/* Tells the user the `why` of a census. */
void task_census_warn(const struct task_census *census, enum owner owner, pid_t pid);
