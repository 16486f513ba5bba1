#include "os/path_in_root.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/vec.h"

#define LINK_LIMIT 40 /* the kernel's MAXSYMLINKS */
#define DEPTH_LIMIT 256
#define RENAME_TRIES 8

/* ".." goes back to a folder that is still open, so one that is moved meanwhile leads nowhere. */
struct descent {
	VEC(int) opened; /* below the root */
	char *left;	 /* of the path */
	int links;
};

static void go_up_to(struct descent *descent, size_t depth)
{
	while (descent->opened.count > depth)
		close(descent->opened.items[--descent->opened.count]);
}

static void descent_deinit(struct descent *descent)
{
	go_up_to(descent, 0);
	vec_free(&descent->opened);
	free(descent->left);
}

static void set_left(struct descent *descent, char *left)
{
	free(descent->left);
	descent->left = left;
}

/* A link is followed by its text, so those in /proc cannot jump to a file outside either. */
static int follow_link(struct descent *descent, int link)
{
	char text[PATH_MAX];
	ssize_t length = readlinkat(link, "", text, sizeof(text));

	if (length <= 0)
		return length ? -errno : -ENOENT;
	if (++descent->links > LINK_LIMIT)
		return -ELOOP;
	if (text[0] == '/')
		go_up_to(descent, 0);
	set_left(descent, xformat("%.*s%s", (int)length, text, descent->left));
	return 0;
}

static int enter(struct descent *descent, int root_fd, const char *name)
{
	size_t depth = descent->opened.count;
	AUTO_CLOSE int fd = -1;
	struct stat status;

	if (!*name || !strcmp(name, "."))
		return 0;
	if (!strcmp(name, "..")) {
		go_up_to(descent, depth ? depth - 1 : 0);
		return 0;
	}
	if (depth == DEPTH_LIMIT)
		return -ENAMETOOLONG;
	fd = openat(depth ? descent->opened.items[depth - 1] : root_fd, name,
		    O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0 || fstat(fd, &status))
		return -errno;
	if (S_ISLNK(status.st_mode))
		return follow_link(descent, fd);
	if (*descent->left && !S_ISDIR(status.st_mode))
		return -ENOTDIR;
	vec_push(&descent->opened, take_fd(&fd));
	return 0;
}

int path_open_in_root_by_steps(int root_fd, const char *path)
{
	CLEANUP(descent_deinit) struct descent descent = { .left = xdup_string(path) };

	if (strlen(path) >= PATH_MAX)
		return -ENAMETOOLONG;
	while (*descent.left) {
		const char *start = descent.left + strspn(descent.left, "/");
		const char *end = strchrnul(start, '/');
		AUTO_FREE char *name = xdup(start, end - start);
		int err;

		set_left(&descent, xdup_string(end));
		err = enter(&descent, root_fd, name);
		if (err)
			return err;
	}
	return descent.opened.count ? descent.opened.items[--descent.opened.count] : -EISDIR;
}

int path_open_in_root(int root_fd, const char *path)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	long fd = -1;

	/* A rename anywhere during a lookup of ".." makes the kernel ask for another try. */
	for (int tries = 0; tries < RENAME_TRIES; tries++) {
		fd = syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
		if (fd >= 0 || errno != EAGAIN)
			break;
	}
	/* An old seccomp profile answers a call that it does not know with EPERM. */
	if (fd < 0 && (errno == ENOSYS || errno == EPERM))
		return path_open_in_root_by_steps(root_fd, path);
	return fd < 0 ? -errno : (int)fd;
}
