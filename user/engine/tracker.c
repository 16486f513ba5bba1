#include "engine/tracker.h"

#include <errno.h>
#include <poll.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/log.h"
#include "os/sideband.h"

#define REFRESH_PERIOD (100 * MILLISECOND)
#define SWEEP_PERIOD (250 * MILLISECOND)
#define LIVENESS_PERIOD (30 * SECOND)
/* Samples still come while a process exits, and some wait a second for their names. */
#define AFTERLIFE (1500 * MILLISECOND)
#define PRELOAD_TIME (50 * MILLISECOND)

typedef VEC(struct tracked *) tracked_list;

struct tracker {
	struct kernel *kernel;
	struct file_cache *files;
	struct sideband *sideband;
	enum eagerness eagerness;
	struct hashmap processes; /* by pid */
	struct hashmap named;	  /* the pids that the user gave, or the command's */
	tracked_list former;	  /* images that an exec or a reused pid has replaced */
	tracked_list touched;	  /* since the last advance */
	u64 swept_at;
	u32 evictions;
};

int tracker_create(struct kernel *kernel, struct file_cache *files, int epoll_fd,
		   enum eagerness eagerness, struct tracker **out)
{
	struct tracker tracker = { .kernel = kernel, .files = files, .eagerness = eagerness };
	int err = sideband_create(epoll_fd, eagerness != EAGER_NEVER, &tracker.sideband);

	if (err)
		return log_failure(
			err,
			"cannot open perf events: %s; run as root, or with CAP_PERFMON and kernel.perf_event_paranoid below 3",
			strerror(-err));
	*out = xdup(&tracker, sizeof(tracker));
	return 0;
}

static void tracked_forget_names(struct tracked *tracked)
{
	static u32 eras;

	hashmap_deinit_and_free(&tracked->frames);
	hashmap_deinit(&tracked->contexts);
	tracked->naming_era = ++eras;
}

void tracker_forget_names(struct tracker *tracker)
{
	hashmap_for_each(entry, &tracker->processes)
		tracked_forget_names(entry->pointer);
	vec_for_each(tracked, &tracker->former)
		tracked_forget_names(*tracked);
}

static void tracked_destroy(struct tracked *tracked)
{
	tracked_forget_names(tracked);
	subject_deinit(&tracked->subject);
	free(tracked);
}

void tracker_destroy(struct tracker *tracker)
{
	hashmap_for_each(entry, &tracker->processes)
		tracked_destroy(entry->pointer);
	vec_for_each(tracked, &tracker->former)
		tracked_destroy(*tracked);
	hashmap_deinit(&tracker->processes);
	hashmap_deinit(&tracker->named);
	vec_free(&tracker->former);
	vec_free(&tracker->touched);
	sideband_destroy(tracker->sideband);
	free(tracker);
}

int tracker_follow(struct tracker *tracker, pid_t pid)
{
	int err = sideband_follow(tracker->sideband, pid);

	hashmap_put(&tracker->named, pid);
	if (err)
		log_error(
			"cannot follow the target: %s; run as root, or with CAP_PERFMON and CAP_SYS_PTRACE",
			strerror(-err));
	return err;
}

static void touch(struct tracker *tracker, struct tracked *tracked)
{
	if (!tracked->listed)
		vec_push(&tracker->touched, tracked);
	tracked->listed = true;
}

static void withdraw(struct tracker *tracker, struct tracked *tracked)
{
	if (tracked->published || tracked->inherited)
		kernel_withdraw(tracker->kernel, tracked->subject.process->pid);
	tracked->published = 0;
	tracked->inherited = false;
}

static void end(struct tracker *tracker, struct tracked *tracked, u64 time)
{
	struct process *process = tracked->subject.process;

	withdraw(tracker, tracked);
	process->ended_at = process->ended_at ?: time;
}

/* Makes `process` the current image of its pid. */
static struct tracked *begin(struct tracker *tracker, struct process *process, u64 time)
{
	struct hashmap_entry *entry = hashmap_put(&tracker->processes, process->pid);
	struct tracked *before = entry->pointer, *tracked = xcalloc(1, sizeof(*tracked));

	if (before) {
		end(tracker, before, time);
		vec_push(&tracker->former, before);
	}
	subject_init(&tracked->subject, process);
	tracked_forget_names(tracked);
	tracked->checked_at = time;
	entry->pointer = tracked;
	return tracked;
}

