#include "hostwalk/host_walker.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "base/clock.h"
#include "base/log.h"
#include "hostwalk/reader.h"

/* The CPUs' rings take one part in this many of the buffer, since their readers are prompt. */
#define RING_SHARE 4
/* A reader that is held up for this long no longer holds up the samples of other CPUs. */
#define READER_PATIENCE (2 * SECOND)
#define MACHINE_CHECK_PERIOD (100 * MILLISECOND)
#define LEAST_PERCENT_TO_TELL 5 /* of the CPU time that has no sample */

struct host_walker {
	struct stack_events *events;
	struct reader_commons commons;
	VEC(struct reader *) readers;
	bool is_stuck;
	bool needs_hardware;	/* the event is one that a machine may lack */
	struct hashmap cgroups; /* the ids of those that have events */

	u64 machine_checked_at;
	nlink_t module_count;
	int cpu_count; /* 0 once a change has been told of */

	struct control control;
};

int host_walker_try(void)
{
	return stack_events_try(false);
}

bool host_walker_sees_kernel(void)
{
	return !stack_events_try(true);
}

static nlink_t count_modules(void)
{
	struct stat folder;

	return stat("/sys/module", &folder) ? 0 : folder.st_nlink;
}

int host_walker_create(const struct perf_event_attr *event, size_t buffer_size,
		       struct host_walker **out)
{
	AUTO(host_walker) struct host_walker *walker = xcalloc(1, sizeof(*walker));
	int err = sample_queue_init(&walker->commons.queue, &walker->control);

	published_init(&walker->commons.published);
	walker->commons.stop_fd = eventfd(0, EFD_CLOEXEC);
	walker->control.ring_size = buffer_size;
	walker->needs_hardware =
		event->type != PERF_TYPE_SOFTWARE && event->type != PERF_TYPE_TRACEPOINT;
	walker->module_count = count_modules();
	walker->cpu_count = get_nprocs();
	err = err ?: stack_events_create(event, buffer_size / RING_SHARE, &walker->events);
	if (err)
		return log_failure(
			err, "cannot make buffers for samples: %s%s", strerror(-err),
			err == -EPERM ? "; end your other profilers, or raise `ulimit -l`" : "");
	*out = TAKE(walker);
	return 0;
}

static int tell_why_not(int err, const char *what)
{
	if (err == -EMFILE)
		log_error(
			"cannot sample %s, since each thread takes a descriptor for each CPU; raise `ulimit -Hn`",
			what);
	else if (err == -EACCES || err == -EPERM)
		log_error("no privileges to sample %s; run as root (sudo)", what);
	else if (err)
		log_error(
			"cannot sample %s: %s; on a machine without hardware counters use -e cpu-clock",
			what, strerror(-err));
	return err;
}

static void set_target(struct host_walker *walker, pid_t pid, bool wanted)
{
	u64 *word = &walker->control.targets[pid % PID_LIMIT / 64], bit = 1ULL << pid % 64;

	*word = wanted ? *word | bit : *word & ~bit;
}

bool host_walker_targets_pid(const struct host_walker *walker, pid_t pid)
{
	return walker->control.targets[pid % PID_LIMIT / 64] >> pid % 64 & 1;
}

void host_walker_follow_fork(struct host_walker *walker, pid_t parent, pid_t child)
{
	set_target(walker, child, host_walker_targets_pid(walker, parent));
}

int host_walker_target_pid(struct host_walker *walker, pid_t pid, bool from_exec)
{
	AUTO_FREE char *what = xformat("process %d", pid);

	walker->commons.may_sample_twice |= !from_exec;
	set_target(walker, pid, true);
	return tell_why_not(stack_events_add_process(walker->events, pid, from_exec), what);
}

int host_walker_target_machine(struct host_walker *walker)
{
	return tell_why_not(stack_events_add_machine(walker->events), "the whole machine");
}

static int add_cgroup(struct host_walker *walker, const struct containers *containers,
		      const struct cgroup_match *match, u64 id)
{
	AUTO_CLOSE int fd = containers_open_for_perf(containers, match, id);
	int err;

	if (fd < 0)
		return log_failure(
			fd,
			"cannot sample the cgroup without BPF, since the perf_event controller has none of that name; use -p");
	err = stack_events_add_cgroup(walker->events, id, fd);
	/* Linux gives v2 cgroups the perf_event controller once the root has enabled any other. */
	if (err == -ENOENT && !walker->needs_hardware)
		return log_failure(
			err,
			"cannot sample the cgroup without BPF, since no controller is enabled in the root's cgroup.subtree_control; use -p");
	return tell_why_not(err, "a cgroup");
}

int host_walker_target_cgroups(struct host_walker *walker, const struct containers *containers,
			       const struct cgroup_match *match)
{
	CLEANUP(hashmap_deinit) struct hashmap before = walker->cgroups;
	int err = 0;

	walker->cgroups = (struct hashmap){ 0 };
	vec_for_each(id, &match->ids) {
		hashmap_put(&walker->cgroups, *id);
		if (!hashmap_find(&before, *id))
			err = add_cgroup(walker, containers, match, *id) ?: err;
	}
	hashmap_for_each(entry, &before) {
		if (!hashmap_find(&walker->cgroups, entry->key))
			stack_events_remove_cgroup(walker->events, entry->key);
	}
	return err;
}

