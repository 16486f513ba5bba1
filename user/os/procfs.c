#include "os/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"
#include "os/files.h"

#define STATUS_LIMIT (1 << 20)

static bool parse_mapping(char *line, struct proc_mapping *out)
{
	unsigned int major, minor;
	char *at = line;

	out->start = strtoull(at, &at, 16);
	out->end = strtoull(at + 1, &at, 16);
	if (strnlen(at, 6) < 6)
		return false;
	out->readable = at[1] == 'r';
	out->writable = at[2] == 'w';
	out->executable = at[3] == 'x';
	out->offset = strtoull(at + 5, &at, 16);
	major = strtoul(at, &at, 16);
	if (*at != ':')
		return false;
	minor = strtoul(at + 1, &at, 16);
	out->device = makedev(major, minor);
	out->inode = strtoull(at, &at, 10);
	at += strspn(at, " ");
	at[strcspn(at, "\n")] = 0;
	out->path = at;
	return true;
}

int proc_each_mapping(pid_t pid, int (*visit)(void *arg, const struct proc_mapping *mapping),
		      void *arg)
{
	AUTO_FREE char *path = xformat("/proc/%d/maps", pid);
	AUTO_FCLOSE FILE *maps = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	struct proc_mapping mapping;
	size_t capacity = 0;
	int result = 0;

	if (!maps)
		return -errno;
	while (!result && getline(&line, &capacity, maps) > 2) {
		if (parse_mapping(line, &mapping))
			result = visit(arg, &mapping);
	}
	return result;
}

static int read_file(pid_t pid, const char *name, char **text)
{
	AUTO_FREE char *path = xformat("/proc/%d/%s", pid, name);

	return file_read_path(path, STATUS_LIMIT, text, NULL);
}

/* The number in `column` of a line of the status file, or its last number if it has fewer. */
static long status_number(const char *status, const char *key, int column)
{
	char *at = strstr(status, key);
	long value = 0;

	if (at)
		at += strlen(key);
	for (int i = 0; at && *at == '\t' && i <= column; i++)
		value = strtol(at, &at, 10);
	return value;
}

int proc_read_status(pid_t pid, struct proc_status *out)
{
	AUTO_FREE char *status = NULL;
	int err = read_file(pid, "status", &status);
	const char *state = err ? NULL : strstr(status, "\nState:\t");

	if (!state)
		return err ?: -ESRCH;
	*out = (struct proc_status){
		.state = state[8],
		.tgid = status_number(status, "\nTgid:", 0),
		.parent = status_number(status, "\nPPid:", 0),
		.inner_pid = status_number(status, "\nNSpid:", 64) ?: pid,
		.uid = status_number(status, "\nUid:", 1),
		.code_kib =
			status_number(status, "\nVmExe:", 0) + status_number(status, "\nVmLib:", 0),
	};
	sscanf(status, "Name:\t%15[^\n]", out->name);
	return 0;
}

int proc_start_time(pid_t pid, u64 *nanoseconds)
{
	AUTO_FREE char *stat = NULL;
	int err = read_file(pid, "stat", &stat);
	const char *at = err ? NULL : strrchr(stat, ')');

	for (int field = 2; at && field < 22; field++)
		at = strchr(at + 1, ' ');
	if (!at)
		return err ?: -ESRCH;
	*nanoseconds = strtoull(at, NULL, 10) * (SECOND / sysconf(_SC_CLK_TCK));
	return 0;
}

int proc_open_own_thread(void)
{
	return open("/proc/thread-self/stat", O_RDONLY | O_CLOEXEC);
}

bool proc_thread_wants_cpu(int fd)
{
	char stat[64] = "";
	const char *end_of_name =
		pread(fd, stat, sizeof(stat) - 1, 0) > 0 ? strrchr(stat, ')') : NULL;

	return end_of_name && strncmp(end_of_name, ") R", 3) == 0;
}

u64 proc_own_thread_cpu_time(pid_t tid)
{
	/* The id that pthread_getcpuclockid() would make of it. */
	clockid_t id = (clockid_t)(~(u32)tid << 3 | 6);
	struct timespec used = { 0 };

	clock_gettime(id, &used);
	return used.tv_sec * SECOND + used.tv_nsec;
}

int proc_own_thread_blocked_write(pid_t tid)
{
	AUTO_FREE char *path = xformat("/proc/self/task/%d/syscall", tid), *text = NULL;
	char *rest;
	long call;

	if (file_read_path(path, STATUS_LIMIT, &text, NULL))
		return -1;
	/* It is the call's number and then its arguments, or the word "running". */
	call = strtol(text, &rest, 10);
	return call == SYS_write || call == SYS_writev ? (int)strtol(rest, NULL, 16) : -1;
}

int proc_list_threads(pid_t pid, pid_list *out)
{
	AUTO_FREE char *path = xformat("/proc/%d/task", pid);
	DIR *folder = opendir(path);
	struct dirent *entry;
	u64 number;

	if (!folder)
		return -errno;
	while ((entry = readdir(folder))) {
		if (text_to_number(entry->d_name, 1, INT_MAX, &number))
			vec_push(out, number);
	}
	closedir(folder);
	return 0;
}

int proc_open_root(pid_t pid)
{
	AUTO_FREE char *path = xformat("/proc/%d/root", pid);
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int proc_open_mapped(pid_t pid, u64 start, u64 end)
{
	AUTO_FREE char *path = xformat("/proc/%d/map_files/%llx-%llx", pid, start, end);

	return file_open_regular(path);
}
