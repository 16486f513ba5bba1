#include "agent/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "agent/memory_limits.h"
#include "base/log.h"
#include "base/threads.h"
#include "profile/recording.h"

#define DRAFT ".unspool-draft"
#define LOCK ".unspool-lock"
/* Only the oldest files are listed in memory. The folder is read again when they are used up. */
#define LIST_LIMIT 8192

_Static_assert(LIST_LIMIT * sizeof(struct spool_file) <= SPOOL_MEMORY_LIMIT, "the list must fit");

struct spool {
	const char *folder, *prefix;
	int folder_fd, lock_fd;
	u64 cap;
	struct metrics *metrics;
	_Atomic size_t memory;

	pthread_mutex_t lock;
	VEC(struct spool_file) files; /* oldest first, which is by name */
	struct spool_file taken;      /* not among `files`, but within the cap */
	bool has_unlisted;	      /* there are files that are newer than all of `files` */
	bool failing;
};

static void shorten_list(struct spool *spool)
{
	spool->files.count = LIST_LIMIT / 2;
	spool->has_unlisted = true;
}

/* Whether the file may be newer than one that is not listed, so that it must wait with those. */
static bool is_past_list(const struct spool *spool, const struct spool_file *file)
{
	size_t count = spool->files.count;

	return spool->has_unlisted &&
	       (!count || strcmp(file->name, spool->files.items[count - 1].name) > 0);
}

static void insert(struct spool *spool, const struct spool_file *file)
{
	struct spool_file *place;

	if (spool->files.count == LIST_LIMIT)
		shorten_list(spool);
	if (is_past_list(spool, file))
		return;
	place = vec_extend(&spool->files, 1);
	for (; place > spool->files.items && strcmp(place[-1].name, file->name) > 0; place--)
		*place = place[-1];
	*place = *file;
	spool->memory = spool->files.capacity * sizeof(*file);
}

static struct spool_file pop_oldest(struct spool *spool)
{
	struct spool_file *files = spool->files.items, oldest = files[0];

	memmove(files, files + 1, --spool->files.count * sizeof(*files));
	return oldest;
}

static void count_in(struct spool *spool, const struct spool_file *file)
{
	spool->metrics->folder_bytes += file->bytes;
	spool->metrics->folder_samples += file->samples;
}

static void remove_file(struct spool *spool, const struct spool_file *file)
{
	/* A file that cannot be removed would come back each time that the folder is read. */
	if (unlinkat(spool->folder_fd, file->name, 0) && errno != ENOENT)
		spool->has_unlisted = false;
	spool->metrics->folder_bytes -= file->bytes;
	spool->metrics->folder_samples -= file->samples;
}

static void drop_oldest(struct spool *spool)
{
	struct spool_file oldest = pop_oldest(spool);

	remove_file(spool, &oldest);
	spool->metrics->dropped_samples[DROP_FULL] += oldest.samples;
}

/* False if `name` is not that of one of the spool's files. */
static bool describe(const struct spool *spool, const char *name, struct spool_file *out)
{
	char samples[21];
	struct stat status;
	int end = 0;

	if (!starts_with(name, spool->prefix) || strlen(name) >= sizeof(out->name) ||
	    sscanf(name + strlen(spool->prefix), "-%*8[0-9]T%*6[0-9].%*9[0-9]Z-%20[0-9].data%n",
		   samples, &end) != 1 ||
	    !end || name[strlen(spool->prefix) + end] ||
	    fstatat(spool->folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) ||
	    !S_ISREG(status.st_mode))
		return false;
	memcpy(out->name, name, strlen(name) + 1);
	out->bytes = status.st_size;
	out->samples = strtoull(samples, NULL, 10);
	return true;
}

static int compare_names(const void *left, const void *right)
{
	const struct spool_file *a = left, *b = right;

	return strcmp(a->name, b->name);
}

/* Fills the list, which must be empty, and counts the folder's bytes and samples anew. */
static int list_folder(struct spool *spool)
{
	int fd = openat(spool->folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	u64 bytes = spool->taken.bytes, samples = spool->taken.samples;

	if (!folder) {
		int err = -errno;

		cleanup_close(&fd);
		return err;
	}
	spool->has_unlisted = false;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		struct spool_file file;

		if (!describe(spool, entry->d_name, &file) || !strcmp(file.name, spool->taken.name))
			continue;
		bytes += file.bytes;
		samples += file.samples;
		if (spool->files.count == LIST_LIMIT) {
			vec_sort(&spool->files, compare_names);
			shorten_list(spool);
		}
		vec_push(&spool->files, file);
	}
	closedir(folder);
	vec_sort(&spool->files, compare_names);
	if (spool->has_unlisted)
		shorten_list(spool);
	spool->memory = spool->files.capacity * sizeof(struct spool_file);
	spool->metrics->folder_bytes = bytes;
	spool->metrics->folder_samples = samples;
	return 0;
}

static bool has_files(struct spool *spool)
{
	if (!spool->files.count && spool->has_unlisted)
		list_folder(spool);
	return spool->files.count;
}

