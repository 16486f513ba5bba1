#include "engine/tracked.h"

#include "base/threads.h"

/* The part of the budget, in eighths, that one process's runtimes may hold. */
#define LARGEST_SHARE 3
/* However short memory is, they may hold this much, or an equal part of a quarter of the budget. */
#define SMALL_ALLOWANCE (8 << 20)

static u32 next_era(void)
{
	static u32 last;

	return ++last;
}

void tracked_forget_contexts(struct tracked *tracked)
{
	hashmap_deinit(&tracked->contexts);
	tracked->context_era = next_era();
}

void tracked_forget_names(struct tracked *tracked)
{
	hashmap_deinit_and_free(&tracked->frames);
	tracked->services->names_bytes -= tracked->names_bytes;
	tracked->names_bytes = 0;
	tracked->naming_era = next_era();
	tracked_forget_contexts(tracked);
}

struct tracked *tracked_create(struct services *services, pid_t pid, u64 time)
{
	struct tracked *tracked = xcalloc(1, sizeof(*tracked));

	tracked->services = services;
	tracked->pid = pid;
	subject_init(&tracked->subject, process_create(pid, services->files));
	tracked->subject.process->wants_jvm_debug_info = services->jvm_debug_info;
	tracked->first_generation = process_next_generation();
	tracked->began_at = tracked->unload_checked_at = time;
	TAILQ_INIT(&tracked->waiting);
	tracked_forget_names(tracked);
	return tracked;
}

void tracked_close(struct tracked *tracked)
{
	if (!tracked->subject.process)
		return;
	tracked->services->open_count -= tracked->subject.process->opened;
	subject_deinit(&tracked->subject);
	tracked->subject.process = NULL;
	budget_charge(tracked->services->budget, USE_RUNTIMES, &tracked->charged, 0);
}

void tracked_destroy(struct tracked *tracked)
{
	tracked_close(tracked);
	tracked_forget_names(tracked);
	vec_for_each(record, &tracked->records)
		free((char *)record->mapping.path);
	vec_free(&tracked->records);
	vec_free(&tracked->unconfirmed);
	free(tracked->answered);
	free(tracked);
}

/* Lines give way to a runtime's names, and so does half of the symbols. */
static size_t allowance_for(const struct services *services, size_t held)
{
	const struct budget *budget = services->budget;
	s64 room = budget_room(budget, USE_RUNTIMES) +
		   (s64)(budget->used[USE_LINES] + budget->used[USE_LOADING] +
			 budget->used[USE_SYMBOLS] / 2);
	s64 least = MIN(SMALL_ALLOWANCE, budget->limit / 4 / (services->open_count + 1));

	return MIN((size_t)MAX((s64)held + room, least), budget->limit / 8 * LARGEST_SHARE);
}

static void keep_within_budget(struct tracked *tracked)
{
	struct services *services = tracked->services;
	struct subject *subject = &tracked->subject;
	struct process *process = subject->process;
	size_t held = subject_runtime_memory(subject);

	budget_charge(services->budget, USE_RUNTIMES, &tracked->charged,
		      sizeof(*tracked) + process_memory(process) + held);
	process->allowance = allowance_for(services, held);
	if (held > process->allowance) {
		subject_shrink(subject);
		services->budget->losses[LOSS_CACHES]++;
		budget_charge(services->budget, USE_RUNTIMES, &tracked->charged,
			      tracked->charged - held + subject_runtime_memory(subject));
	}
	if (process->names_dropped != tracked->names_dropped)
		services->budget->losses[LOSS_NAMES] +=
			process->names_dropped - tracked->names_dropped;
	tracked->names_dropped = process->names_dropped;
	file_cache_relieve(services->files);
}

static bool run_with_subject(struct process_job *job)
{
	struct tracked *tracked = job->tracked;
	struct process *process = tracked->subject.process;
	bool was_open = process->opened, ended;

	/* A job that is passed on may finish before this returns. */
	tracked->jobs++;
	tracked->working_since = clock_now();
	process->ended_at = tracked->ended_at;
	keep_within_budget(tracked);
	ended = job->run(job);
	if (tracked->subject.process) {
		tracked->services->open_count += process->opened - was_open;
		keep_within_budget(tracked);
	}
	tracked->working_since = 0;
	tracked->jobs--;
	return ended;
}

static bool run(struct job *base)
{
	struct process_job *job = (struct process_job *)base;

	return job->has_subject ? run_with_subject(job) : job->run(job);
}

static void finish(struct job *base)
{
	AUTO_FREE struct process_job *job = (struct process_job *)base;

	job->tracked->jobs--;
	if (job->finish)
		job->finish(job);
}

void tracked_pass_on(struct process_job *job, enum lane lane, const struct shared_file *file)
{
	struct tracked *tracked = job->tracked;

	job->has_subject = !file;
	loader_post(tracked->services->loader, lane, file ?: (const void *)tracked, &job->job);
}

void tracked_post(struct tracked *tracked, struct process_job *job, enum lane lane,
		  const struct shared_file *file)
{
	job->job.run = run;
	job->job.finish = finish;
	job->job.client = &tracked->client;
	job->tracked = tracked;
	tracked->jobs++;
	tracked_pass_on(job, lane, file);
}

void tracked_scan(struct tracked *tracked)
{
	struct process *process = tracked->subject.process;

	if (!tracked->scanned && !process->ended_at)
		process_read_mappings(process);
	tracked->scanned = true;
}

void tracked_open(struct tracked *tracked)
{
	struct subject *subject = &tracked->subject;

	tracked_scan(tracked);
	if (!subject->refreshed_at || subject->mappings_seen != subject->process->mapping_changes)
		subject_refresh(subject, 0);
}

void tracked_withdraw(struct tracked *tracked)
{
	LOCKED(&tracked->services->publishing);

	if (tracked->published || tracked->inherited)
		walker_withdraw(&tracked->services->walker, tracked->pid);
	tracked->published = 0;
	tracked->inherited = false;
}

void tracked_publish(struct tracked *tracked)
{
	struct services *services = tracked->services;
	struct process *process = tracked->subject.process;

	vec_for_each(mapping, &process->mappings) {
		if (mapping->object)
			services_load_steps(services,
					    runtimes_announce_file(services->files, mapping->file));
	}
	if (!process->opened || tracked->ended_at)
		return;
	process_update_tables(process);
	services_load_steps(services, process->tables.owners);

	LOCKED(&services->publishing);

	if (tracked->ended_at || tracked->superseded ||
	    tracked->published == process->tables.generation)
		return;
	/* The tracker runs behind the kernel, where the pid may be another image's by now. */
	tracked->superseded = sideband_replaces(services->sideband, tracked->pid);
	if (tracked->superseded ||
	    walker_publish(&services->walker, tracked->pid, &process->tables))
		return;
	tracked->published = process->tables.generation;
	tracked->inheritable = process->tables.inherited;
	tracked->published_at = clock_now();
}
