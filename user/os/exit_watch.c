#include "os/exit_watch.h"

#include <errno.h>
#include <poll.h>
#include <sys/pidfd.h>

#include "base/cleanup.h"
#include "os/process_list.h"

#define ASKING_PERIOD_MS 10

int exit_watch_init(struct exit_watch *watch, pid_t pid)
{
	struct process_entry process;
	int err;

	*watch = (struct exit_watch){ .pid = pid, .fd = pidfd_open(pid, 0) };
	if (watch->fd >= 0)
		return 0;
	/* An old seccomp profile answers a call that it does not know with EPERM. */
	if (errno != ENOSYS && errno != EPERM)
		return -errno;
	err = process_entry_read(pid, &process);
	if (!err)
		watch->start_ticks = process.start_ticks;
	return err == -ENOENT ? -ESRCH : err;
}

void exit_watch_deinit(struct exit_watch *watch)
{
	cleanup_close(&watch->fd);
}

static bool proc_shows_end(const struct exit_watch *watch)
{
	struct process_entry process;
	int err = process_entry_read(watch->pid, &process);

	return err ? err != -EMFILE
		   : process.has_ended || process.start_ticks != watch->start_ticks;
}

bool exit_watch_ends_within(const struct exit_watch *watch, int milliseconds)
{
	struct pollfd ended = { .fd = watch->fd, .events = POLLIN };

	if (watch->fd >= 0)
		return TEMP_FAILURE_RETRY(poll(&ended, 1, milliseconds)) > 0;
	for (int left = milliseconds; !proc_shows_end(watch); left -= ASKING_PERIOD_MS) {
		if (left <= 0)
			return false;
		poll(NULL, 0, ASKING_PERIOD_MS);
	}
	return true;
}
