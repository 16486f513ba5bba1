#include "engine/tracker.h"

#include <errno.h>

#include "base/threads.h"
#include "engine/records.h"
#include "os/exit_watch.h"

#define REFRESH_PERIOD (100 * MILLISECOND)
#define SWEEP_PERIOD (250 * MILLISECOND)
#define UNLOAD_CHECK_PERIOD (1500 * MILLISECOND)
/* A parent that has run for this long is not taken for a shell that will soon be gone. */
#define SETTLED_AGE SECOND
#define LIVENESS_PERIOD (30 * SECOND)
/* The record of an exit comes first, and then a large process takes long to give up its memory. */
#define EXIT_TIME (20 * SECOND)
/* Samples still come while a process exits. */
#define AFTERLIFE (1500 * MILLISECOND)
#define TABLE_TIME (50 * MILLISECOND)
/* A second catch-up may wait behind the one that runs. A third would do nothing more. */
#define CATCH_UP_LIMIT 2
/* An image whose jobs are held up for this long loses its tables, so that their space is reused. */
#define STUCK_TIME (5 * SECOND)

/* Work for no process in particular, of which at most one piece is under way. */
struct chore {
	struct job job;
	struct file_cache *files;
	u64 time;
	bool posted;
};

struct tracker {
	struct services *services;
	enum eagerness eagerness;
	struct hashmap processes; /* the current image of each pid */
	struct hashmap named;	  /* the pids that the user gave, or the command's */
	tracked_list images;  /* those, and the ones that an exec or a reused pid has replaced */
	tracked_list touched; /* since the last advance */
	u64 advanced_to, swept_at;
	u64 lost_since, lost_until; /* the latest time in which records may have been lost */
	u32 evictions;
	struct chore space, files;
	void (*watch)(void *arg, const struct sideband_record *record);
	void *watch_arg;
};

static bool collect_space(struct job *job)
{
	struct chore *chore = (struct chore *)job;

	store_collect(file_cache_store(chore->files), chore->time);
	return true;
}

static bool collect_files(struct job *job)
{
	struct chore *chore = (struct chore *)job;

	file_cache_collect(chore->files, chore->time);
	return true;
}

static void finish_chore(struct job *job)
{
	((struct chore *)job)->posted = false;
}

static void post_chore(struct tracker *tracker, struct chore *chore, bool (*run)(struct job *job),
		       u64 time)
{
	if (chore->posted)
		return;
	*chore = (struct chore){
		{ .run = run, .finish = finish_chore }, tracker->services->files, time, true
	};
	loader_post(tracker->services->loader, LANE_TABLES, chore, &chore->job);
}

int tracker_create(struct services *services, int epoll_fd, enum eagerness eagerness,
		   struct tracker **out)
{
	struct tracker tracker = { .services = services, .eagerness = eagerness };
	int err = sideband_create(epoll_fd, eagerness != EAGER_NEVER, &services->sideband);

	if (err == -EPERM)
		return log_failure(
			err,
			"cannot lock memory for perf events; end your other profilers, or raise `ulimit -l`");
	if (err)
		return log_failure(
			err,
			"cannot open perf events: %s; run as root, or with CAP_PERFMON and kernel.perf_event_paranoid below 3",
			strerror(-err));
	*out = xdup(&tracker, sizeof(tracker));
	return 0;
}

void tracker_destroy(struct tracker *tracker)
{
	vec_for_each(tracked, &tracker->images)
		tracked_destroy(*tracked);
	hashmap_deinit(&tracker->processes);
	hashmap_deinit(&tracker->named);
	vec_free(&tracker->images);
	vec_free(&tracker->touched);
	sideband_destroy(tracker->services->sideband);
	free(tracker);
}

void tracker_forget_names(struct tracker *tracker)
{
	vec_for_each(tracked, &tracker->images)
		tracked_forget_names(*tracked);
}

