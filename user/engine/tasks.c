#include "engine/tasks.h"

#include <limits.h>

#include "base/clock.h"
#include "engine/task_look.h"

/*
 * Looks take at most one part in this many of a CPU. As they grow dearer they become rarer, until
 * the usual pause is reached. From there on each reads only a part of the tasks, and only many
 * processes make the pause longer still.
 */
#define CPU_PARTS 50
#define USUAL_PAUSE (100 * MILLISECOND)
/* The summary tells of sampling if at least one look in this many has read only a part. */
#define NOTED_PARTS 10
/* A process with no tasks is left alone for one part in this many of the time that it had none. */
#define EMPTY_PARTS 20
#define LONGEST_EMPTY_PAUSE (250 * MILLISECOND)
/* The same for one that has no runtime with tasks, and for any if tasks are only noticed. */
#define LONGEST_IDLE_PAUSE SECOND

static void take_note(struct tasks *tasks, struct tracked *tracked, enum owner owner,
		      const struct task_census *census)
{
	const char *kind = runtime_of(owner)->tasks->plural;
	bool is_noticed = tasks->interest == TASKS_NOTICED;

	if (census->why && !is_noticed && !tracked->tasks.has_warned) {
		tracked->tasks.has_warned = true;
		task_census_warn(census, owner, tracked->pid);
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

static void learn_cost(struct task_looks *looks, const struct task_look *look, size_t places_read)
{
	size_t affordable = places_read * look->cpu_limit / MAX(look->cost, 1);

	/* One dear look, as when a table is built, must not bring a long pause. */
	looks->cost = smoothed(looks->cost, MIN(look->cost, 2 * MAX(looks->cost, look->cpu_limit)));
	if (affordable)
		looks->place_limit = smoothed(looks->place_limit ?: affordable, affordable);
}

static u64 next_pause(const struct task_look *look, const struct task_looks *looks)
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
	struct task_look *look = (struct task_look *)job;
	struct tasks *tasks = look->tasks;
	struct task_looks *looks = &job->tracked->tasks;
	u64 deadline = tasks->services->walker.control->deadline;
	u64 until = look->is_put_off ? looks->counted_until : MIN(look->time, deadline);
	u64 span = until - MIN(until, looks->counted_until);
	size_t places_read = 0;

	/* Tasks that are new have been there for half of a long pause, on average. */
	if (looks->empty_since && !looks->has_places && span > tasks->period)
		span = (span + tasks->period) / 2;
	task_look_add_samples(look, span);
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
	task_look_deinit(look);
	if (tasks->is_ending && look->time < deadline && looks->has_places)
		post_look(tasks, job->tracked);
}

static void post_look(struct tasks *tasks, struct tracked *tracked)
{
	struct task_looks *looks = &tracked->tasks;
	struct task_look look = {
		/* The drain learns from the result when the next look is due. */
		.job = { .job.urgent = true, .run = task_look_read, .finish = take_in },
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