int host_walker_start(struct host_walker *walker, const struct store *store)
{
	size_t count;
	const struct stack_ring *rings = stack_events_rings(walker->events, &count);

	walker->commons.store = store;
	for (size_t i = 0; i < count; i++) {
		struct reader *reader;
		int err = reader_start(&rings[i], &walker->commons, &reader);

		if (err)
			return err;
		vec_push(&walker->readers, reader);
	}
	stack_events_enable(walker->events);
	return 0;
}

bool host_walker_stop(struct host_walker *walker)
{
	u64 deadline;

	stack_events_close(walker->events);
	eventfd_write(walker->commons.stop_fd, 1);
	deadline = clock_now() + READER_PATIENCE;
	vec_for_each(reader, &walker->readers)
		walker->is_stuck |= !reader_finish(*reader, deadline);
	vec_free(&walker->readers);
	return !walker->is_stuck;
}

void host_walker_destroy(struct host_walker *walker)
{
	stack_events_cleanup(&walker->events);
	sample_queue_deinit(&walker->commons.queue);
	published_deinit(&walker->commons.published);
	cleanup_close(&walker->commons.stop_fd);
	hashmap_deinit(&walker->cgroups);
	free(walker);
}

struct control *host_walker_control(const struct host_walker *walker)
{
	return walker->commons.queue.control;
}

size_t host_walker_memory(const struct host_walker *walker)
{
	return sizeof(*walker) + walker->control.ring_size + stack_events_memory(walker->events) +
	       walker->cpu_count * sizeof(struct batch);
}

u32 host_walker_unsampled_percent(const struct host_walker *walker)
{
	const struct control *control = &walker->control;
	u64 due = stack_events_samples_due(walker->events);
	u64 counted = control->taken + control->lost_slot + control->throttled_ticks;
	u64 percent = due > counted + 1 ? 100 * (due - counted) / due : 0;

	return percent < LEAST_PERCENT_TO_TELL ? 0 : percent;
}

static char *what_is_left_out(const struct host_walker *walker)
{
	u32 percent = host_walker_unsampled_percent(walker);
	bool sees_kernel = stack_events_see_kernel(walker->events);

	if (!percent)
		return xdup_string(sees_kernel ? ""
					       : "; time in the kernel is left out without root");
	return xformat(
		"; %u%% of the CPU time has no sample, since %sthreads that run for less than a period on a CPU are missed (raise -F)",
		percent, sees_kernel ? "" : "time in the kernel is left out without root, and ");
}

char *host_walker_costs(const struct host_walker *walker)
{
	u64 taken = walker->control.taken, cpu_time = walker->commons.cpu_time;
	u32 copy_kib = stack_events_copy_size(walker->events) >> 10;
	AUTO_FREE char *left_out = what_is_left_out(walker);

	if (!taken || !cpu_time)
		return xformat("a sample copies up to %u KiB of stack%s", copy_kib, left_out);
	return xformat(
		"a sample copied up to %u KiB of stack and took %llu us of its CPU, and %.1f%% were read late%s",
		copy_kib, cpu_time / taken / 1000,
		100.0 * (double)walker->commons.late_samples / (double)taken, left_out);
}

int host_walker_publish(struct host_walker *walker, pid_t pid, const struct process_tables *tables)
{
	return published_put(&walker->commons.published, pid, tables);
}

void host_walker_withdraw(struct host_walker *walker, pid_t pid)
{
	published_remove(&walker->commons.published, pid);
}

int host_walker_fd(const struct host_walker *walker)
{
	return walker->commons.queue.wake_fd;
}

/* Without BPF no tracepoint tells of these. Reading sysfs never waits. */
static void check_machine(struct host_walker *walker, u64 now)
{
	nlink_t module_count = count_modules();

	walker->machine_checked_at = now;
	if (module_count != walker->module_count)
		walker->control.module_loaded_at = now;
	walker->module_count = module_count;
	if (!walker->cpu_count || walker->cpu_count == get_nprocs())
		return;
	walker->cpu_count = 0;
	log_warning(
		"a CPU came or went, and without BPF one that comes online may not be sampled; start again");
}

u64 host_walker_consume(struct host_walker *walker, u64 deadline,
			void (*visit)(void *arg, const void *record, size_t size), void *arg,
			bool *behind)
{
	u64 now = clock_now(), until = now, handled;

	if (now > walker->machine_checked_at + MACHINE_CHECK_PERIOD)
		check_machine(walker, now);
	vec_for_each(reader, &walker->readers) {
		u64 done = reader_done_until(*reader, now);

		until = MIN(until, MAX(done, now - READER_PATIENCE));
	}
	handled = sample_queue_take(&walker->commons.queue, until, deadline, visit, arg);
	*behind = handled < until;
	return handled;
}
