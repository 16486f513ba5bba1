#include "engine/tasks.h"

#include <limits.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/task_round.h"

/*
 * Looks take at most one part in this many of a CPU. As they grow dearer they become rarer, until
 * the usual pause is reached. From there on each reads only a part of the tasks, and only many
 * processes make the pause longer still.
 */
#define CPU_PARTS 50
#define USUAL_PAUSE (100 * MILLISECOND)
/*
 * A look that ends by the clock tends to end with a dear place, and so finds too many tasks. So the
 * number of places is fixed beforehand, and may take this many times as long as was planned.
 */
#define OVERDRAFT 3
/* The summary tells of sampling if at least one look in this many has read only a part. */
#define NOTED_PARTS 10
/* A process with no tasks is left alone for one part in this many of the time that it had none. */
#define EMPTY_PARTS 20
#define LONGEST_EMPTY_PAUSE (250 * MILLISECOND)
/* The same for one that has no runtime with tasks, and for any if tasks are only noticed. */
#define LONGEST_IDLE_PAUSE SECOND

struct found_task {
	enum owner owner;
	enum stop_reason outcome;
	u64 id;
	u32 first_frame, depth;
	struct sample_labels labels;
};

struct look {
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

static void keep_task(void *arg, const struct parked_task *task)
{
	struct look *look = arg;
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

static bool read_tasks(struct process_job *job)
{
	struct look *look = (struct look *)job;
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

static void add_sample(const struct look *look, const struct found_task *found, u64 span)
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

static void take_note(struct tasks *tasks, struct tracked *tracked, enum owner owner,
		      const struct task_census *census)
{
	const char *kind = runtime_of(owner)->tasks->plural;
	bool is_noticed = tasks->interest == TASKS_NOTICED;

	if (census->why && !is_noticed && !tracked->tasks.has_warned) {
		tracked->tasks.has_warned = true;
		log_warning("the %s of process %d are left out: %s", kind, tracked->pid,
			    census->why);
	}
	if (census->tasks && (is_noticed || census->places_read < census->places))
		tasks->noted_kind = kind;
	tasks->all_looks++;
	if (!is_noticed && census->places_read < census->places) {
		tasks->partial_looks++;
		tasks->partial_sum += census->tasks * census->places / census->places_read;
	}
}

struct task_note tasks_note(const struct tasks *tasks)
{
	struct task_note note = { 0 };

	if (!tasks->noted_kind ||
	    (tasks->partial_looks && tasks->partial_looks * NOTED_PARTS < tasks->all_looks))
		return note;
	snprintf(note.kind, sizeof(note.kind), "%s", tasks->noted_kind);
	if (tasks->partial_looks)
		note.sampled_count = howmany(tasks->partial_sum, tasks->partial_looks);
	return note;
}

static u64 smoothed(u64 before, u64 now)
{
	return (before * 3 + now) / 4;
}

static void learn_cost(struct task_looks *looks, const struct look *look, size_t places_read)
{
	size_t affordable = places_read * look->cpu_limit / MAX(look->cost, 1);

	/* One dear look, as when a table is built, must not bring a long pause. */
	looks->cost = smoothed(looks->cost, MIN(look->cost, 2 * MAX(looks->cost, look->cpu_limit)));
	if (affordable)
		looks->place_limit = smoothed(looks->place_limit ?: affordable, affordable);
}

static u64 next_pause(const struct look *look, const struct task_looks *looks)
{
	const struct tasks *tasks = look->tasks;
	u64 pause = looks->cost * CPU_PARTS * MAX(tasks->processes, 1);

	if (!looks->has_places || tasks->interest == TASKS_NOTICED)
		pause = MIN((look->time - looks->empty_since) / EMPTY_PARTS,
			    look->can_have_tasks && tasks->interest != TASKS_NOTICED
				    ? LONGEST_EMPTY_PAUSE
				    : LONGEST_IDLE_PAUSE);
	if (tasks->interest == TASKS_NOTICED)
		pause = MAX(pause, LONGEST_EMPTY_PAUSE);
	pause = MAX(pause, tasks->period);
	/* Even pauses could keep step with tasks that wake at regular times. */
	return pause / 2 + pause / 1024 * arc4random_uniform(1024);
}

static void post_look(struct tasks *tasks, struct tracked *tracked);

static void take_in(struct process_job *job)
{
	struct look *look = (struct look *)job;
	struct tasks *tasks = look->tasks;
	struct task_looks *looks = &job->tracked->tasks;
	u64 deadline = tasks->services->walker.control->deadline;
	u64 until = look->is_put_off ? looks->counted_until : MIN(look->time, deadline);
	u64 span = until - MIN(until, looks->counted_until);
	size_t places_read = 0;

	/* Tasks that are new have been there for half of a long pause, on average. */
	if (looks->empty_since && !looks->has_places && span > tasks->period)
		span = (span + tasks->period) / 2;
	for (size_t i = 0; span && i < look->found.count; i++)
		add_sample(look, &look->found.items[i], span);
	looks->has_places = looks->was_partial = look->is_put_off;
	for_each_runtime(owner) {
		const struct task_census *census = &look->census[owner];

		places_read += census->places_read;
		looks->has_places |= census->places;
		looks->was_partial |= census->places_read < census->places;
		if (census->places || census->why)
			take_note(tasks, job->tracked, owner, census);
	}
	if (looks->has_places || !looks->empty_since)
		looks->empty_since = look->time;
	looks->counted_until = until;
	learn_cost(looks, look, places_read);
	looks->due_at = look->time + next_pause(look, looks);
	looks->is_posted = false;
	tasks->due_at = MIN(tasks->due_at, looks->due_at);
	tasks->looks--;
	vec_free(&look->found);
	vec_free(&look->frames);
	if (tasks->is_ending && look->time < deadline && looks->has_places)
		post_look(tasks, job->tracked);
}

static void post_look(struct tasks *tasks, struct tracked *tracked)
{
	struct task_looks *looks = &tracked->tasks;
	struct look look = {
		/* The drain learns from the result when the next look is due. */
		.job = { .job.urgent = true, .run = read_tasks, .finish = take_in },
		.tasks = tasks,
		.cpu_limit = MAX(USUAL_PAUSE, tasks->period) / CPU_PARTS / MAX(tasks->processes, 1),
		.place_limit = looks->place_limit,
		.expects_all = looks->has_places && !looks->was_partial,
	};

	if (!looks->counted_until)
		looks->counted_until = MAX(tasks->started_at, tracked->began_at);
	looks->is_posted = true;
	tasks->looks++;
	tracker_post(tasks->tracker, tracked, xdup(&look, sizeof(look)));
}

void tasks_update(struct tasks *tasks)
{
	AUTO_VEC tracked_list images = { 0 };
	u64 now = clock_now();

	/* One process with tasks is enough to tell that they are left out. */
	if (tasks->interest == TASKS_NOTICED && tasks->noted_kind)
		tasks->interest = TASKS_IGNORED;
	if (!tasks->interest || (now < tasks->due_at && !tasks->is_ending))
		return;
	tracker_sampled_images(tasks->tracker, &images);
	tasks->processes = 0;
	vec_for_each(tracked, &images)
		tasks->processes += (*tracked)->tasks.has_places;
	/* A process that is new gets its first look by then. */
	tasks->due_at =
		now + MAX(tasks->period, MIN((now - tasks->started_at) / EMPTY_PARTS, USUAL_PAUSE));
	vec_for_each(tracked, &images) {
		const struct task_looks *looks = &(*tracked)->tasks;

		if (looks->is_posted)
			continue;
		if (now >= looks->due_at || (tasks->is_ending && looks->has_places))
			post_look(tasks, *tracked);
		else
			tasks->due_at = MIN(tasks->due_at, looks->due_at);
	}
}

int tasks_wait_ms(const struct tasks *tasks)
{
	u64 now = clock_now();

	return tasks->interest ? (int)howmany(tasks->due_at - MIN(now, tasks->due_at), MILLISECOND)
			       : INT_MAX;
}
