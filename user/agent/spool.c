#include "agent/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "agent/folder.h"
#include "agent/memory_limits.h"
#include "base/log.h"
#include "base/threads.h"
#include "os/files.h"
#include "profile/recording.h"

#define DRAFT ".unspool-draft"
/* A change in the same clock tick as one of our own does not show in the folder's time. */
#define LISTING_LIFETIME (300 * SECOND)
/* Fewer failures in a row may be those of a race with whoever removes the folder. */
#define FAILURES_BEFORE_RESTART 3
/* Only the oldest files are listed in memory. The folder is read again when they are used up. */
#define LIST_LIMIT 8192

_Static_assert(LIST_LIMIT * sizeof(struct spool_file) <= SPOOL_MEMORY_LIMIT, "the list must fit");

struct spool {
	const char *prefix;
	u64 cap;
	struct metrics *metrics;
	_Atomic size_t memory;
	_Atomic u32 failures_to_remake;

	pthread_mutex_t lock;
	struct folder folder;
	bool was_removed; /* the last folder that was open */
	u64 listed_at;
	VEC(struct spool_file) files; /* oldest first, which is by name */
	struct spool_file taken;      /* not among `files`, but within the cap */
	int taken_folder_fd;	/* a copy of the folder's descriptor, since that may be closed */
	bool taken_left_behind; /* in a folder that is no longer at the path */
	bool has_unlisted;	/* there are files that are newer than all of `files` */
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

static struct spool_file pop(struct spool *spool, struct spool_file *place)
{
	struct spool_file file = *place, *end = spool->files.items + --spool->files.count;

