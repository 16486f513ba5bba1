#include "engine/preload.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <pthread.h>

#include "base/clock.h"

#define PRELOAD_TIME (150 * MILLISECOND)

static struct object *preload_file(struct file_cache *files, const char *path)
{
	struct shared_file *file = file_cache_open_path(files, path);

	if (!file)
		return NULL;
	file_cache_load_table(files, file);
	return file->object;
}

static void warm_libc(struct file_cache *files)
{
	CLEANUP(symbol_list_deinit) struct symbol_list names = { 0 };
	struct object *libc = NULL;
	struct object_symbol start;
	Dl_info ours;

	if (dladdr(gnu_get_libc_version(), &ours))
		libc = preload_file(files, ours.dli_fname);
	if (libc && object_find_export(libc, "__libc_start_main", &start))
		object_symbolize(libc, start.address, &names);
}

static void *warm_kernel(void *kallsyms)
{
	const char *module;

	kallsyms_find(kallsyms, 0, &module);
	return NULL;
}

/*
 * The first names of the kernel and of libc take a tenth of a second each. During a run, new
 * processes would wait that long for their tables, and short-lived code for its names.
 */
void preload(const struct engine_options *options, const pid_list *pids, struct file_cache *files,
	     struct tracker *tracker, struct namer *namer)
{
	u64 deadline = clock_now() + PRELOAD_TIME;
	pthread_t beside;
	bool reading = options->event && !options->frugal &&
		       pthread_create(&beside, NULL, warm_kernel, &namer->kallsyms) == 0;

	for (size_t i = 0; i < options->preload_count; i++)
		preload_file(files, options->preload[i]);
	if (options->scope->kind == SCOPE_PIDS) {
		vec_for_each(pid, pids)
			tracker_prepare(tracker, *pid, deadline);
	}
	if (!options->frugal)
		warm_libc(files);
	if (reading)
		pthread_join(beside, NULL);
}
