#include "engine/late_labels.h"

#include "base/clock.h"
#include "unwind/labels.h"

#include ARCH_HEADER(go_arguments.h)

#define QUEUE_LIMIT 32768 /* of the waits of one process; further ones get no labels */

struct asked_wait {
	u32 tid, inner_tid;
	u64 began_at, tls, goroutine;
	bool was_unread; /* by the kernel, even if it knew how */
	u64 read_at;
	u8 *labels; /* packed, or NULL */
};

typedef VEC(struct asked_wait) wait_list;

/* A process has one at a time, so one that turns out to have no labels costs only that. */
struct labels_job {
	struct process_job job;
	struct tracker *tracker;
	struct off_cpu *off_cpu;
	wait_list waits;
	wait_list later; /* the drain adds to these meanwhile */
	bool has_new_files;
	u64 published_at; /* 0 if the process has no reader of labels */
};

static void read_wait(struct host_walk *host, struct asked_wait *wait)
{
	struct registers registers = { .r[GO_GOROUTINE_REGISTER] = wait->goroutine,
				       .tls = wait->tls };
	size_t size;

	host_walk_start(host, &registers, (pid_t)wait->inner_tid);
	size = walk_read_labels(&host->walk);
	wait->labels = size ? xdup(host->walk.labels, size) : NULL;
	wait->read_at = clock_now();
}

static bool run(struct process_job *base)
{
	struct labels_job *job = (struct labels_job *)base;
	struct tracked *tracked = base->tracked;
	struct process *process = tracked->subject.process;
	struct host_walk *host;

	tracked_open(tracked);
	tracked_publish(tracked);
	if (!tables_have_labels(&process->tables) || process->ended_at)
		return true;
	job->published_at = clock_now();
	host = services_borrow_walk(tracked->services);
	host->memory = &process->memory;
	host->store = process->store;
	host->stack = host->heap = NULL;
	host->walk.tables = process->tables;
	host->walk.heap_round++;
	host->walk.heap_used = 0;
	vec_for_each(wait, &job->waits)
		read_wait(host, wait);
	services_return_walk(tracked->services, host);
	return true;
}

static bool may_lack_labels(const struct tracked *tracked, const struct asked_wait *wait)
{
	const struct labels_job *job = tracked->labels_job;

	if (!tracked->labels_checked || (job && job->has_new_files))
		return true;
	return tracked->labels_since &&
	       (wait->was_unread || wait->began_at < tracked->labels_since);
}

static void post(struct tracker *tracker, struct tracked *tracked, struct off_cpu *off_cpu,
		 wait_list waits);

static void finish(struct process_job *base)
{
	struct labels_job *job = (struct labels_job *)base;
	struct tracked *tracked = base->tracked;
	wait_list next = { 0 };

	tracked->labels_job = NULL;
	if (job->has_new_files)
		tracked->labels_since = job->published_at;
	vec_for_each(wait, &job->waits) {
		off_cpu_set_labels(job->off_cpu, wait->tid, wait->began_at, wait->labels,
				   wait->read_at);
		free(wait->labels);
	}
	vec_for_each(wait, &job->later) {
		if (may_lack_labels(tracked, wait))
			vec_push(&next, *wait);
		else
			off_cpu_set_labels(job->off_cpu, wait->tid, wait->began_at, NULL, 0);
	}
	vec_free(&job->waits);
	vec_free(&job->later);
	if (next.count)
		post(job->tracker, tracked, job->off_cpu, next);
}

/* Takes over `waits`. */
static void post(struct tracker *tracker, struct tracked *tracked, struct off_cpu *off_cpu,
		 wait_list waits)
{
	struct labels_job job = { .job = { .run = run, .finish = finish },
				  .tracker = tracker,
				  .off_cpu = off_cpu,
				  .waits = waits,
				  .has_new_files = !tracked->labels_checked };

	tracked->labels_checked = true;
	tracked->labels_job = xdup(&job, sizeof(job));
	tracker_post(tracker, tracked, &tracked->labels_job->job);
}

void late_labels_ask(struct tracker *tracker, struct tracked *tracked, struct off_cpu *off_cpu,
		     const struct sample_event *event)
{
	struct labels_job *job = tracked->labels_job;
	struct asked_wait wait = { .tid = event->tid,
				   .inner_tid = event->inner_tid,
				   .began_at = event->time,
				   .tls = event->tls,
				   .goroutine = event->goroutine,
				   .was_unread = event->flags & SAMPLE_DEFERRED };
	wait_list first = { 0 };

	if (!may_lack_labels(tracked, &wait) || (job && job->later.count == QUEUE_LIMIT))
		return;
	off_cpu_await_labels(off_cpu, wait.tid, wait.began_at);
	vec_push(job ? &job->later : &first, wait);
	if (!job)
		post(tracker, tracked, off_cpu, first);
}