void tracker_limit_names(struct tracker *tracker, size_t limit)
{
	while (tracker->services->names_bytes > limit) {
		struct tracked *largest = tracker->images.items[0];

		vec_for_each(tracked, &tracker->images) {
			if ((*tracked)->names_bytes > largest->names_bytes)
				largest = *tracked;
		}
		tracked_forget_names(largest);
		tracker->services->budget->losses[LOSS_CACHES]++;
	}
}

void tracker_watch_mappings(struct tracker *tracker,
			    void (*watch)(void *arg, const struct sideband_record *record),
			    void *arg)
{
	tracker->watch = watch;
	tracker->watch_arg = arg;
}

int tracker_follow(struct tracker *tracker, pid_t pid)
{
	int err = sideband_follow(tracker->services->sideband, pid);

	hashmap_put(&tracker->named, pid);
	if (err == -EMFILE)
		log_error(
			"cannot follow the target, since each thread takes a descriptor for each CPU; raise `ulimit -Hn`");
	else if (err)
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

/* Something has happened to the image, after the last advance, that its tables must follow. */
static void unsettle(struct tracker *tracker, struct tracked *tracked)
{
	tracked->needs_catch_up = true;
	tracked->unsettled_since = tracked->unsettled_since ?: tracker->advanced_to ?: clock_now();
	touch(tracker, tracked);
}

static void end(struct tracked *tracked, u64 time)
{
	LOCKED(&tracked->services->publishing);

	if (tracked->ended_at)
		return;
	tracked_withdraw(tracked);
	tracked->ended_at = time;
}

/* Makes a new image the current one of its pid. Until its first job, the drain may set it up. */
static struct tracked *begin(struct tracker *tracker, pid_t pid, u64 time)
{
	struct hashmap_entry *entry = hashmap_put(&tracker->processes, pid);

	if (entry->pointer)
		end(entry->pointer, time);
	entry->pointer = tracked_create(tracker->services, pid, time);
	vec_push(&tracker->images, entry->pointer);
	return entry->pointer;
}

static bool may_hold_files(const struct tracker *tracker, const struct tracked *tracked)
{
	return tracked->sampled || tracker->eagerness != EAGER_NEVER;
}

static void follow_fork(struct tracker *tracker, const struct sideband_record *record)
{
	struct tracked *parent = hashmap_get(&tracker->processes, record->parent);
	struct tracked *child = begin(tracker, record->pid, record->time);

	walker_follow_fork(&tracker->services->walker, record->parent, record->pid);
	child->relative = record->parent;
	if (parent && parent->relative && record->time < parent->began_at + SETTLED_AGE)
		child->relative = parent->relative;
	child->subject.process->relative = child->relative;
	child->subject.process->forked_from = record->parent;
	if (records_near_loss(tracker->lost_until, record->time))
		records_note_loss(child, record->time, tracker->lost_until);
	if (!parent)
		return;
	if (parent->lost_since)
		records_note_loss(child, parent->lost_since, parent->lost_until);
	child->subject.process->born_at = record->time;
	child->may_unload = may_hold_files(tracker, parent);
	if (parent->inheritable || parent->inherited) {
		child->inherited = true;
		child->first_generation = parent->first_generation;
	}
	upkeep_post_fork(parent, child);
	unsettle(tracker, child);
}

static void follow_exec(struct tracker *tracker, const struct sideband_record *record)
{
	struct tracked *before = hashmap_get(&tracker->processes, record->pid);
	struct tracked *tracked = begin(tracker, record->pid, record->time);
	struct process *process = tracked->subject.process;

	memcpy(process->name, record->name, sizeof(process->name));
	process->born_at = record->time;
	process->relative = tracked->relative = before ? before->relative : 0;
	tracked->scanned = tracked->began_by_exec = true;
	if (record->time <= tracker->lost_until)
		records_note_loss(tracked, record->time, tracker->lost_until);
}

/* Any process may have ended, or changed its program or its libraries. */
static void follow_loss(struct tracker *tracker, const struct sideband_record *record)
{
	if (!records_near_loss(tracker->lost_until, record->time))
		tracker->lost_since = record->time;
	tracker->lost_until = MAX(tracker->lost_until, record->lost_until);
	hashmap_for_each(entry, &tracker->processes) {
		struct tracked *tracked = entry->pointer;

		records_note_loss(tracked, record->time, record->lost_until);
		tracked->check_liveness_at = 0;
		tracked->may_unload |= may_hold_files(tracker, tracked);
	}
}

static bool is_target(const struct tracker *tracker, pid_t pid)
{
	return walker_targets_pid(&tracker->services->walker, pid);
}

static void on_record(void *arg, const struct sideband_record *record)
{
	struct tracker *tracker = arg;
	struct tracked *tracked = hashmap_get(&tracker->processes, record->pid);

	if (record->kind == SIDEBAND_LOST || record->kind == SIDEBAND_KERNEL_CODE)
		kernel_names_add_record(&tracker->services->kernel_names, record);
	if (tracker->watch && (record->kind == SIDEBAND_LOST || record->kind == SIDEBAND_MAP ||
			       record->kind == SIDEBAND_FORK))
		tracker->watch(tracker->watch_arg, record);
	if (record->kind == SIDEBAND_LOST) {
		follow_loss(tracker, record);
	} else if (record->pid <= 0) {
		return;
	} else if (record->kind == SIDEBAND_FORK) {
		follow_fork(tracker, record);
	} else if (record->kind == SIDEBAND_EXEC) {
		follow_exec(tracker, record);
	} else if (tracked && record->kind == SIDEBAND_THREAD_EXIT) {
		tracked->thread_exited_at = clock_now();
	} else if (tracked) {
		if (record->kind == SIDEBAND_RENAME)
			tracked_forget_contexts(tracked);
		tracked->may_unload |= record->mapping.inode && may_hold_files(tracker, tracked);
		records_add(tracked, record);
		unsettle(tracker, tracked);
	}
}

void tracker_read_records(struct tracker *tracker, u64 time)
{
	LOCKED(&tracker->services->publishing);

	sideband_read(tracker->services->sideband, time, on_record, tracker);
}

void tracker_reopen(struct tracker *tracker, u64 since)
{
	LOCKED(&tracker->services->publishing);
	int err = sideband_reopen(tracker->services->sideband, since);

	if (err)
		log_warning(
			"a CPU came or went, and new code is no longer followed: %s; start again",
			strerror(-err));
}

/* For a process that no record has told of. */
static struct tracked *begin_unannounced(struct tracker *tracker, pid_t pid, u64 time)
{
	struct tracked *tracked = begin(tracker, pid, time);

	if (records_near_loss(tracker->lost_until, time))
		records_note_loss(tracked, tracker->lost_since, tracker->lost_until);
	return tracked;
}

static void use(struct tracker *tracker, struct tracked *tracked, u64 time)
{
	records_recover(tracked, time);
	if (!tracked->sampled) {
		upkeep_post_first_look(tracked);
		tracked->may_unload = true;
		tracked->first_sampled_at = time;
	}
	tracked->sampled = true;
	touch(tracker, tracked);
}

/* Whether the sample shows a fork or exec whose record was lost. */
static bool is_of_later_image(struct tracked *tracked, const struct sample_event *sample)
{
	if (tracked->image && sample->image)
		return tracked->image != sample->image;
	if (!(sample->flags & SAMPLE_NO_TABLES))
		return false;

	/* Only those take tables out of the kernel behind our back. */
	LOCKED(&tracked->services->publishing);

	if (!tracked->published || sample->time < tracked->published_at + MILLISECOND)
		return false;
	/* The record of an exec comes long before its end, which removes what was published since.
	 */
	tracked->published = tracked->began_by_exec ? 0 : tracked->published;
	return !tracked->began_by_exec;
}

struct tracked *tracker_find(struct tracker *tracker, const struct sample_event *sample)
{
	struct tracked *tracked;

	tracker_read_records(tracker, sample->time);
	tracked = hashmap_get(&tracker->processes, sample->pid);
	if (!tracked || is_of_later_image(tracked, sample))
		tracked = begin_unannounced(tracker, (pid_t)sample->pid, sample->time);
	use(tracker, tracked, sample->time);
	tracked->cgroup = sample->cgroup ?: tracked->cgroup;
	if (!tracked->image && sample->image) {
		/* These are from before it was known which program runs. */
		records_post(tracked);
		tracked->image = sample->image;
	}
	return tracked;
}

void tracker_post(struct tracker *tracker, struct tracked *tracked, struct process_job *job)
{
	records_post(tracked);
	tracked_post(tracked, job, LANE_PROCESSES, NULL);
	unsettle(tracker, tracked);
}

/* A runtime that has more to read goes on at once only while samples wait for it. */
static void on_caught_up(void *tracker, struct tracked *tracked, bool behind)
{
	if (behind && !TAILQ_EMPTY(&tracked->waiting))
		unsettle(tracker, tracked);
}

static struct catch_up catch_up_for(struct tracker *tracker, const struct tracked *tracked,
				    u64 time)
{
	u64 oldest = TAILQ_EMPTY(&tracked->waiting) ? time : MIN(time, tracked->oldest_waiting);
	enum eagerness eagerness = tracker->eagerness;

	if (!is_target(tracker, tracked->pid))
		eagerness = EAGER_NEVER;
	else if (eagerness != EAGER_NEVER && hashmap_find(&tracker->named, tracked->pid))
		eagerness = EAGER_ALL;
	return (struct catch_up){ .eagerness = eagerness,
				  .table_time = TABLE_TIME,
				  .every_small_table = tracker->eagerness == EAGER_ALL,
				  .oldest_time = oldest - MIN(oldest, AFTERLIFE),
				  .done = on_caught_up,
				  .arg = tracker };
}

void tracker_prepare(struct tracker *tracker, pid_t pid, u64 table_time)
{
	struct tracked *tracked =
		tracker_find(tracker, &(struct sample_event){ .pid = pid, .time = clock_now() });
	struct catch_up request = catch_up_for(tracker, tracked, 0);

	request.open = request.every_small_table = true;
	request.table_time = table_time;
	upkeep_post_catch_up(tracked, &request);
}

bool tracker_is_caught_up(const struct tracker *tracker)
{
	vec_for_each(tracked, &tracker->images) {
		if ((*tracked)->catch_ups)
			return false;
	}
	return true;
}

/* False if the image has to stay in the list for a later advance. */
static bool post_catch_up(struct tracker *tracker, struct tracked *tracked, u64 time)
{
	struct catch_up request;

	if (!tracked->needs_catch_up && time < tracked->caught_up_at + REFRESH_PERIOD)
		return true;
	if (tracked->catch_ups >= CATCH_UP_LIMIT) {
		records_post(tracked);
		return false;
	}
	request = catch_up_for(tracker, tracked, time);
	upkeep_post_catch_up(tracked, &request);
	return true;
}

static bool has_exited(pid_t pid)
{
	CLEANUP(exit_watch_deinit) struct exit_watch watch;
	int err = exit_watch_init(&watch, pid);

	return err ? err != -EMFILE : exit_watch_ends_within(&watch, 0);
}

static bool is_over(const struct tracked *tracked, u64 time)
{
	return tracked->ended_at && !tracked->jobs && !tracked->listed &&
	       TAILQ_EMPTY(&tracked->waiting) &&
	       tracked->ended_at + (tracked->sampled ? AFTERLIFE : 0) < time;
}

static void check_liveness(struct tracked *tracked, u64 now)
{
	bool is_exiting = tracked->thread_exited_at && now < tracked->thread_exited_at + EXIT_TIME;

	if (tracked->ended_at || (!is_exiting && now < tracked->check_liveness_at))
		return;
	tracked->check_liveness_at = now + LIVENESS_PERIOD;
	if (has_exited(tracked->pid))
		end(tracked, now);
}

/* No walk of this image uses table space that was freed before the time that this gives. */
static u64 settled_until(struct tracked *tracked, u64 now)
{
	u64 working_since = (u64)tracked->working_since ?: now;
	u64 waiting_since = tracked->catch_ups ? tracked->caught_up_at : now;

	if (now < MIN(working_since, waiting_since) + STUCK_TIME)
		return MIN(tracked->unsettled_since ?: now, working_since);
	tracked_withdraw(tracked);
	return now;
}

/* While the drain is behind, /proc is too far ahead of the samples that are still to come. */
static void check_for_unloading(struct tracker *tracker, struct tracked *tracked, u64 time, u64 now)
{
	if (!tracked->may_unload || tracked->ended_at || tracked->jobs > CATCH_UP_LIMIT ||
	    now < tracked->unload_checked_at + UNLOAD_CHECK_PERIOD || now > time + REFRESH_PERIOD)
		return;
	tracked->unload_checked_at = now;
	if (tracked->lost_since) {
		records_recover(tracked, time);
		unsettle(tracker, tracked);
	}
	records_post_unload_check(tracked);
}

static void sweep(struct tracker *tracker, u64 time)
{
	bool short_of_memory = budget_room(tracker->services->budget, USE_RUNTIMES) < 0;
	u64 now = clock_now(), settled = time;
	size_t kept = 0;

	vec_for_each(each, &tracker->images) {
		struct tracked *tracked = *each;
		u64 until = settled_until(tracked, now);

		settled = MIN(settled, until);
		check_liveness(tracked, now);
		if (is_over(tracked, time)) {
			if (hashmap_get(&tracker->processes, tracked->pid) == tracked)
				hashmap_remove(&tracker->processes, tracked->pid);
			tracked_forget_names(tracked);
			upkeep_post_destroy(tracked);
			continue;
		}
		check_for_unloading(tracker, tracked, time, now);
		/* A catch-up forgets former mappings, and makes the runtimes give memory back. */
		if (!tracked->ended_at &&
		    (tracked->has_replaced || (short_of_memory && tracked->sampled)))
			touch(tracker, tracked);
		tracker->images.items[kept++] = tracked;
	}
	tracker->images.count = kept;
	post_chore(tracker, &tracker->space, collect_space, settled);
	post_chore(tracker, &tracker->files, collect_files, now);
}

/* Every image whose tables are in the kernel may refer to one that was evicted. */
static void follow_evictions(struct tracker *tracker)
{
	u32 evictions = file_cache_evictions(tracker->services->files);

	if (tracker->evictions == evictions)
		return;
	tracker->evictions = evictions;
	hashmap_for_each(entry, &tracker->processes)
		unsettle(tracker, entry->pointer);
}

void tracker_advance(struct tracker *tracker, u64 time)
{
	size_t kept = 0;

	tracker_read_records(tracker, time);
	follow_evictions(tracker);
	vec_for_each(tracked, &tracker->touched) {
		(*tracked)->listed = !post_catch_up(tracker, *tracked, time);
		if ((*tracked)->listed)
			tracker->touched.items[kept++] = *tracked;
	}
	tracker->touched.count = kept;
	tracker->advanced_to = time;
	if (time >= tracker->swept_at + (tracker->eagerness ? SWEEP_PERIOD : 2 * SWEEP_PERIOD)) {
		tracker->swept_at = time;
		sweep(tracker, time);
	}
}

void tracker_pids(const struct tracker *tracker, pid_list *out)
{
	hashmap_for_each(entry, &tracker->processes) {
		const struct tracked *tracked = entry->pointer;

		if (!tracked->ended_at && (tracked->sampled || is_target(tracker, tracked->pid)))
			vec_push(out, tracked->pid);
	}
}

void tracker_sampled_images(const struct tracker *tracker, tracked_list *out)
{
	hashmap_for_each(entry, &tracker->processes) {
		struct tracked *tracked = entry->pointer;

		if (!tracked->ended_at && tracked->sampled)
			vec_push(out, tracked);
	}
}

size_t tracker_count(const struct tracker *tracker)
{
	return tracker->processes.count;
}
