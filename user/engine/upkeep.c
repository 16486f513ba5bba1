#include "engine/upkeep.h"

#include "base/clock.h"
#include "engine/records.h"

#define REFRESH_PERIOD (100 * MILLISECOND)
#define SMALL_CODE_TOTAL (16 << 20)

static bool look_at_image(struct process_job *job)
{
	tracked_scan(job->tracked);
	process_open(job->tracked->subject.process);
	return true;
}

void upkeep_post_first_look(struct tracked *tracked)
{
	struct process_job job = { .run = look_at_image };

	records_post(tracked);
	tracked_post(tracked, xdup(&job, sizeof(job)), LANE_ARRIVALS, NULL);
}

struct fork_job {
	struct process_job job;
	struct tracked *child;
};

static bool copy_to_child(struct process_job *base)
{
	struct tracked *parent = base->tracked, *child = ((struct fork_job *)base)->child;

	process_inherit(child->subject.process, parent->subject.process);
	child->scanned = parent->scanned;
	loader_resume(parent->services->loader, child);
	return true;
}

static void release_child(struct process_job *base)
{
	((struct fork_job *)base)->child->jobs--;
}

void upkeep_post_fork(struct tracked *parent, struct tracked *child)
{
	struct fork_job job = { { .run = copy_to_child, .finish = release_child }, child };

	child->jobs++;
	loader_pause(child->services->loader, child);
	records_post(parent);
	tracked_post(parent, xdup(&job, sizeof(job)), LANE_PROCESSES, NULL);
}

/* Builds one table in its file's lane, and then publishes it in the image's. */
struct table_job {
	struct process_job job;
	struct shared_file *file;
	u64 deadline; /* if its turn comes later, the table is left until a walk asks for it */
};

static bool build_and_publish(struct process_job *base)
{
	struct table_job *job = (struct table_job *)base;
	struct tracked *tracked = base->tracked;

	if (base->has_subject) {
		/* A new mapping that is not opened first would pass for one with no rules. */
		tracked_open(tracked);
		tracked->subject.process->tables_outdated = true;
		tracked_publish(tracked);
	} else if (clock_now() < job->deadline && !tracked->ended_at &&
		   !tracked->services->closing) {
		file_cache_load_table(tracked->services->files, job->file);
		tracked_pass_on(base, LANE_PROCESSES, NULL);
		return false;
	}
	shared_file_release(job->file);
	return true;
}

static void post_table(struct tracked *tracked, struct mapping *mapping, u64 deadline)
{
	struct table_job job = { { .run = build_and_publish }, mapping->file, deadline };

	if (!mapping->object || mapping->table_requested)
		return;
	mapping->table_requested = true;
	if (!shared_file_needs_table(mapping->file))
		return;
	shared_file_retain(job.file);
	tracked_post(tracked, xdup(&job, sizeof(job)), LANE_TABLES, job.file);
}

/*
 * A VM's own table is built however busy the machine is. The others may never be needed, and must
 * not keep a walk from the one that it waits for. So they have a deadline, and small ones go first.
 */
static void post_tables(struct tracked *tracked, const struct catch_up *request)
{
	struct process *process = tracked->subject.process;
	u64 deadline = clock_now() + request->table_time, small_total = 0;

	vec_for_each(mapping, &process->mappings) {
		owner_set found =
			mapping->object ? runtimes_in_file(process->files, mapping->file) : 0;

		services_load_steps(tracked->services, found);
		if (found)
			post_table(tracked, mapping, -1ULL);
	}
	vec_for_each(mapping, &process->mappings) {
		if (mapping->object && mapping_is_small(mapping) &&
		    small_total < SMALL_CODE_TOTAL) {
			small_total += mapping->end - mapping->start;
			post_table(tracked, mapping, request->every_small_table ? -1ULL : deadline);
		}
	}
	for (size_t i = process->mappings.count; i--;)
		post_table(tracked, &process->mappings.items[i], deadline);
	loader_dispatch(tracked->services->loader);
}

struct catch_up_job {
	struct process_job job;
	struct catch_up request;
	u64 posted_at;
	bool behind, has_replaced;
};

/* Whether the image is to be made ready before it is sampled. */
static bool is_eager(struct tracked *tracked, const struct catch_up *request)
{
	struct subject *subject = &tracked->subject;

	if (request->open)
		return true;
	if (request->eagerness == EAGER_NEVER ||
	    tracked->mappings_weighed == subject->process->mapping_changes)
		return false;
	tracked->mappings_weighed = subject->process->mapping_changes;
	process_hold_files(subject->process);
	return tracked->scanned && !tracked->ended_at &&
	       (request->eagerness == EAGER_ALL || subject_has_vm(subject));
}

static bool catch_up(struct process_job *base)
{
	struct catch_up_job *job = (struct catch_up_job *)base;
	struct tracked *tracked = base->tracked;
	struct subject *subject = &tracked->subject;
	bool eager = is_eager(tracked, &job->request);

	process_forget_replaced(subject->process, job->request.oldest_time);
	job->has_replaced = subject->process->replaced.count;
	if (tracked->ended_at || !(eager || subject->process->opened)) {
		tracked_withdraw(tracked);
		return true;
	}
	tracked_open(tracked);
	if (eager)
		post_tables(tracked, &job->request);
	if (clock_now() >= subject->refreshed_at + REFRESH_PERIOD || subject_is_behind(subject))
		subject_refresh(subject, 0);
	tracked_publish(tracked);
	base->job.urgent = job->behind = subject_is_behind(subject);
	return true;
}

static void caught_up(struct process_job *base)
{
	struct catch_up_job *job = (struct catch_up_job *)base;
	struct tracked *tracked = base->tracked;

	tracked->catch_ups--;
	tracked->has_replaced = job->has_replaced;
	tracked->unsettled_since =
		tracked->catch_ups || tracked->needs_catch_up ? job->posted_at : 0;
	job->request.done(job->request.arg, tracked, job->behind);
}

void upkeep_post_catch_up(struct tracked *tracked, const struct catch_up *request)
{
	struct catch_up_job job = { .job = { .run = catch_up, .finish = caught_up },
				    .request = *request,
				    .posted_at = clock_now() };

	records_post(tracked);
	tracked->catch_ups++;
	tracked->needs_catch_up = false;
	tracked->caught_up_at = job.posted_at;
	tracked->unsettled_since = tracked->unsettled_since ?: job.posted_at;
	tracked_post(tracked, xdup(&job, sizeof(job)), LANE_PROCESSES, NULL);
}

static bool close_image(struct process_job *job)
{
	tracked_close(job->tracked);
	return true;
}

static void free_image(struct process_job *job)
{
	tracked_destroy(job->tracked);
}

void upkeep_post_destroy(struct tracked *tracked)
{
	struct process_job job = { .run = close_image, .finish = free_image };

	tracked_post(tracked, xdup(&job, sizeof(job)), LANE_PROCESSES, NULL);
}