static void make_room(struct spool *spool, u64 bytes)
{
	while (has_files(spool) && spool->metrics->folder_bytes + bytes > spool->cap)
		drop_oldest(spool);
}

static int adopt_all(struct spool *spool)
{
	int err = list_folder(spool);

	if (err)
		return log_failure(err, "cannot list %s: %s", spool->folder, strerror(-err));
	unlinkat(spool->folder_fd, DRAFT, 0);
	make_room(spool, 0);
	return 0;
}

static void make_folders(const char *folder)
{
	AUTO_FREE char *path = xformat("%s/", folder);

	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, slash[1] ? 0755 : 0700);
		*slash = '/';
	}
}

/* A lock of fcntl() is not inherited, so a command that outlives the agent cannot hold it. */
static int lock_folder(struct spool *spool)
{
	make_folders(spool->folder);
	spool->folder_fd = open(spool->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (spool->folder_fd >= 0)
		spool->lock_fd = openat(spool->folder_fd, LOCK,
					O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (spool->lock_fd < 0)
		return log_failure(-errno, "cannot keep recordings in %s: %s; choose another --dir",
				   spool->folder, strerror(errno));
	if (lockf(spool->lock_fd, F_TLOCK, 0))
		return log_failure(-EBUSY, "another agent uses %s; choose another --dir",
				   spool->folder);
	return 0;
}

int spool_open(const char *folder, const char *prefix, u64 cap, struct metrics *metrics,
	       struct spool **out)
{
	AUTO(spool) struct spool *spool = xcalloc(1, sizeof(*spool));
	int err;

	*spool = (struct spool){
		.folder = folder,
		.prefix = prefix,
		.folder_fd = -1,
		.lock_fd = -1,
		.cap = cap,
		.metrics = metrics,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	err = lock_folder(spool) ?: adopt_all(spool);
	if (!err)
		*out = TAKE(spool);
	return err;
}

void spool_destroy(struct spool *spool)
{
	cleanup_close(&spool->lock_fd);
	cleanup_close(&spool->folder_fd);
	vec_free(&spool->files);
	free(spool);
}

static void name_file(const struct spool *spool, u64 wall_time, struct spool_file *file)
{
	time_t seconds = (time_t)(wall_time / SECOND);
	char date[32];

	strftime(date, sizeof(date), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &(struct tm){ 0 }));
	snprintf(file->name, sizeof(file->name), "%.8s-%s.%09lluZ-%llu.data", spool->prefix, date,
		 wall_time % SECOND, file->samples);
}

static int write_file(struct spool *spool, const struct profile *profile, struct spool_file *file)
{
	AUTO_CLOSE int fd =
		openat(spool->folder_fd, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int err = fd < 0 ? -errno : recording_write(fd, profile);

	if (!err) {
		file->bytes = lseek(fd, 0, SEEK_CUR);
		err = file->bytes > spool->cap ? -EFBIG : 0;
	}
	if (!err) {
		make_room(spool, file->bytes);
		err = renameat(spool->folder_fd, DRAFT, spool->folder_fd, file->name) ? -errno : 0;
	}
	if (err)
		unlinkat(spool->folder_fd, DRAFT, 0);
	return err;
}

void spool_add(struct spool *spool, const struct profile *profile)
{
	LOCKED(&spool->lock);
	u64 wall_time = profile_run(profile)->start_wall;
	struct spool_file file;
	size_t samples;
	int err;

	profile_samples(profile, &samples);
	file = (struct spool_file){ .samples = samples };
	do
		name_file(spool, wall_time++, &file);
	while (!faccessat(spool->folder_fd, file.name, F_OK, 0));
	err = write_file(spool, profile, &file);
	/* A full disk is a smaller cap. Somebody else may be filling it, so give way slowly. */
	if ((err == -ENOSPC || err == -EDQUOT) && has_files(spool)) {
		drop_oldest(spool);
		err = write_file(spool, profile, &file);
	}
	if (err && !spool->failing)
		log_warning("dropping samples: cannot write to %s: %s", spool->folder,
			    err == -EFBIG ? "one interval exceeds --max-size" : strerror(-err));
	spool->failing = err;
	if (err) {
		spool->metrics->dropped_samples[err == -EFBIG ? DROP_FULL : DROP_DISK] += samples;
		return;
	}
	insert(spool, &file);
	count_in(spool, &file);
}

size_t spool_memory(const struct spool *spool)
{
	return spool->memory;
}

bool spool_take(struct spool *spool, struct spool_file *out)
{
	LOCKED(&spool->lock);

	if (!has_files(spool))
		return false;
	*out = spool->taken = pop_oldest(spool);
	return true;
}

int spool_read(const struct spool *spool, const struct spool_file *file, struct profile **out)
{
	AUTO_FREE char *path = xformat("%s/%s", spool->folder, file->name);

	return recording_read(path, out);
}

void spool_give_back(struct spool *spool, bool remove)
{
	LOCKED(&spool->lock);

	if (remove)
		remove_file(spool, &spool->taken);
	else
		insert(spool, &spool->taken);
	spool->taken = (struct spool_file){ 0 };
	make_room(spool, 0);
}
