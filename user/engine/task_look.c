#include "engine/task_look.h"

#include "base/clock.h"

/*
 * A look that ends by the clock tends to end with a dear place, and so finds too many tasks. So the
 * number of places is fixed beforehand, and may take this many times as long as was planned.
 */
#define OVERDRAFT 3

static void keep_task(void *arg, const struct parked_task *task)
{
	struct task_look *look = arg;
	/* In the agent, each of countless tasks would be a sample of its own at the back end. */
	bool is_anonymous = look->tasks->services->is_long_run;
	struct found_task found = { .owner = look->reading,
				    .outcome = task->outcome,
				    .id = is_anonymous ? 0 : task->id,
				    .first_frame = look->frames.count,
				    .depth = MIN(task->depth, WALK_MAX_FRAMES) };

	if (task->is_ready && look->tasks->interest != TASKS_ALL)
		return;
	for (size_t i = 0; i < task->label_count; i++)
		sample_labels_add_text(&found.labels, task->labels[i].key, task->labels[i].value);
	if (task->name && *task->name && !is_anonymous)
		sample_labels_add_text(&found.labels, "task", task->name);
	if (found.depth)
		memcpy(vec_extend(&look->frames, found.depth), task->frames,
		       found.depth * sizeof(struct frame));
	vec_push(&look->found, found);
}

bool task_look_read(struct process_job *job)
{
	struct task_look *look = (struct task_look *)job;
	struct tracked *tracked = job->tracked;
	enum task_interest interest = look->tasks->interest;
	struct task_round round = { .subject = &tracked->subject,
				    .cpu_limit =
					    look->cpu_limit * (look->place_limit ? OVERDRAFT : 1),
				    .place_limit = look->place_limit,
				    .expects_all = look->expects_all,
				    .only_locks = interest == TASKS_AT_LOCKS,
				    .ends_at_first = interest == TASKS_NOTICED,
				    .visit = interest == TASKS_NOTICED ? NULL : keep_task,
				    .arg = look };
	u64 cpu_before;

	look->time = clock_now();
	if (tracked->ended_at || tracked->services->closing)
		return true;
	tracked_open(tracked);
	cpu_before = clock_read(CLOCK_THREAD_CPUTIME_ID);
	for_each_runtime(owner) {
		if (!task_ops_of(round.subject, owner))
			continue;
		round.host = services_borrow_walk(tracked->services);
		look->can_have_tasks = true;
		look->reading = owner;
		look->census[owner] = task_round_read(&round, owner);
		look->is_put_off |= look->census[owner].is_put_off;
		services_return_walk(tracked->services, round.host);
	}
	look->cost = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
	/* What was read of a process as it ended says nothing of its tasks. */
	if (look->found.count && memory_is_gone(&round.subject->process->memory))
		look->found.count = 0;
	return true;
}

static void add_sample(const struct task_look *look, const struct found_task *found, u64 span)
{
	struct tracked *tracked = look->job.tracked;
	const struct task_ops *ops = runtime_of(found->owner)->tasks;
	const struct task_census *census = &look->census[found->owner];
	struct sample sample = { .source = { .tracked = tracked, .time = look->time },
				 .labels = found->labels };
	struct sample_event *event = &sample.walked.event;

	event->flags = SAMPLE_TASK;
	event->event = tracked->services->walker.control->wait_event;
	event->pid = tracked->pid;
	event->cgroup = tracked->cgroup;
	event->time = MIN(look->time, tracked->services->walker.control->deadline);
	event->weight = (u64)((double)span * (double)census->places / (double)census->places_read);
	event->label = ops->are_virtual_threads ? found->id : 0;
	event->stop = found->outcome;
	event->depth = found->depth;
	snprintf(event->comm, sizeof(event->comm), "%s", ops->plural);
	if (found->depth) {
		event->leaf = look->frames.items[found->first_frame];
		sample.walked.callers = &look->frames.items[found->first_frame + 1];
	}
	pending_add(look->tasks->pending, &sample);
}

void task_look_add_samples(const struct task_look *look, u64 span)
{
	for (size_t i = 0; span && i < look->found.count; i++)
		add_sample(look, &look->found.items[i], span);
}

void task_look_deinit(struct task_look *look)
{
	vec_free(&look->found);
	vec_free(&look->frames);
}
