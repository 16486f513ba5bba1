#include "export/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"

struct destination {
	char *name;
	FILE *file;
	bool named, created, begun;
	int error;
};

static int report_failure(const char *name, int error)
{
	const char *remedy = "";

	if (error == -ENOSPC || error == -EDQUOT || error == -EFBIG)
		remedy = "; free some space, or choose another place with -o";
	else if (error == -EPIPE)
		remedy = "; its reader has gone, or has stopped reading";
	else if (error == -EACCES || error == -EROFS || error == -ENOENT || error == -EISDIR)
		remedy = "; choose another place with -o";
	return log_failure(error, "cannot write %s: %s%s", name, strerror(-error), remedy);
}

/* What `sudo unspool` makes is its user's, to read and replace without sudo. */
static void hand_to_sudo_user(int fd, const char *path)
{
	const char *user = getenv("SUDO_UID"), *group = getenv("SUDO_GID");
	u64 uid, gid;

	if (geteuid() == 0 && user && group && text_to_number(user, 0, (u32)-1, &uid) &&
	    text_to_number(group, 0, (u32)-1, &gid) && fchown(fd, uid, gid))
		log_debug("cannot give %s to user %llu: %m", path, uid);
}

int destination_open(const char *path, struct destination **out)
{
	struct destination opened = { .named = strcmp(path, "-") != 0 };
	const char *name = opened.named ? path : "stdout";
	AUTO_CLOSE int fd = opened.named ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)
					 : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);

	opened.created = opened.named && fd >= 0;
	if (opened.created)
		hand_to_sudo_user(fd, path);
	else if (fd < 0 && errno == EEXIST)
		fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	opened.file = fd < 0 ? NULL : fdopen(fd, "w");
	if (!opened.file)
		return report_failure(name, -errno);
	take_fd(&fd);
	opened.name = xdup_string(name);
	*out = xdup(&opened, sizeof(opened));
	return 0;
}

void destination_destroy(struct destination *destination)
{
	if (!destination)
		return;
	if (destination->created && !destination->begun)
		unlink(destination->name);
	fclose(destination->file);
	free(destination->name);
	free(destination);
}

FILE *destination_begin(struct destination *destination)
{
	int fd = fileno(destination->file);
	struct stat status;

	if (destination->begun)
		return destination->file;
	destination->begun = true;
	fflush(stdout); /* what was printed there comes first */
	if (destination->named && !fstat(fd, &status) && S_ISREG(status.st_mode) &&
	    ftruncate(fd, 0))
		destination->error = -errno;
	return destination->file;
}

int destination_finish(struct destination *destination, int error)
{
	if (!error)
		error = destination->error;
	if (!error && (fflush(destination->file) || ferror(destination->file)))
		error = errno ? -errno : -EIO;
	return error ? report_failure(destination->name, error) : 0;
}

const char *destination_name(const struct destination *destination)
{
	return destination->name;
}
