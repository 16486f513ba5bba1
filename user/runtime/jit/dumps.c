#include "runtime/jit/dumps.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdint.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "os/files.h"

/* A file's time and a process's start are each up to a clock tick early. */
#define TICK_SLACK (20 * MILLISECOND)

struct mapped_dump {
	struct dump_file file;
	struct jitdump dump;
};

static u64 start_of(const struct process *process)
{
	u64 since_boot, age;

	if (process->born_at || proc_start_time(process->pid, &since_boot))
		return process->born_at;
	age = clock_read(CLOCK_BOOTTIME) - since_boot;
	return clock_now() - MIN(age, clock_now());
}

void dumps_init(struct dumps *dumps, struct process *process, struct code_map *codes)
{
	*dumps = (struct dumps){
		.process = process,
		.codes = codes,
		.started_at = start_of(process),
		.map_file.path = xformat("/tmp/perf-%d.map", process->inner_pid),
	};
}

void dumps_deinit(struct dumps *dumps)
{
	if (dumps->map_file.open)
		perf_map_deinit(&dumps->map);
	free(dumps->map_file.path);
	for (size_t i = 0; i < dumps->mapped_count; i++) {
		if (dumps->mapped[i]->file.open)
			jitdump_deinit(&dumps->mapped[i]->dump);
		free(dumps->mapped[i]->file.path);
		free(dumps->mapped[i]);
	}
	hashmap_deinit(&dumps->examined);
}

static void refuse(const struct dumps *dumps, struct dump_file *file, const char *problem)
{
	if (!file->problem)
		log_warning("process %d: not reading %s: %s", dumps->process->pid, file->path,
			    problem);
	file->problem = problem;
}

/* Whether what an attempt to open `file` gave may be read. */
static bool admit(const struct dumps *dumps, struct dump_file *file, int fd, struct stat *status)
{
	if (fd == -ENOENT)
		return false;
	if (fd == -EINVAL)
		refuse(dumps, file, "it is not a regular file");
	else if (fd < 0 || fstat(fd, status))
		refuse(dumps, file, strerrordesc_np(fd < 0 ? -fd : errno));
	else if (status->st_uid && status->st_uid != dumps->process->uid)
		refuse(dumps, file, "it belongs neither to the process's user nor to root");
	else
		return true;
	return false;
}

static void check_poll(const struct dumps *dumps, struct dump_file *file, int err)
{
	if (err)
		refuse(dumps, file, err == -EFBIG ? "it is over 4 GiB" : strerrordesc_np(-err));
}

static int open_in_target(const struct process *process, const char *path)
{
	return process->root_fd < 0 ? -ENOENT : file_open_in_root(process->root_fd, path);
}

/* Opens the file at the perf map's path, unless it is the one that is open. */
static void seek_map(struct dumps *dumps)
{
	struct dump_file *file = &dumps->map_file;
	AUTO_CLOSE int fd = open_in_target(dumps->process, file->path);
	struct stat status;

	dumps->map_sought_at = clock_now();
	if (!admit(dumps, file, fd, &status) ||
	    (file->open && file->device == status.st_dev && file->inode == status.st_ino))
		return;
	if (file->open)
		perf_map_replace(&dumps->map, take_fd(&fd));
	else
		perf_map_init(&dumps->map, dumps->codes, take_fd(&fd), dumps->started_at);
	*file = (struct dump_file){ file->path, status.st_dev, status.st_ino, true, NULL };

	/* An earlier process had this pid. Ours may yet append to its file, or write it anew. */
	if (monotonic_from_file_time(&status.st_mtim) + TICK_SLACK < dumps->started_at) {
		tail_skip(&dumps->map.tail);
		refuse(dumps, file, "it is older than the process");
	}
}

static void poll_map(struct dumps *dumps)
{
	struct dump_file *file = &dumps->map_file;
	u64 accepted = dumps->map.accepted;

	/* A deleted or renamed file is read to its end first: its writer may still use it. */
	if (file->open)
		check_poll(dumps, file, perf_map_poll(&dumps->map));
	if (!file->open ||
	    (!tail_is_behind(&dumps->map.tail) &&
	     (dumps->map.tail.unlinked || clock_now() - dumps->map_sought_at >= SECOND))) {
		seek_map(dumps);
		if (!file->open)
			return;
		check_poll(dumps, file, perf_map_poll(&dumps->map));
	}
	if (dumps->map.accepted != accepted)
		file->problem = NULL;
	if (!tail_is_behind(&dumps->map.tail))
		perf_map_warn(&dumps->map, file->path);
}

