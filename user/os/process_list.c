#include "os/process_list.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hashmap.h"
#include "base/text.h"
#include "os/files.h"
#include "os/proc_stat.h"

#define ARGUMENTS_LIMIT (256 << 10)

int process_entry_read(pid_t pid, struct process_entry *out)
{
	struct proc_stat stat;
	const u64 *numbers = stat.numbers;
	int err = proc_read_stat(pid, &stat);

	if (err)
		return err;
	*out = (struct process_entry){
		.pid = pid,
		.parent = (pid_t)numbers[STAT_PARENT],
		.has_ended = strchr("ZX", stat.state) && numbers[STAT_THREADS] < 2,
		.start_ticks = numbers[STAT_START_TIME],
		.reaped_cpu_time = (numbers[STAT_REAPED_USER] + numbers[STAT_REAPED_SYSTEM]) *
				   (SECOND / sysconf(_SC_CLK_TCK)),
	};
	memcpy(out->name, stat.name, sizeof(out->name));
	return 0;
}

void process_list_read(process_list *out)
{
	DIR *folder = opendir("/proc");
	struct process_entry process;
	struct dirent *entry;
	u64 pid;

	if (!folder)
		return;
	while ((entry = readdir(folder))) {
		if (text_to_number(entry->d_name, 1, INT_MAX, &pid) &&
		    !process_entry_read((pid_t)pid, &process))
			vec_push(out, process);
	}
	closedir(folder);
}

char *process_arguments(pid_t pid, size_t *size)
{
	AUTO_FREE char *path = xformat("/proc/%d/cmdline", proc_live_thread(pid) ?: pid);
	AUTO_FREE char *text = xreallocarray(NULL, ARGUMENTS_LIMIT, 1);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, text, ARGUMENTS_LIMIT);

	/* A process that has set its title pads it with one or the other. */
	while (length > 0 && (!text[length - 1] || text[length - 1] == ' '))
		length--;
	if (length <= 0)
		return NULL;
	*size = length + 1;
	return xdup(text, length);
}

/* Whether its last arguments are all of ours, apart from the name of the program. */
static bool has_our_arguments(pid_t pid)
{
	size_t size = 0, own_size = 0;
	AUTO_FREE char *arguments = process_arguments(pid, &size);
	AUTO_FREE char *own = process_arguments(getpid(), &own_size);
	size_t tail = own ? own_size - strlen(own) : 0;

	return tail > 1 && size > tail &&
	       !memcmp(arguments + size - tail, own + own_size - tail, tail);
}

void process_list_own_command(pid_list *out)
{
	struct process_entry ancestor = { .parent = getppid() };

	vec_push(out, getpid());
	while (!process_entry_read(ancestor.parent, &ancestor) && has_our_arguments(ancestor.pid))
		vec_push(out, ancestor.pid);
}

/* The inode of the pipe that a process has as descriptor `fd`, or 0. It asks no file system. */
static u64 pipe_of(pid_t pid, int fd)
{
	AUTO_FREE char *path = xformat("/proc/%d/fd/%d", pid, fd);
	char link[32] = "";
	u64 inode = 0;

	if (readlink(path, link, sizeof(link) - 1) > 0)
		sscanf(link, "pipe:[%llu]", &inode);
	return inode;
}

/* Which of a process's standard streams lead towards us along a pipeline, and which away. */
struct direction {
	int towards_us;
	int away[2];
};

static void add_pipes(struct hashmap *pipes, pid_t pid, const struct direction *direction)
{
	for (size_t i = 0; i < ARRAY_SIZE(direction->away); i++) {
		u64 inode = pipe_of(pid, direction->away[i]);

		if (inode)
			hashmap_put(pipes, inode);
	}
}

/*
 * Process groups cannot tell a pipeline, since a script has one group for all that it starts. So
 * the pipes are followed, from ours outwards.
 */
static void follow_pipeline(const process_list *candidates, const struct direction *direction,
			    struct hashmap *members)
{
	CLEANUP(hashmap_deinit) struct hashmap pipes = { 0 };

	add_pipes(&pipes, getpid(), direction);
	for (size_t known = 0; known != pipes.count;) {
		known = pipes.count;
		vec_for_each(process, candidates) {
			if (!hashmap_find(&pipes, pipe_of(process->pid, direction->towards_us)))
				continue;
			hashmap_put(members, process->pid);
			add_pipes(&pipes, process->pid, direction);
		}
	}
}

static int by_parent(const void *first, const void *second)
{
	const struct process_entry *a = first, *b = second;

	return COMPARE(a->parent, b->parent) ?: COMPARE(a->pid, b->pid);
}

/* `all` is sorted by parent. Nothing in `pruned` is appended, nor are its descendants. */
static void walk_down(const process_list *all, const pid_list *roots, const struct hashmap *pruned,
		      process_list *out)
{
	CLEANUP(hashmap_deinit) struct hashmap first_child = { 0 };
	CLEANUP(hashmap_deinit) struct hashmap seen = { 0 };
	AUTO_VEC pid_list queue = { 0 };

	for (size_t i = all->count; i--;)
		hashmap_put(&first_child, all->items[i].parent)->value = i;
	vec_for_each(root, roots) {
		hashmap_put(&seen, *root)->value = true;
		vec_push(&queue, *root);
	}
	for (size_t next = 0; next < queue.count; next++) {
		pid_t parent = queue.items[next];
		const struct hashmap_entry *first = hashmap_find(&first_child, parent);

		for (size_t i = first ? first->value : all->count;
		     i < all->count && all->items[i].parent == parent; i++) {
			const struct process_entry *child = &all->items[i];

			if (child->has_ended || hashmap_find(pruned, child->pid) ||
			    hashmap_put(&seen, child->pid)->value++)
				continue;
			vec_push(&queue, child->pid);
			vec_push(out, *child);
		}
	}
}

static bool has_process(const process_list *list, pid_t pid)
{
	vec_for_each(process, list) {
		if (process->pid == pid)
			return true;
	}
	return false;
}

void process_list_descendants(const pid_list *roots, process_list *out)
{
	static const struct direction downstream = { STDIN_FILENO,
						     { STDOUT_FILENO, STDERR_FILENO } };
	static const struct direction upstream = { STDOUT_FILENO, { STDIN_FILENO, STDIN_FILENO } };
	CLEANUP(hashmap_deinit) struct hashmap own = { 0 };
	AUTO_VEC process_list all = { 0 };
	AUTO_VEC process_list family = { 0 };
	AUTO_VEC pid_list command = { 0 };

	process_list_read(&all);
	vec_sort(&all, by_parent);
	walk_down(&all, roots, &own, &family);
	if (has_process(&family, getpid())) {
		follow_pipeline(&family, &downstream, &own);
		follow_pipeline(&family, &upstream, &own);
		process_list_own_command(&command);
		vec_for_each(pid, &command)
			hashmap_put(&own, *pid);
	}
	walk_down(&all, roots, &own, out);
}

bool pid_list_has(const pid_list *list, pid_t pid)
{
	vec_for_each(each, list) {
		if (*each == pid)
			return true;
	}
	return false;
}
