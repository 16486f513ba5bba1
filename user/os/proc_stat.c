#include "os/proc_stat.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/util.h"

#define PATH_SIZE 64
#define LINE_SIZE 1280

static int read_stat(const char *path, struct proc_stat *out)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	char line[LINE_SIZE], *name, *end, *at;
	ssize_t size = fd < 0 ? -1 : read(fd, line, sizeof(line) - 1);

	if (size < 0)
		return -errno;
	line[size] = '\0';
	name = strchr(line, '(');
	end = name ? strrchr(name, ')') : NULL;
	if (!end || strlen(end) < sizeof(") R"))
		return -ESRCH;
	*out = (struct proc_stat){ .state = end[strlen(") ")] };
	memcpy(out->name, name + 1, MIN(end - name - 1, COMM_SIZE - 1));
	at = end + strlen(") R");
	for (int place = STAT_STATE + 1; place < STAT_COUNT; place++)
		out->numbers[place] = strtoull(at, &at, 10);
	return 0;
}

int proc_read_stat(pid_t pid, struct proc_stat *out)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	return read_stat(path, out);
}

int proc_read_thread_stat(pid_t pid, pid_t tid, struct proc_stat *out)
{
	char path[PATH_SIZE];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", pid, tid);
	return read_stat(path, out);
}
