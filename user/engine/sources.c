#include "engine/sources.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <xxhash.h>

#include "base/clock.h"
#include "os/files.h"
#include "profile/source.h"

#define FILE_COUNT_LIMIT 16384
#define FILE_SIZE_LIMIT (16 << 20)
#define TOTAL_SIZE_LIMIT (512 << 20)
/* /proc rounds a process's start down to a tick, and its script may be just as new. */
#define START_SLACK (20 * MILLISECOND)

struct source_job {
	struct job job;
	struct services *services;
	struct sources *sources;
	struct profile_source source; /* it owns the path */
	char *module;		      /* of native code; else NULL */

	/* What the process said just before. It may be gone by the time that this job runs. */
	pid_t pid, relative;
	uid_t uid;
	bool has_our_root;
	char *folder;		  /* its current one, or NULL */
	u64 code_start, code_end; /* of a mapping of the module */
};

/* The first half, which has the process's subject and opens no file. */
struct asking_job {
	struct process_job job;
	struct source_job *reading;
};

void sources_deinit(struct sources *sources)
{
	hashmap_deinit(&sources->seen);
}

/* When the process began to run its program, on the wall clock; or 0. */
static u64 start_of(const struct process *process)
{
	u64 now = clock_read(CLOCK_REALTIME), since_boot;

	if (process->born_at)
		return now - (clock_now() - process->born_at);
	if (proc_start_time(process->pid, &since_boot))
		return 0;
	return now - (clock_read(CLOCK_BOOTTIME) - since_boot) + START_SLACK;
}

static bool is_our_root(int root_fd)
{
	struct stat ours, its;

	return !fstat(root_fd, &its) && !stat("/", &ours) && its.st_dev == ours.st_dev &&
	       its.st_ino == ours.st_ino;
}

static bool ask_process(struct process_job *base)
{
	const struct process *process = base->tracked->subject.process;
	struct source_job *job = ((struct asking_job *)base)->reading;

	job->pid = process->pid;
	job->relative = process->relative;
	job->uid = process->uid;
	job->has_our_root = is_our_root(process->root_fd);
	if (*job->source.path != '/')
		job->folder = proc_current_folder(process->pid);
	if (!job->module)
		job->source.code_time = start_of(process);
	vec_for_each(mapping, &process->mappings) {
		if (job->module && !strcmp(mapping->path, job->module)) {
			job->code_start = mapping->start;
			job->code_end = mapping->end;
		}
	}
	/* All have one key, so a file that never comes holds up only the other source files. */
	loader_post(job->services->loader, LANE_NAMES, job->sources, &job->job);
	return true;
}

static int open_root(const struct source_job *job)
{
	int root = proc_open_root(job->pid);

	if (root < 0 && job->has_our_root)
		return open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return root < 0 && job->relative ? proc_open_root(job->relative) : root;
}

/* The mapped file comes first, since its path may lead to a later build by now. */
static u64 build_time(const struct source_job *job, int root)
{
	AUTO_CLOSE int fd = proc_open_mapped(job->pid, job->code_start, job->code_end);
	struct stat status;

	if (fd < 0)
		fd = file_open_in_root(root, job->module);
	return fstat(fd, &status) ? 0 : clock_nanoseconds(status.st_mtim);
}

static int open_source(const struct source_job *job, int root)
{
	int fd = -1;

	if (*job->source.path == '/')
		return file_open_in_root(root, job->source.path);
	for (size_t i = 0; i < ARRAY_SIZE(source_roots) && job->folder && fd < 0; i++) {
		AUTO_FREE char *path =
			xformat("%s%s%s", job->folder, source_roots[i], job->source.path);

		fd = file_open_in_root(root, path);
	}
	return fd;
}

/*
 * The target chooses the path. It must not have us read what is another user's secret, nor a file
 * of the kernel's, where reading has effects. Those in /proc have the size 0.
 */
static bool may_read(const struct source_job *job, int fd, const struct stat *status)
{
	struct statfs system;

	return status->st_size > 0 && status->st_size <= FILE_SIZE_LIMIT &&
	       job->sources->bytes_read < TOTAL_SIZE_LIMIT &&
	       (status->st_mode & S_IROTH || status->st_uid == job->uid || !job->uid) &&
	       !fstatfs(fd, &system) && system.f_type != SYSFS_MAGIC &&
	       system.f_type != PROC_SUPER_MAGIC;
}

static void read_source(struct source_job *job)
{
	AUTO_CLOSE int root = open_root(job);
	AUTO_CLOSE int fd = root < 0 ? -1 : open_source(job, root);
	AUTO_FREE char *text = NULL;
	struct stat status;
	size_t size;

	if (job->module && root >= 0)
		job->source.code_time = build_time(job, root);
	if (fstat(fd, &status) || !may_read(job, fd, &status))
		return;
	fcntl(fd, F_SETFL, O_NONBLOCK | O_NOATIME);
	if (file_read_all(fd, FILE_SIZE_LIMIT, &text, &size))
		return;
	job->sources->bytes_read += size;
	job->source.fingerprint = source_fingerprint(text, size);
	job->source.modified_at = clock_nanoseconds(status.st_mtim);
	job->source.replaced_at = clock_nanoseconds(status.st_ctim);
}

static bool run(struct job *base)
{
	struct source_job *job = (struct source_job *)base;

	if (!job->services->closing)
		read_source(job);
	return true;
}

static void finish(struct job *base)
{
	struct source_job *job = (struct source_job *)base;

	if (job->source.fingerprint || job->source.code_time)
		profile_add_source(*job->sources->profile, &job->source);
	job->sources->unfinished--;
	free((char *)job->source.path);
	free(job->module);
	free(job->folder);
	free(job);
}

void sources_add(struct sources *sources, struct tracked *tracked, const struct symbol *frame)
{
	struct source_job job = { .job = { .run = run, .finish = finish },
				  .services = tracked->services,
				  .sources = sources };
	struct asking_job asking = { .job.run = ask_process };
	AUTO_FREE char *path = NULL;

	if (!frame->file || !*frame->file || sources->seen.count == FILE_COUNT_LIMIT)
		return;
	path = source_path(frame);
	if (hashmap_put(&sources->seen, XXH3_64bits(path, strlen(path)))->value++)
		return;
	job.source.path = TAKE(path);
	if (frame->language == LANGUAGE_NATIVE)
		job.module = xdup_string(frame->module ?: "");
	sources->unfinished++;
	asking.reading = xdup(&job, sizeof(job));
	tracked_post(tracked, xdup(&asking, sizeof(asking)), LANE_PROCESSES, NULL);
}
