#include "os/thread_watch.h"

#include <errno.h>
#include <fcntl.h>

#include "arch/thread_registers.h"
#include "base/cleanup.h"
#include "base/util.h"

/* The counts come last in the status file, after lists of groups and CPUs that may be long. */
#define STATUS_LIMIT (1 << 20)
#define STAT_USER_TICKS 14 /* the number of that field; the kernel's ticks follow it */

/* A read from the start makes the kernel write the file anew. */
static int read_text(int fd, char *text, size_t size)
{
	ssize_t got = pread(fd, text, size - 1, 0);

	text[MAX(got, 0)] = 0;
	return got < 0 ? -errno : 0;
}

static const char *field(const char *status, const char *key)
{
	const char *at = strstr(status, key);

	return at ? at + strlen(key) : "";
}

static int read_status(const struct thread_watch *watch, struct thread_sighting *out)
{
	char *text = watch->status;
	int err = read_text(watch->status_fd, text, STATUS_LIMIT);

	out->state = *field(text, "\nState:\t");
	out->is_traced = strtoul(field(text, "\nTracerPid:\t"), NULL, 10);
	out->sleeps = strtoull(field(text, "\nvoluntary_ctxt_switches:\t"), NULL, 10);
	out->switches =
		out->sleeps + strtoull(field(text, "\nnonvoluntary_ctxt_switches:\t"), NULL, 10);
	/* An exiting thread gives up its memory some time before its state says so. */
	return err ?: *field(text, "\nVmSize:") ? 0 : -ESRCH;
}

/* The file has "running", or "-1 SP PC", or a system call's number and arguments before those. */
static int read_syscall(const struct thread_watch *watch, struct thread_sighting *out)
{
	u64 arguments[SYSCALL_ARGUMENTS], sp;
	char text[256], *at;
	int err = read_text(watch->syscall_fd, text, sizeof(text));

	out->syscall = strtol(text, &at, 10);
	out->is_blocked = at != text;
	if (!out->is_blocked)
		return err;
	for (int i = 0; out->syscall >= 0 && i < SYSCALL_ARGUMENTS; i++)
		arguments[i] = strtoull(at, &at, 16);
	sp = strtoull(at, &at, 16);
	out->registers = (struct registers){ .r[REG_SP] = sp,
					     .pc = strtoull(at, NULL, 16),
					     .unknown = REG_ALL & ~(1U << REG_SP),
					     .unused_address_bits = arch_unused_address_bits() };
	if (out->syscall >= 0)
		arch_set_syscall_arguments(&out->registers, arguments);
	return 0;
}

static int open_file(pid_t pid, pid_t tid, const char *name)
{
	AUTO_FREE char *path = xformat("/proc/%d/task/%d/%s", pid, tid, name);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int thread_watch_init(struct thread_watch *watch, pid_t pid, pid_t tid)
{
	watch->status = xreallocarray(NULL, STATUS_LIMIT, 1);
	watch->status_fd = open_file(pid, tid, "status");
	watch->stat_fd = open_file(pid, tid, "stat");
	watch->syscall_fd = open_file(pid, tid, "syscall");
	if (watch->status_fd < 0)
		return watch->status_fd == -ENOENT ? -ESRCH : watch->status_fd;
	/* The files of an exiting thread come to belong to root, and then vanish. */
	return read_status(watch, &(struct thread_sighting){ 0 })
		       ?: MIN(MIN(watch->stat_fd, watch->syscall_fd), 0);
}

void thread_watch_deinit(struct thread_watch *watch)
{
	free(watch->status);
	cleanup_close(&watch->status_fd);
	cleanup_close(&watch->stat_fd);
	cleanup_close(&watch->syscall_fd);
}

int thread_watch_look(const struct thread_watch *watch, struct thread_sighting *out)
{
	return read_status(watch, out) ?: read_syscall(watch, out);
}

/* A thread that ran in between and is blocked again has had a context switch. */
bool thread_watch_is_unmoved(const struct thread_watch *watch, const struct thread_sighting *seen)
{
	struct thread_sighting now;

	return seen->is_blocked && !read_syscall(watch, &now) && now.is_blocked &&
	       !read_status(watch, &now) && now.switches == seen->switches;
}

struct thread_ticks thread_watch_ticks(const struct thread_watch *watch)
{
	struct thread_ticks ticks = { 0 };
	char text[1024], *at;

	read_text(watch->stat_fd, text, sizeof(text));
	at = strrchr(text, ')');
	for (int number = 2; at && number < STAT_USER_TICKS; number++)
		at = strchr(at + 1, ' ');
	if (at) {
		ticks.user = strtoull(at, &at, 10);
		ticks.kernel = strtoull(at, NULL, 10);
	}
	return ticks;
}
