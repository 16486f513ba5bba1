#include "os/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/vec.h"
#include "os/path_in_root.h"

/* Opening a device or a FIFO has effects, so look at an O_PATH handle first. Closes the handle. */
static int reopen_if_regular(int opened)
{
	AUTO_CLOSE int handle = opened;
	struct stat status;
	char path[32];
	int fd;

	if (handle < 0 || fstat(handle, &status))
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -EINVAL;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", handle);
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	return fd < 0 ? -errno : fd;
}

int file_open_regular(const char *path)
{
	return reopen_if_regular(open(path, O_PATH | O_CLOEXEC));
}

int file_open_in_root(int root_fd, const char *path)
{
	int handle;

	if (root_fd < 0)
		return file_open_regular(path);
	handle = path_open_in_root(root_fd, path);
	return handle < 0 ? handle : reopen_if_regular(handle);
}

int file_read_all(int fd, size_t limit, char **data, size_t *size)
{
	AUTO_VEC VEC(char) bytes = { 0 };
	ssize_t got;

	do {
		size_t room = MAX(bytes.count / 2, 4096);
		char *end = vec_extend(&bytes, room);

		got = TEMP_FAILURE_RETRY(read(fd, end, room));
		if (got < 0)
			return -errno;
		bytes.count -= room - got;
		if (bytes.count > limit)
			return -EFBIG;
	} while (got);
	if (size)
		*size = bytes.count;
	*data = TAKE(bytes.items);
	return 0;
}

int file_read_path(const char *path, size_t limit, char **data, size_t *size)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : file_read_all(fd, limit, data, size);
}

int file_read_in_root(int root_fd, const char *path, size_t limit, char **data, size_t *size)
{
	AUTO_CLOSE int fd = file_open_in_root(root_fd, path);

	return fd < 0 ? fd : file_read_all(fd, limit, data, size);
}

int file_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote =
			TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));

		if (wrote < 0)
			return -errno;
		done += wrote;
	}
	return 0;
}

void file_make_folders(const char *folder)
{
	AUTO_FREE char *path = xformat("%s/", folder);

	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, slash[1] ? 0755 : 0700);
		*slash = '/';
	}
}
