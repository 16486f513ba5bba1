#include "os/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hashmap.h"
#include "base/text.h"
#include "os/files.h"
#include "os/proc_stat.h"

#define STATUS_LIMIT (1 << 20)
/* Only a process whose threads all end within microseconds uses these up. */
#define THREAD_TRIES 64
#define LISTING_ROUNDS 8
#define PAGE_PRESENT (1ULL << 63)
#define PAGE_SWAPPED (1ULL << 62)

static int read_file(pid_t pid, const char *name, char **text)
{
	AUTO_FREE char *path = xformat("/proc/%d/%s", pid, name);

	return file_read_path(path, STATUS_LIMIT, text, NULL);
}

/* A thread that exits gives up its memory first, while its state still says that it runs. */
static bool has_memory(pid_t tid)
{
	AUTO_FREE char *sizes = NULL;

	return !read_file(tid, "statm", &sizes) && strtoull(sizes, NULL, 10);
}

pid_t proc_live_thread(pid_t pid)
{
	AUTO_VEC pid_list threads = { 0 };

	if (has_memory(pid))
		return pid;
	proc_list_threads(pid, &threads);
	vec_for_each(tid, &threads) {
		if (has_memory(*tid))
			return *tid;
	}
	return 0;
}

static bool has_several_threads(pid_t pid)
{
	struct proc_status status;

	return !proc_read_status(pid, &status) && status.thread_count > 1;
}

int proc_ask_live_thread(pid_t pid, int (*ask)(pid_t tid, void *arg), void *arg)
{
	int result = ask(pid, arg);
	pid_t tid = pid;

	for (int tries = 0; result < 0 && tries < THREAD_TRIES; tries++) {
		if ((tid && has_memory(tid)) || !has_several_threads(pid))
			break;
		tid = proc_live_thread(pid);
		if (tid)
			result = ask(tid, arg);
	}
	return result;
}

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
	out->shared = at[4] == 's';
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

struct mapping_scan {
	int (*visit)(void *arg, const struct proc_mapping *mapping);
	void *arg;
	u64 visited_until;
	int result;
};

/* The list breaks off if the thread ends. The next thread's then goes on from the same address. */
static int scan_mappings(pid_t tid, void *arg)
{
	struct mapping_scan *scan = arg;
	AUTO_FREE char *path = xformat("/proc/%d/maps", tid);
	AUTO_FCLOSE FILE *maps = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	struct proc_mapping mapping;
	size_t capacity = 0;
	bool is_empty = true;

	if (!maps)
		return -errno;
	while (!scan->result && getline(&line, &capacity, maps) > 2 && !ferror(maps)) {
		is_empty = false;
		if (!parse_mapping(line, &mapping) || mapping.end <= scan->visited_until)
			continue;
		scan->visited_until = mapping.end;
		scan->result = scan->visit(scan->arg, &mapping);
	}
	return is_empty || ferror(maps) ? -ESRCH : 0;
}

int proc_each_mapping(pid_t pid, int (*visit)(void *arg, const struct proc_mapping *mapping),
		      void *arg)
{
	struct mapping_scan scan = { .visit = visit, .arg = arg };

	return proc_ask_live_thread(pid, scan_mappings, &scan) ?: scan.result;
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
		.thread_count = status_number(status, "\nThreads:", 0),
		.inner_pid = status_number(status, "\nNSpid:", 64) ?: pid,
		.uid = status_number(status, "\nUid:", 1),
		.code_kib =
			status_number(status, "\nVmExe:", 0) + status_number(status, "\nVmLib:", 0),
	};
	sscanf(status, "Name:\t%15[^\n]", out->name);
	return 0;
}

static int read_live_status(pid_t tid, void *arg)
{
	struct proc_status *process = arg, thread;

	if (proc_read_status(tid, &thread) || !thread.code_kib)
		return -ESRCH;
	process->uid = thread.uid;
	process->code_kib = thread.code_kib;
	return 0;
}

int proc_read_process_status(pid_t pid, struct proc_status *out)
{
	int err = proc_read_status(pid, out);

	if (!err && !out->code_kib)
		proc_ask_live_thread(pid, read_live_status, out);
	return err;
}

int proc_start_time(pid_t pid, u64 *nanoseconds)
{
	struct proc_stat stat;
	int err = proc_read_stat(pid, &stat);

	if (!err)
		*nanoseconds = stat.numbers[STAT_START_TIME] * (SECOND / sysconf(_SC_CLK_TCK));
	return err;
}

static int read_program_code(pid_t tid, void *arg)
{
	struct proc_stat *stat = arg;

	return proc_read_stat(tid, stat) ?: stat->numbers[STAT_END_CODE] ? 0 : -ESRCH;
}

