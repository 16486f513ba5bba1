/* The job that reads the parked tasks of one process, and the samples that it gives. */
#pragma once

#include "engine/task_round.h"
#include "engine/tasks.h"

struct found_task {
	enum owner owner;
	enum stop_reason outcome;
	u64 id;
	u32 first_frame, depth;
	struct sample_labels labels;
};

/* Whoever posts it sets the first five members. */
struct task_look {
	struct process_job job;
	struct tasks *tasks;
	u64 cpu_limit;
	size_t place_limit;
	bool expects_all;

	u64 time, cost;
	bool can_have_tasks, is_put_off;
	enum owner reading;
	struct task_census census[OWNER_COUNT];
	VEC(struct found_task) found;
	VEC(struct frame) frames;
};

/* The `run` of its job. */
bool task_look_read(struct process_job *job);
/* On the drain: passes the tasks on as samples that stand for `span`, unless that is 0. */
void task_look_add_samples(const struct task_look *look, u64 span);
void task_look_deinit(struct task_look *look);