static void follow_fork(struct tracker *tracker, const struct sideband_record *record)
{
	struct tracked *parent = hashmap_get(&tracker->processes, record->parent);
	const struct process *original = parent ? parent->subject.process : NULL;
	struct process *process = original ? process_fork(original, record->pid, record->time)
					   : process_create(record->pid, tracker->files);
	struct tracked *child = begin(tracker, process, record->time);

	child->scanned = parent && parent->scanned;
	if (original && original->tables.inherited) {
		child->inherited = true;
		process->first_generation = original->first_generation;
	}
}

static void follow_exec(struct tracker *tracker, const struct sideband_record *record)
{
	struct process *process = process_create(record->pid, tracker->files);

	memcpy(process->name, record->name, sizeof(process->name));
	process->born_at = record->time;
	begin(tracker, process, record->time)->scanned = true;
}

static void follow_map(struct tracked *tracked, const struct sideband_record *record)
{
	struct process *process = tracked->subject.process;
	size_t replaced = process->replaced.count;

	process_map(process, &record->mapping, record->time);
	if (process->replaced.count != replaced) {
		tracked_forget_names(tracked);
		tracked->remapped_at = record->time;
	}
}

static bool is_target(const struct tracker *tracker, pid_t pid)
{
	const struct control *control = kernel_control(tracker->kernel);

	return control->targets[pid % PID_LIMIT / 64] >> pid % 64 & 1;
}

static void on_record(void *arg, const struct sideband_record *record)
{
	struct tracker *tracker = arg;
	struct tracked *tracked;

	if (record->kind == SIDEBAND_LOST) {
		hashmap_for_each(entry, &tracker->processes)
			((struct tracked *)entry->pointer)->scanned = false;
		return;
	}
	if (record->pid <= 0)
		return;
	if (record->kind == SIDEBAND_FORK)
		follow_fork(tracker, record);
	else if (record->kind == SIDEBAND_EXEC)
		follow_exec(tracker, record);
	tracked = hashmap_get(&tracker->processes, record->pid);
	if (!tracked)
		return;
	if (record->kind == SIDEBAND_RENAME) {
		memcpy(tracked->subject.process->name, record->name, sizeof(record->name));
		hashmap_deinit(&tracked->contexts);
	} else if (record->kind == SIDEBAND_MAP) {
		follow_map(tracked, record);
	} else if (record->kind == SIDEBAND_THREAD_EXIT) {
		tracked->thread_exited = true;
	}
	if (record->kind == SIDEBAND_MAP || record->kind == SIDEBAND_FORK)
		touch(tracker, tracked);
}

struct tracked *tracker_find(struct tracker *tracker, pid_t pid, u64 time)
{
	struct tracked *tracked;

	sideband_read(tracker->sideband, time, on_record, tracker);
	tracked = hashmap_get(&tracker->processes, pid);
	if (!tracked)
		tracked = begin(tracker, process_create(pid, tracker->files), time);
	if (!tracked->scanned && !tracked->subject.process->ended_at)
		process_read_mappings(tracked->subject.process);
	tracked->scanned = true;
	if (!tracked->subject.refreshed_at ||
	    tracked->subject.mappings_seen != tracked->subject.process->mapping_changes)
		subject_refresh(&tracked->subject, 0);
	touch(tracker, tracked);
	return tracked;
}

struct tracked *tracker_find_unknown(struct tracker *tracker, pid_t pid, u64 time)
{
	struct tracked *tracked = tracker_find(tracker, pid, time);

	/* Only an exec or a new process removes tables, and no record told us of either. */
	if (!tracked->published || time < tracked->published_at + MILLISECOND)
		return tracked;
	begin(tracker, process_create(pid, tracker->files), time);
	return tracker_find(tracker, pid, time);
}

void tracker_publish(struct tracker *tracker, struct tracked *tracked)
{
	struct process *process = tracked->subject.process;

	if (!process->opened || process->ended_at || tracked->superseded)
		return;
	process_update_tables(process);
	if (tracked->published == process->tables.generation)
		return;
	/* The tracker runs behind the kernel, where the pid may be another image's by now. */
	tracked->superseded = sideband_replaces(tracker->sideband, process->pid);
	if (tracked->superseded || kernel_publish(tracker->kernel, process->pid, &process->tables))
		return;
	tracked->published = process->tables.generation;
	tracked->published_at = clock_now();
	kernel_load_runtimes(tracker->kernel, process->tables.owners);
}

void tracker_prepare(struct tracker *tracker, pid_t pid, u64 deadline)
{
	struct tracked *tracked = tracker_find(tracker, pid, clock_now());

	process_load_tables(tracked->subject.process, deadline);
	tracker_publish(tracker, tracked);
}