int proc_program_code(pid_t pid, u64 *start, u64 *end)
{
	struct proc_stat stat = { 0 };
	int err = proc_ask_live_thread(pid, read_program_code, &stat);

	if (!err) {
		*start = stat.numbers[STAT_START_CODE];
		*end = stat.numbers[STAT_END_CODE];
	}
	return err;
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

u64 proc_cpu_time(pid_t pid)
{
	struct timespec used = { 0 };
	clockid_t id;

	if (!clock_getcpuclockid(pid, &id))
		clock_gettime(id, &used);
	return used.tv_sec * SECOND + used.tv_nsec;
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

int proc_each_thread(pid_t pid, int (*visit)(void *arg, pid_t tid), void *arg)
{
	CLEANUP(hashmap_deinit) struct hashmap visited = { 0 };
	int useful_rounds = 0;

	for (int tries = 0; tries < THREAD_TRIES && useful_rounds < LISTING_ROUNDS; tries++) {
		AUTO_VEC pid_list threads = { 0 };
		size_t before = visited.count;
		bool reached_one = false;

		proc_list_threads(pid, &threads);
		vec_for_each(tid, &threads) {
			if (hashmap_put(&visited, *tid)->value++)
				continue;

			int result = visit(arg, *tid);

			if (result && result != -ESRCH)
				return result;
			reached_one |= !result;
		}
		useful_rounds += reached_one;
		/* A listing breaks off at a thread that ends, and so may show no live one. */
		if (visited.count == before && (useful_rounds || !has_several_threads(pid)))
			break;
	}
	return 0;
}

static int open_root(pid_t tid, void *arg UNUSED)
{
	AUTO_FREE char *path = xformat("/proc/%d/root", tid);
	int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int proc_open_root(pid_t pid)
{
	return proc_ask_live_thread(pid, open_root, NULL);
}

static int open_link(pid_t tid, void *name)
{
	AUTO_FREE char *path = xformat("/proc/%d/%s", tid, (const char *)name);

	return file_open_regular(path);
}

int proc_open_mapped(pid_t pid, u64 start, u64 end)
{
	AUTO_FREE char *name = xformat("map_files/%llx-%llx", start, end);

	return proc_ask_live_thread(pid, open_link, name);
}

int proc_open_program(pid_t pid)
{
	return proc_ask_live_thread(pid, open_link, "exe");
}

struct link_query {
	const char *name;
	char *path;
};

static int read_link(pid_t tid, void *arg)
{
	struct link_query *query = arg;
	AUTO_FREE char *link = xformat("/proc/%d/%s", tid, query->name);
	char path[PATH_MAX] = "";

	if (readlink(link, path, sizeof(path) - 1) < 0)
		return -errno;
	query->path = xdup_string(path);
	return 0;
}

char *proc_program_path(pid_t pid)
{
	struct link_query query = { .name = "exe" };

	proc_ask_live_thread(pid, read_link, &query);
	return query.path;
}

char *proc_current_folder(pid_t pid)
{
	struct link_query query = { .name = "cwd" };

	proc_ask_live_thread(pid, read_link, &query);
	return query.path;
}

/* In a v1 hierarchy, a thread that is exiting is listed in the root. */
static int read_cgroups(pid_t tid, void *out)
{
	AUTO_FREE char *text = NULL;
	int err = read_file(tid, "cgroup", &text);

	if (err)
		return err;
	free(*(char **)out);
	*(char **)out = TAKE(text);
	return has_memory(tid) ? 0 : -ESRCH;
}

char *proc_read_cgroups(pid_t pid)
{
	char *text = NULL;

	proc_ask_live_thread(pid, read_cgroups, &text);
	return text;
}

struct page_query {
	u64 address;
	size_t count;
	u64 *entries;
};

static int read_page_map(pid_t tid, void *arg)
{
	const struct page_query *query = arg;
	AUTO_FREE char *path = xformat("/proc/%d/pagemap", tid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t size = query->count * sizeof(u64);
	u64 offset = query->address / getpagesize() * sizeof(u64);

	return pread(fd, query->entries, size, (off_t)offset) == (ssize_t)size ? 0 : -ESRCH;
}

int proc_find_present(pid_t pid, u64 address, size_t count, bool *out)
{
	AUTO_FREE u64 *entries = xcalloc(count, sizeof(*entries));
	int err = proc_ask_live_thread(pid, read_page_map,
				       &(struct page_query){ address, count, entries });

	for (size_t i = 0; !err && i < count; i++)
		out[i] = entries[i] & (PAGE_PRESENT | PAGE_SWAPPED);
	return err;
}
