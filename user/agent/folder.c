#include "agent/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/util.h"
#include "os/files.h"

#define LOCK ".unspool-lock"

static bool leads_to(int folder_fd, const char *path, int fd)
{
	struct stat named, held;

	return fd >= 0 && !fstatat(folder_fd, path, &named, 0) && !fstat(fd, &held) &&
	       named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

/* A lock of fcntl() is not inherited, so a command that outlives the agent cannot hold it. */
int folder_keep_lock(struct folder *folder)
{
	AUTO_CLOSE int fd = -1;

	if (leads_to(folder->fd, LOCK, folder->lock_fd))
		return 0;
	fd = openat(folder->fd, LOCK, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (fd < 0)
		return -errno;
	if (lockf(fd, F_TLOCK, 0))
		return -EBUSY;
	cleanup_close(&folder->lock_fd);
	folder->lock_fd = take_fd(&fd);
	return 0;
}

int folder_open(struct folder *folder)
{
	int err;

	file_make_folders(folder->path);
	folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	err = folder->fd < 0 ? -errno : folder_keep_lock(folder);
	if (err)
		folder_close(folder);
	return err;
}

void folder_close(struct folder *folder)
{
	cleanup_close(&folder->lock_fd);
	cleanup_close(&folder->fd);
	folder->fd = folder->lock_fd = -1;
}

const char *folder_problem(int err)
{
	return err == -EBUSY ? "another agent uses it" : strerror(-err);
}

bool folder_is_at_path(const struct folder *folder)
{
	return leads_to(AT_FDCWD, folder->path, folder->fd);
}

bool folder_is_removed(const struct folder *folder)
{
	struct stat status;

	return folder->fd >= 0 && !fstat(folder->fd, &status) && !status.st_nlink;
}

bool folder_has_changed(struct folder *folder)
{
	struct timespec before = folder->seen_change;
	struct stat status;

	if (fstat(folder->fd, &status))
		return true;
	folder->seen_change = status.st_ctim;
	return before.tv_sec != status.st_ctim.tv_sec || before.tv_nsec != status.st_ctim.tv_nsec;
}
