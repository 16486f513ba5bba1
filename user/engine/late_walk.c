#include "engine/late_walk.h"

#include "base/clock.h"
#include "unwind/lock_wait.h"

/* Tables that are evicted as fast as they are built must not keep a walk going for ever. */
#define WAIT_LIMIT 16

struct late_walk {
	struct process_job job;
	struct unfinished_walk walk;
	struct walked walked;
	struct registers leaf;	     /* of a walk that the host begins */
	struct shared_file *awaited; /* whose table is being built */
	bool judges_wait; /* for `-e lock`, since the kernel had no frame to judge it by */
	u32 waits, depth_at_first_wait;
	void (*done)(void *arg, const struct walked *result);
	void *arg;
};

void unfinished_walk_deinit(struct unfinished_walk *walk)
{
	vec_free(&walk->callers);
	pieces_deinit(&walk->stack);
	walk->stack_bytes = 0;
}

size_t unfinished_walk_memory(const struct unfinished_walk *walk)
{
	return sizeof(struct late_walk) + walk->callers.capacity * sizeof(struct frame) +
	       walk->stack_bytes;
}

static void load_progress(struct late_walk *job, struct host_walk *host)
{
	struct walk *w = &host->walk;

	w->at = job->walk.state;
	w->frames[0] = job->walked.event.leaf;
	if (job->walk.callers.count)
		memcpy(&w->frames[1], job->walk.callers.items,
		       job->walk.callers.count * sizeof(struct frame));
	host->stack = job->walked.event.flags & SAMPLE_PARKED ? NULL : &job->walk.stack;
	host->heap = &job->walked.heap;
	host->heap_is_later = job->walked.event.flags & SAMPLE_LATE;
	host->leaf = job->leaf;
}

static void save_progress(struct late_walk *job, const struct walk *w)
{
	size_t count = w->at.depth ? w->at.depth - 1 : 0;

	job->walk.state = w->at;
	job->walked.event.leaf = w->frames[0];
	job->walk.callers.count = 0;
	memcpy(vec_extend(&job->walk.callers, count), &w->frames[1], count * sizeof(struct frame));
}

static void describe_result(struct late_walk *job, const struct process *process)
{
	struct walked *walked = &job->walked;
	struct sample_event *event = &walked->event;

	event->stop = walk_outcome(&job->walk.state);
	/* Any other reason would say that the frames which are shown were on the stack. */
	if (job->walk.state.incomplete_reason == STOP_LATE_READ)
		event->stop = STOP_LATE_READ;
	event->depth = job->walk.state.depth;
	event->label = job->walk.state.label;
	event->gil = job->walk.state.gil;
	if (event->flags & SAMPLE_PARKED)
		event->weight = clock_now();
	walked->callers = TAKE(job->walk.callers.items);
	walked_cut(walked, walked_depth_with_old_tables(walked, process));
	if (job->waits)
		walked_cut(walked,
			   walked_depth_with_new_tables(walked, process, job->depth_at_first_wait));
	unfinished_walk_deinit(&job->walk);
}

/* False if it has to wait for a table. */
static bool walk_on(struct late_walk *job, struct tracked *tracked)
{
	struct host_walk *host = services_borrow_walk(tracked->services);

	tracked_open(tracked);
	load_progress(job, host);
	if (job->waits < WAIT_LIMIT)
		job->awaited = shared_file_retain(subject_walk_briefly(&tracked->subject, host));
	else
		subject_walk(&tracked->subject, host);
	if (job->judges_wait && !job->awaited)
		lock_judge_wait(&host->walk, job->leaf.r[SYSCALL_ARGUMENT(0)],
				job->leaf.r[SYSCALL_ARGUMENT(1)], job->leaf.r[SYSCALL_ARGUMENT(2)]);
	save_progress(job, &host->walk);
	services_return_walk(tracked->services, host);
	if (!job->awaited)
		describe_result(job, tracked->subject.process);
	else if (!job->waits++)
		job->depth_at_first_wait = job->walk.state.depth;
	/* Until the kernel has these tables, it copies every stack. */
	tracked_publish(tracked);
	return !job->awaited;
}

static bool run(struct process_job *base)
{
	struct late_walk *job = (struct late_walk *)base;
	struct services *services = base->tracked->services;

	if (job->awaited) {
		file_cache_load_table(services->files, job->awaited);
		shared_file_release(TAKE(job->awaited));
		tracked_pass_on(base, LANE_PROCESSES, NULL);
		return false;
	}
	if (walk_on(job, base->tracked))
		return true;
	tracked_pass_on(base, LANE_TABLES, job->awaited);
	loader_dispatch(services->loader);
	return false;
}

static void finish(struct process_job *base)
{
	struct late_walk *job = (struct late_walk *)base;

	job->done(job->arg, &job->walked);
}

void late_walk_post(struct tracker *tracker, struct tracked *tracked, const struct walked *sample,
		    struct unfinished_walk *walk,
		    void (*done)(void *arg, const struct walked *result), void *arg)
{
	struct late_walk *job = xcalloc(1, sizeof(*job));

	/* Its frames may need fleeting names next. */
	job->job = (struct process_job){ .job.urgent = true, .run = run, .finish = finish };
	job->walk = *walk;
	memcpy(job->leaf.r, walk->state.regs, sizeof(job->leaf.r));
	job->judges_wait = tracked->services->walker.control->wants_locks && !walk->state.depth &&
			   sample->event.flags & SAMPLE_OFF_CPU;
	*walk = (struct unfinished_walk){ 0 };
	job->walked.event = sample->event;
	job->walked.heap = sample->heap;
	job->done = done;
	job->arg = arg;
	tracker_post(tracker, tracked, &job->job);
}