static void catch_up(struct tracker *tracker, struct tracked *tracked, u64 now)
{
	struct subject *subject = &tracked->subject;
	struct process *process = subject->process;
	bool remapped = subject->mappings_seen != process->mapping_changes, eager = false;

	if (remapped && tracker->eagerness != EAGER_NEVER && is_target(tracker, process->pid)) {
		process_hold_files(process);
		eager = tracked->scanned &&
			(tracker->eagerness == EAGER_ALL ||
			 hashmap_find(&tracker->named, process->pid) || subject_has_vm(subject));
	}
	if (process->ended_at || !(eager || process->opened)) {
		withdraw(tracker, tracked);
		return;
	}
	if (remapped || now >= subject->refreshed_at + REFRESH_PERIOD)
		subject_refresh(subject, 0);
	if (eager)
		process_load_tables(process, now + PRELOAD_TIME);
	tracker_publish(tracker, tracked);
}

/* A leader's exit is not the process's; a pidfd becomes readable when the last thread is gone. */
static bool has_exited(pid_t pid)
{
	AUTO_CLOSE int pidfd = pidfd_open(pid, 0);
	struct pollfd exited = { .fd = pidfd, .events = POLLIN };

	return pidfd < 0 ? errno != EMFILE : poll(&exited, 1, 0) > 0;
}

static bool is_over(const struct tracked *tracked, u64 time)
{
	const struct process *process = tracked->subject.process;

	return process->ended_at && !tracked->holds &&
	       process->ended_at + (process->opened ? AFTERLIFE : 0) < time;
}

static void check_liveness(struct tracker *tracker, struct tracked *tracked, u64 now)
{
	if (tracked->subject.process->ended_at ||
	    (!tracked->thread_exited && now < tracked->checked_at + LIVENESS_PERIOD))
		return;
	if (has_exited(tracked->subject.process->pid))
		end(tracker, tracked, now);
	/* The record of an exit comes before the exit is complete, so look twice. */
	if (now > tracked->checked_at + 2 * SECOND) {
		tracked->checked_at = now - (tracked->thread_exited ? LIVENESS_PERIOD - SECOND : 0);
		tracked->thread_exited = false;
	}
}

static void sweep(struct tracker *tracker, u64 time)
{
	AUTO_VEC pid_list over = { 0 };
	u64 now = clock_now();
	size_t kept = 0;

	hashmap_for_each(entry, &tracker->processes) {
		struct tracked *tracked = entry->pointer;

		check_liveness(tracker, tracked, now);
		process_forget_replaced(tracked->subject.process, time - MIN(time, AFTERLIFE));
		if (is_over(tracked, time)) {
			vec_push(&over, entry->key);
			tracked_destroy(tracked);
		}
	}
	vec_for_each(pid, &over)
		hashmap_remove(&tracker->processes, *pid);
	vec_for_each(tracked, &tracker->former) {
		if (is_over(*tracked, time))
			tracked_destroy(*tracked);
		else
			tracker->former.items[kept++] = *tracked;
	}
	tracker->former.count = kept;
	file_cache_collect(tracker->files, now);
}

void tracker_advance(struct tracker *tracker, u64 time)
{
	sideband_read(tracker->sideband, time, on_record, tracker);
	vec_for_each(tracked, &tracker->touched) {
		(*tracked)->listed = false;
		catch_up(tracker, *tracked, clock_now());
	}
	tracker->touched.count = 0;
	if (tracker->evictions != file_cache_evictions(tracker->files)) {
		tracker->evictions = file_cache_evictions(tracker->files);
		hashmap_for_each(entry, &tracker->processes)
			tracker_publish(tracker, entry->pointer);
	}
	/* No process that was forked up to this time still has its parent's blocks. */
	store_collect(file_cache_store(tracker->files), time);
	if (time >= tracker->swept_at + (tracker->eagerness ? SWEEP_PERIOD : 4 * SWEEP_PERIOD)) {
		tracker->swept_at = time;
		sweep(tracker, time);
	}
}

void tracker_pids(const struct tracker *tracker, pid_list *out)
{
	hashmap_for_each(entry, &tracker->processes) {
		const struct tracked *tracked = entry->pointer;
		const struct process *process = tracked->subject.process;

		if (!process->ended_at && (process->opened || is_target(tracker, process->pid)))
			vec_push(out, process->pid);
	}
}

size_t tracker_count(const struct tracker *tracker)
{
	return tracker->processes.count;
}