static int open_mapped(const struct process *process, const struct mapping *mapping)
{
	int fd = proc_open_mapped(process->pid, mapping->start, mapping->end);
	struct stat status;

	if (fd >= 0 && !fstat(fd, &status) && status.st_ino == mapping->inode)
		return fd;
	cleanup_close(&fd);
	/* Some JITs unmap the file at once, since perf needs only the event. */
	return open_in_target(process, mapping->path);
}

/* The name counts too, because the header may still be in the writer's buffer. */
static bool is_jitdump(const struct mapping *mapping, int fd)
{
	u32 magic;

	if (!fnmatch("*/jit-*.dump*", mapping->path, 0))
		return true;
	return fd >= 0 && pread(fd, &magic, sizeof(magic), 0) == sizeof(magic) &&
	       jitdump_has_magic(&magic, sizeof(magic));
}

void dumps_examine(struct dumps *dumps, const struct mapping *mapping)
{
	u64 key = XXH3_64bits((u64[]){ mapping->device, mapping->inode }, 2 * sizeof(u64));
	struct mapped_dump *mapped;
	AUTO_CLOSE int fd = -1;
	struct stat status;

	if (!mapping->inode || mapping->offset || dumps->mapped_count == JITDUMP_COUNT_LIMIT ||
	    hashmap_find(&dumps->examined, key))
		return;
	hashmap_put(&dumps->examined, key);
	fd = open_mapped(dumps->process, mapping);
	if (!is_jitdump(mapping, fd))
		return;
	mapped = dumps->mapped[dumps->mapped_count++] = xcalloc(1, sizeof(*mapped));
	mapped->file.path = xdup_string(mapping->path);
	mapped->file.open = admit(dumps, &mapped->file, fd, &status);
	if (mapped->file.open)
		jitdump_init(&mapped->dump, dumps->codes, take_fd(&fd), dumps->started_at);
}

void dumps_poll(struct dumps *dumps)
{
	poll_map(dumps);
	for (size_t i = 0; i < dumps->mapped_count; i++) {
		struct mapped_dump *mapped = dumps->mapped[i];

		if (!mapped->file.open)
			continue;
		check_poll(dumps, &mapped->file, jitdump_poll(&mapped->dump));
		if (!tail_is_behind(&mapped->dump.tail))
			jitdump_warn(&mapped->dump, mapped->file.path);
	}
}

bool dumps_are_behind(const struct dumps *dumps)
{
	bool behind = tail_is_behind(&dumps->map.tail);

	for (size_t i = 0; i < dumps->mapped_count; i++)
		behind |= tail_is_behind(&dumps->mapped[i]->dump.tail);
	return behind;
}

u64 dumps_read_until(const struct dumps *dumps, enum code_source source)
{
	u64 until = UINT64_MAX;

	if (source == SOURCE_PERF_MAP && dumps->map_file.open)
		return dumps->map.tail.polled_at;
	for (size_t i = 0; source == SOURCE_JITDUMP && i < dumps->mapped_count; i++) {
		if (dumps->mapped[i]->file.open)
			until = MIN(until, dumps->mapped[i]->dump.tail.polled_at);
	}
	return until;
}

size_t dumps_memory(const struct dumps *dumps)
{
	size_t size = dumps->map.tail.pending.capacity +
		      dumps->examined.capacity * sizeof(struct hashmap_entry);

	for (size_t i = 0; i < dumps->mapped_count; i++) {
		const struct jitdump *dump = &dumps->mapped[i]->dump;

		size += sizeof(struct mapped_dump) + dump->tail.pending.capacity +
			dump->lines.size + dump->unwinding.size;
	}
	return size;
}

bool dumps_active(const struct dumps *dumps)
{
	bool active = dumps->map_file.open && !dumps->map_file.problem;

	for (size_t i = 0; i < dumps->mapped_count; i++)
		active |= dumps->mapped[i]->file.open && !dumps->mapped[i]->dump.failure;
	return active;
}

static void describe_file(const struct dump_file *file, const char *kind, u64 accepted,
			  const struct skipped *skipped, FILE *out)
{
	AUTO_FREE char *path = text_sanitize(xdup_string(file->path));

	if (file->problem)
		fprintf(out, "%s %s is not read: %s\n", kind, path, file->problem);
	else if (file->open)
		fprintf(out, "%s %s: %llu read, %llu skipped\n", kind, path, accepted,
			skipped->count);
}

void dumps_describe(const struct dumps *dumps, FILE *out)
{
	describe_file(&dumps->map_file, "perf map", dumps->map.accepted, &dumps->map.skipped, out);
	for (size_t i = 0; i < dumps->mapped_count; i++) {
		const struct mapped_dump *mapped = dumps->mapped[i];

		describe_file(&mapped->file, "jitdump", mapped->dump.accepted,
			      &mapped->dump.skipped, out);
	}
}
