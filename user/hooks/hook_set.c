#include "hooks/hook_set.h"

#include <errno.h>
#include <sys/mman.h>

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

static bool has_hooks(const struct searched_file *file)
{
	return file->hooked.search.hooks.count;
}

static void detach(struct hook_set *set, struct searched_file *file)
{
	probe_reach_deinit(&file->reach);
	hooked_file_detach(&file->hooked, set->kernel);
}

static void destroy_file(struct hook_set *set, struct searched_file *file)
{
	detach(set, file);
	write_guard_deinit(&file->guard);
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

/* A file gets a new identity with a new time, although its probes stay where they are. */
static struct searched_file *find_touched(struct hook_set *set, int fd, u64 identity)
{
	struct stat status = { 0 };

	fstat(fd, &status);
	hashmap_for_each(entry, &set->files) {
		struct searched_file *file = entry->pointer;

		if (has_hooks(file) && file->guard.status.st_ino == status.st_ino &&
		    identity_of(set, object_fd(file->hooked.search.file->object)) == identity)
			return file;
	}
	return NULL;
}

static struct searched_file *search_file(const struct hook_set *set, struct probe_file *opened)
{
	struct searched_file *file = xcalloc(1, sizeof(*file));
	bool takes_every_call = !kernel_control(set->kernel)->sample_bytes;

	write_guard_init(&file->guard, opened->path);
	hooked_file_init(&file->hooked, opened,
			 set->events | (takes_every_call ? HOOKS_SAMPLE_EVERY_CALL : 0));
	if (!has_hooks(file))
		write_guard_deinit(&file->guard);
	return file;
}

struct searched_file *hook_set_add(struct hook_set *set, int fd, const char *path, int root)
{
	AUTO_CLOSE int owned = fd;
	struct searched_file *file;
	struct probe_file *opened;
	u64 identity;

	if (fd < 0)
		return NULL;
	identity = identity_of(set, fd);
	file = hashmap_get(&set->files, identity) ?: find_touched(set, fd, identity);
	if (file || probe_file_open(take_fd(&owned), path, root, &opened))
		return file;
	file = search_file(set, opened);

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

static bool forget_those(struct hook_set *set,
			 bool (*is_obsolete)(const struct searched_file *file))
{
	AUTO_VEC VEC(u64) obsolete = { 0 };

	/* A file system may hang, so the lock is not held while it is asked. */
	hashmap_for_each(entry, &set->files) {
		if (is_obsolete(entry->pointer))
			vec_push(&obsolete, entry->key);
	}
	vec_for_each(key, &obsolete) {
		LOCKED(&set->lock);

		destroy_file(set, hashmap_get(&set->files, *key));
		hashmap_remove(&set->files, *key);
	}
	return obsolete.count;
}

static bool is_unmapped(const struct searched_file *file)
{
	return !file->is_mapped;
}

void hook_set_forget_unmapped(struct hook_set *set)
{
	forget_those(set, is_unmapped);
	hashmap_for_each(entry, &set->files)
		((struct searched_file *)entry->pointer)->is_mapped = false;
}

static bool tell_if_written(const struct searched_file *file)
{
	if (!has_hooks(file) || !write_guard_has_writer(&file->guard))
		return false;
	log_info("%s is being written, so its probes are removed until it is searched again",
		 file->hooked.name);
	return true;
}

bool hook_set_forget_written(struct hook_set *set)
{
	return forget_those(set, tell_if_written);
}

/* Breakpoints are in private copies of pages, and the file's own pages take the place of those. */
static int drop_own_breakpoints(void *arg, const struct proc_mapping *mapping)
{
	const struct probe_file *file = arg;

	if (mapping->executable && mapping->inode == file->inode)
		madvise((void *)mapping->start, mapping->end - mapping->start, MADV_DONTNEED);
	return 0;
}

static int attach(struct hook_set *set, struct searched_file *file, const pid_list *pids)
{
	int err = hooked_file_attach(&file->hooked, set->kernel, pids, set->tracefs);

	if (err)
		return err;
	if (pids)
		probe_reach_init(&file->reach, &file->hooked.uprobes);
	else
		proc_each_mapping(getpid(), drop_own_breakpoints, file->hooked.search.file);
	return 0;
}

int hook_set_attach(struct hook_set *set, const pid_list *pids,
		    void (*on_attached)(const struct searched_file *file))
{
	LOCKED(&set->lock);
	int result = 0;

	hashmap_for_each(entry, &set->files) {
		struct searched_file *file = entry->pointer;
		int err;

		if (set->is_stopped || !has_hooks(file) || file->hooked.is_attached ||
		    file->has_failed)
			continue;
		err = attach(set, file, pids);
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

void hook_set_follow(struct hook_set *set, const pid_list *pids, const fork_list *forks,
		     bool anchors_all)
{
	LOCKED(&set->lock);

	hashmap_for_each(entry, &set->files) {
		struct searched_file *file = entry->pointer;
		struct uprobes *uprobes = &file->hooked.uprobes;

		if (!file->hooked.is_attached)
			continue;
		probe_reach_update(&file->reach, uprobes, pids, forks);
		if (anchors_all || uprobes->needs_anchors)
			uprobes_anchor(uprobes, pids);
	}
}

void hook_set_stop(struct hook_set *set)
{
	LOCKED(&set->lock);

	set->is_stopped = true;
	hashmap_for_each(entry, &set->files) {
		struct searched_file *file = entry->pointer;

		detach(set, file);
		write_guard_release(&file->guard);
	}
}
