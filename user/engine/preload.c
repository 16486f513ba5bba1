#include "engine/preload.h"

#include "base/clock.h"
#include "base/log.h"
#include "object/system_libc.h"

/* For how long the large tables of running processes are begun. */
#define TABLE_TIME (150 * MILLISECOND)
/* Up to this rate, the walks that lack a table are finished on the host for little. */
#define LOW_FREQUENCY 1000
/* A target whose files cannot be read must not keep the run from starting. */
#define PATIENCE (10 * SECOND)

struct file_job {
	struct job job;
	struct file_cache *files;
	char *path;
	const char *function; /* if not NULL, it is named, which reads the symbols and lines */
};

static bool read_file(struct job *base)
{
	CLEANUP(symbol_list_deinit) struct symbol_list names = { 0 };
	struct file_job *job = (struct file_job *)base;
	struct shared_file *file = file_cache_open_path(job->files, job->path);
	struct object_symbol symbol;
	bool found;

	if (!file || !file->object)
		return true;
	file_cache_load_table(job->files, file);
	object_lock(file->object);
	found = job->function && object_find_export(file->object, job->function, &symbol);
	object_unlock(file->object);
	runtimes_announce_file(job->files, file);
	if (found)
		file_cache_symbolize(job->files, file, symbol.address, &names);
	return true;
}

static void free_job(struct job *base)
{
	free(((struct file_job *)base)->path);
	free(base);
}

static void post_file(struct services *services, const char *path, const char *function)
{
	struct file_job *job = xcalloc(1, sizeof(*job));

	*job = (struct file_job){ { .run = read_file, .finish = free_job },
				  services->files,
				  xdup_string(path),
				  function };
	loader_post(services->loader, LANE_TABLES, job, &job->job);
}

/* What cannot be mended later is a sample of a runtime whose steps or offsets the kernel lacks. */
static bool has_runtimes(const struct services *services, const struct tracker *tracker)
{
	return !services->kernel_names.is_reading && tracker_is_caught_up(tracker) &&
	       walker_has_runtimes(&services->walker, services->steps_asked);
}

static bool may_leave_tables(const struct engine_options *options, const struct sampler *sampler,
			     const struct services *services)
{
	return options->scope->kind == SCOPE_PIDS && services->walker.kernel &&
	       sampler->programs == 1U << PROGRAM_PERF_EVENT && sampler->events.count == 1 &&
	       sampler->ticking && sampler->ticking->frequency <= LOW_FREQUENCY;
}

/*
 * The first names of the kernel and of libc take a tenth of a second each. During a run, the drain
 * would have to read the former itself, and every new process would wait for the latter.
 */
void preload(const struct engine_options *options, const struct sampler *sampler,
	     const struct forecast *forecast, const pid_list *pids, struct services *services,
	     struct tracker *tracker)
{
	bool is_hasty = may_leave_tables(options, sampler, services);
	u64 deadline = clock_now() + PATIENCE;
	AUTO_FREE char *libc = options->frugal ? NULL : system_libc_path();
	AUTO_FREE char *linker = options->frugal ? NULL : system_linker_path();

	for (size_t i = 0; i < options->preload_count; i++)
		post_file(services, options->preload[i], NULL);
	/* A command may live for less time than it takes to build the probed file's table. */
	vec_for_each(event, &sampler->events) {
		if (!event->probe || options->scope->kind != SCOPE_COMMAND)
			continue;
		vec_for_each(path, &event->probe->paths)
			post_file(services, *path, NULL);
	}
	if (sampler->hooked_events) {
		vec_for_each(path, &forecast->other_paths)
			post_file(services, *path, NULL);
	}
	vec_for_each(path, &forecast->paths)
		post_file(services, *path, NULL);
	if (options->scope->kind == SCOPE_PIDS) {
		vec_for_each(pid, pids)
			tracker_prepare(tracker, *pid, TABLE_TIME);
	}
	if (libc)
		post_file(services, libc,
			  options->scope->kind == SCOPE_PIDS ? NULL : "__libc_start_main");
	if (linker)
		post_file(services, linker, NULL);
	loader_dispatch(services->loader);
	if (options->event_count && !services->kernel_names.is_reading &&
	    (services->walker.kernel || host_walker_sees_kernel()))
		kernel_names_read_now(&services->kernel_names, NULL, 0);
	while (!loader_is_idle(services->loader) && clock_now() < deadline &&
	       !(is_hasty && has_runtimes(services, tracker))) {
		loader_wait(services->loader, 50);
		log_flush();
	}
	/* If the machine has filled the rings meanwhile, that loss must end before the run begins.
	 */
	tracker_read_records(tracker, clock_now());
}
