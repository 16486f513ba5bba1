#include "hooks/hook_set.h"

#include <errno.h>

#include "base/log.h"
#include "base/threads.h"
#include "hash.h"
#include "kernel/sampled_event.h"
#include "os/tracefs.h"

int hook_set_init(struct hook_set *set, struct kernel *kernel, u32 events)
{
	*set = (struct hook_set){ .kernel = kernel,
				  .events = events,
				  .tracefs = tracefs_open(),
				  .lock = PTHREAD_MUTEX_INITIALIZER };
	if (set->tracefs < 0)
		return log_failure(
			set->tracefs,
			"-e %s cannot define uprobes: %s; run as root, or mount tracefs on /sys/kernel/tracing",
			hooked_event_name(__builtin_ctz(events)), strerror(-set->tracefs));
	return 0;
}

static void destroy_file(struct hook_set *set, struct searched_file *file)
{
	hooked_file_detach(&file->hooked, set->kernel);
	hooked_file_deinit(&file->hooked);
	free(file);
}

void hook_set_deinit(struct hook_set *set)
{
	hashmap_for_each(entry, &set->files)
		destroy_file(set, entry->pointer);
	hashmap_deinit(&set->files);
	cleanup_close(&set->tracefs);
}

/*
 * Each overlay gives the file of a shared layer a device of its own, but a probe is set in the file
 * below. Two probes there would count everything twice.
 */
static u64 identity_of(const struct hook_set *set, int fd)
{
	struct stat status = { 0 };

	fstat(fd, &status);
	return kernel_known_code_key(set->kernel, fd, 0)
		       ?: status.st_dev * HASH_GOLDEN_RATIO + status.st_ino;
}

struct searched_file *hook_set_add(struct hook_set *set, int fd, const char *path, int root)
{
	AUTO_CLOSE int owned = fd;
	u64 identity = fd < 0 ? 0 : identity_of(set, fd);
	struct searched_file *file = hashmap_get(&set->files, identity);
	struct probe_file *opened;

	if (file || fd < 0 || probe_file_open(take_fd(&owned), path, root, &opened))
		return file;
	file = xcalloc(1, sizeof(*file));
	hooked_file_init(
		&file->hooked, opened,
		set->events |
			(kernel_control(set->kernel)->sample_bytes ? 0 : HOOKS_SAMPLE_EVERY_CALL));

	LOCKED(&set->lock);

	hashmap_put(&set->files, identity)->pointer = file;
	return file;
}

void hook_set_note_mapped(struct hook_set *set, struct searched_file *file)
{
	const struct hook_search *search = &file->hooked.search;

	file->is_mapped = true;
	set->served |= search->served;
	for (int event = 0; event < HOOKED_COUNT && !file->was_told; event++) {
		if (!search->why[event])
			continue;
		set->explained |= 1U << event;
		log_warning("-e %s misses what happens in %s: %s", hooked_event_name(event),
			    file->hooked.name, search->why[event]);
	}
	file->was_told = true;
}

void hook_set_forget_unmapped(struct hook_set *set)
{
	struct hashmap kept = { 0 };
	LOCKED(&set->lock);

	hashmap_for_each(entry, &set->files) {
		struct searched_file *file = entry->pointer;

		if (!file->is_mapped) {
			destroy_file(set, file);
			continue;
		}
		file->is_mapped = false;
		hashmap_put(&kept, entry->key)->pointer = file;
	}
	hashmap_deinit(&set->files);
	set->files = kept;
}

int hook_set_attach(struct hook_set *set, const pid_list *pids,
		    void (*on_attached)(const struct searched_file *file))
{
	LOCKED(&set->lock);
	int result = 0;

	hashmap_for_each(entry, &set->files) {
		struct searched_file *file = entry->pointer;
		int err;

		if (set->is_stopped || !file->hooked.search.hooks.count ||
		    file->hooked.is_attached || file->has_failed)
			continue;
		err = hooked_file_attach(&file->hooked, set->kernel, pids, set->tracefs);
		/* Those processes have ended, and the next one to map the file gets its probes. */
		if (err == -ESRCH)
			continue;
		file->has_failed = err;
		if (err)
			result = log_failure(err, "cannot set probes in %s: %s", file->hooked.name,
					     links_explain(err));
		else if (on_attached)
			on_attached(file);
	}
	return result;
}

bool hook_set_anchor(struct hook_set *set, const pid_list *pids, bool always)
{
	LOCKED(&set->lock);
	bool was_needed = false;

	hashmap_for_each(entry, &set->files) {
		struct hooked_file *hooked = &((struct searched_file *)entry->pointer)->hooked;

		if (!hooked->is_attached || !(always || hooked->uprobes.needs_anchors))
			continue;
		uprobes_anchor(&hooked->uprobes, pids);
		was_needed = true;
	}
	return was_needed;
}

void hook_set_stop(struct hook_set *set)
{
	LOCKED(&set->lock);

	set->is_stopped = true;
	hashmap_for_each(entry, &set->files)
		hooked_file_detach(&((struct searched_file *)entry->pointer)->hooked, set->kernel);
}
