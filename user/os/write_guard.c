#include "os/write_guard.h"

#include <fcntl.h>
#include <signal.h>

#include "base/cleanup.h"
#include "os/files.h"

void write_guard_init(struct write_guard *guard, const char *path)
{
	int fd = file_open_regular(path);

	*guard = (struct write_guard){ .fd = fd };
	/* The kernel announces a writer by a signal. SIGIO would end us, but this one does no harm.
	 */
	guard->has_lease = !fcntl(fd, F_SETSIG, SIGWINCH) && !fcntl(fd, F_SETLEASE, F_RDLCK);
	fstat(fd, &guard->status);
}

void write_guard_deinit(struct write_guard *guard)
{
	write_guard_release(guard);
	cleanup_close(&guard->fd);
	guard->fd = -1;
}

void write_guard_release(struct write_guard *guard)
{
	if (guard->has_lease)
		fcntl(guard->fd, F_SETLEASE, F_UNLCK);
	guard->has_lease = false;
}

bool write_guard_has_writer(const struct write_guard *guard)
{
	const struct stat *before = &guard->status;
	struct stat now;

	if (guard->has_lease)
		return fcntl(guard->fd, F_GETLEASE) != F_RDLCK;
	return !fstat(guard->fd, &now) &&
	       (now.st_size != before->st_size || now.st_mtim.tv_sec != before->st_mtim.tv_sec ||
		now.st_mtim.tv_nsec != before->st_mtim.tv_nsec);
}