	memmove(place, place + 1, (end - place) * sizeof(*place));
	return file;
}

static void count_in(struct spool *spool, const struct spool_file *file)
{
	spool->metrics->folder_bytes += file->bytes;
	spool->metrics->folder_samples += file->samples;
}

static void count_out(struct spool *spool, const struct spool_file *file)
{
	spool->metrics->folder_bytes -= file->bytes;
	spool->metrics->folder_samples -= file->samples;
}

static void remove_file(struct spool *spool, int folder_fd, const struct spool_file *file)
{
	/* A file that cannot be removed would come back each time that the folder is read. */
	if (unlinkat(folder_fd, file->name, 0) && errno != ENOENT)
		spool->has_unlisted = false;
	else
		receipt_remove(folder_fd, file->name);
	count_out(spool, file);
}

static void drop_oldest(struct spool *spool)
{
	struct spool_file oldest = pop(spool, spool->files.items);

	remove_file(spool, spool->folder.fd, &oldest);
	spool->metrics->dropped_samples[DROP_FULL] += oldest.samples;
}

/* What follows the name of one of the spool's files in `name`, or NULL if it begins otherwise. */
static const char *parse_name(const struct spool *spool, const char *name, u64 *samples)
{
	char digits[21];
	int end = 0;

	if (!starts_with(name, spool->prefix) ||
	    sscanf(name + strlen(spool->prefix), "-%*8[0-9]T%*6[0-9].%*9[0-9]Z-%20[0-9].data%n",
		   digits, &end) != 1 ||
	    !end)
		return NULL;
	*samples = strtoull(digits, NULL, 10);
	return name + strlen(spool->prefix) + end;
}

/* False if `name` is not that of a recording. A receipt that has outlived its own is removed. */
static bool describe(const struct spool *spool, const char *name, struct spool_file *out)
{
	const char *ending = parse_name(spool, name, &out->samples);
	int folder_fd = spool->folder.fd;
	struct stat status;
	u64 sent;

	if (!ending || (size_t)(ending - name) >= sizeof(out->name))
		return false;
	snprintf(out->name, sizeof(out->name), "%.*s", (int)(ending - name), name);
	if (fstatat(folder_fd, out->name, &status, AT_SYMLINK_NOFOLLOW)) {
		if (errno == ENOENT && !strcmp(ending, RECEIPT_ENDING))
			unlinkat(folder_fd, name, 0);
		return false;
	}
	if (*ending || !S_ISREG(status.st_mode))
		return false;
	sent = receipt_count(folder_fd, name);
	out->bytes = status.st_size;
	out->samples -= MIN(sent, out->samples);
	return true;
}

static int compare_names(const void *left, const void *right)
{
	const struct spool_file *a = left, *b = right;

	return strcmp(a->name, b->name);
}

/* Samples that were counted and are no longer there have been taken away by somebody else. */
static void set_totals(struct spool *spool, u64 bytes, u64 samples)
{
	struct metrics *metrics = spool->metrics;

	bytes += spool->taken.bytes;
	samples += spool->taken.samples;
	if (samples < metrics->folder_samples)
		metrics->dropped_samples[DROP_REMOVED] += metrics->folder_samples - samples;
	metrics->folder_bytes = bytes;
	metrics->folder_samples = samples;
}

/* Fills the list, and counts the folder's bytes and samples anew. */
static int list_folder(struct spool *spool)
{
	int fd = openat(spool->folder.fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	u64 bytes = 0, samples = 0;

	if (!folder) {
		int err = -errno;

		cleanup_close(&fd);
		return err;
	}
	spool->files.count = 0;
	spool->has_unlisted = false;
	spool->listed_at = clock_now();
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
	set_totals(spool, bytes, samples);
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

/* Opens the folder that is now at the path, and adopts its files. */
static int enter_folder(struct spool *spool)
{
	int err = folder_open(&spool->folder) ?: list_folder(spool);

	if (err) {
		folder_close(&spool->folder);
		return err;
	}
	unlinkat(spool->folder.fd, DRAFT, 0);
	make_room(spool, 0);
	return 0;
}

static void leave_folder(struct spool *spool)
{
	spool->was_removed = folder_is_removed(&spool->folder);
	log_warning("%s was %s, with %llu samples in it; starting anew there", spool->folder.path,
		    spool->was_removed ? "removed" : "moved or replaced",
		    spool->metrics->folder_samples - spool->taken.samples);
	folder_close(&spool->folder);
	spool->files.count = 0;
	spool->has_unlisted = false;
	spool->taken_left_behind = *spool->taken.name;
	set_totals(spool, 0, 0);
}

/* Whether the folder at the path lies in a read-only one, or is a mount of one that was removed. */
static bool is_beyond_remaking(const struct spool *spool, int err)
{
	return spool->was_removed && (err == -EROFS || err == -ENOENT);
}

/* Returns 0 if the folder at the path is open, locked and listed. */
static int catch_up(struct spool *spool, bool thorough)
{
	struct folder *folder = &spool->folder;
	int err;

	if (folder->fd >= 0 && (!folder_is_at_path(folder) || folder_keep_lock(folder)))
		leave_folder(spool);
	if (folder->fd >= 0) {
		thorough |= clock_now() > spool->listed_at + LISTING_LIFETIME;
		if (folder_has_changed(folder) || thorough)
			list_folder(spool);
		return 0;
	}
	err = enter_folder(spool);
	spool->failures_to_remake =
		is_beyond_remaking(spool, err) ? spool->failures_to_remake + 1 : 0;
	return err;
}

void spool_check(struct spool *spool, bool thorough)
{
	LOCKED(&spool->lock);

	catch_up(spool, thorough);
}

bool spool_needs_restart(const struct spool *spool)
{
	return spool->failures_to_remake >= FAILURES_BEFORE_RESTART;
}

int spool_open(const char *folder, const char *prefix, u64 cap, struct metrics *metrics,
	       struct spool **out)
{
	AUTO(spool) struct spool *spool = xcalloc(1, sizeof(*spool));
	int err;

	*spool = (struct spool){
		.folder = { .path = folder, .fd = -1, .lock_fd = -1 },
		.prefix = prefix,
		.cap = cap,
		.metrics = metrics,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	err = enter_folder(spool);
	if (err == -EBUSY)
		return log_failure(err, "another agent uses %s; choose another --dir", folder);
	if (err)
		return log_failure(err, "cannot keep recordings in %s: %s; choose another --dir",
				   folder, strerror(-err));
	*out = TAKE(spool);
	return 0;
}

void spool_destroy(struct spool *spool)
{
	folder_close(&spool->folder);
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
		openat(spool->folder.fd, DRAFT, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int err = fd < 0 ? -errno : recording_write(fd, profile);

	if (!err) {
		file->bytes = lseek(fd, 0, SEEK_CUR);
		err = file->bytes > spool->cap ? -EFBIG : 0;
	}
	if (!err) {
		make_room(spool, file->bytes);
		err = renameat(spool->folder.fd, DRAFT, spool->folder.fd, file->name) ? -errno : 0;
	}
	if (err)
		unlinkat(spool->folder.fd, DRAFT, 0);
	return err;
}

static int store(struct spool *spool, const struct profile *profile, struct spool_file *file)
{
	u64 wall_time = profile_run(profile)->start_wall;
	int err = catch_up(spool, false);

	if (err)
		return err;
	do
		name_file(spool, wall_time++, file);
	while (!faccessat(spool->folder.fd, file->name, F_OK, 0));
	err = write_file(spool, profile, file);
	/* A full disk is a smaller cap. Somebody else may be filling it, so give way slowly. */
	if ((err == -ENOSPC || err == -EDQUOT) && has_files(spool)) {
		drop_oldest(spool);
		err = write_file(spool, profile, file);
	}
	folder_has_changed(
		&spool->folder); /* so that our own change is no cause to read it again */
	return err;
}

void spool_add(struct spool *spool, const struct profile *profile)
{
	LOCKED(&spool->lock);
	struct spool_file file;
	size_t samples;
	int err;

	profile_samples(profile, &samples);
	file = (struct spool_file){ .samples = samples };
	err = store(spool, profile, &file);
	if (err == -ENOENT) /* the folder went while the file was written */
		err = store(spool, profile, &file);
	if (err && !spool->failing)
		log_warning("dropping samples: cannot write to %s: %s", spool->folder.path,
			    err == -EFBIG ? "one interval exceeds --max-size"
					  : folder_problem(err));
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

bool spool_take(struct spool *spool, const char *after, const char *last, struct spool_file *out)
{
	LOCKED(&spool->lock);

	if (!has_files(spool))
		return false;
	vec_for_each(file, &spool->files) {
		if (strcmp(file->name, after) <= 0)
			continue;
		if (last && strcmp(file->name, last) > 0)
			return false;
		spool->taken_folder_fd = fcntl(spool->folder.fd, F_DUPFD_CLOEXEC, 0);
		if (spool->taken_folder_fd < 0)
			return false;
		*out = spool->taken = pop(spool, file);
		return true;
	}
	return false;
}

int spool_read(const struct spool *spool, struct profile **out)
{
	AUTO_FREE char *path = xformat("%s/%s", spool->folder.path, spool->taken.name);
	AUTO_CLOSE int fd = openat(spool->taken_folder_fd, spool->taken.name,
				   O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	AUTO_FREE char *data = NULL;
	size_t size = 0;
	int err = fd < 0 ? -errno : file_read_all(fd, spool->cap, &data, &size);

	if (err && err != -ENOENT)
		log_error("cannot read %s: %s", path, strerror(-err));
	return err ?: recording_parse(path, data, size, out);
}

void spool_read_receipt(const struct spool *spool, size_t samples, struct receipt *out)
{
	receipt_init(out, spool->taken_folder_fd, spool->taken.name, samples);
}

static void release_taken(struct spool *spool)
{
	close(spool->taken_folder_fd);
	spool->taken = (struct spool_file){ 0 };
	/* The folder that is at the path now may hold a copy, which its listing has skipped. */
	if (spool->taken_left_behind && spool->folder.fd >= 0)
		list_folder(spool);
	spool->taken_left_behind = false;
	make_room(spool, 0);
}

void spool_remove_taken(struct spool *spool)
{
	LOCKED(&spool->lock);

	if (spool->taken_left_behind)
		unlinkat(spool->folder.fd, spool->taken.name, 0); /* a copy would be sent again */
	remove_file(spool, spool->taken_folder_fd, &spool->taken);
	release_taken(spool);
}

void spool_give_back(struct spool *spool, u64 samples_left)
{
	LOCKED(&spool->lock);

	count_out(spool, &spool->taken);
	spool->taken.samples = samples_left;
	if (spool->taken_left_behind) {
		spool->metrics->dropped_samples[DROP_REMOVED] += samples_left;
	} else {
		insert(spool, &spool->taken);
		count_in(spool, &spool->taken);
	}
	release_taken(spool);
}
