/*
 * The loop that empties the kernel's ring and delivers samples. Until the run ends, nothing in it
 * waits for a file, a process or a parser: all that is the loader's work.
 */
#include <errno.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/internal.h"
#include "export/children_note.h"
#include "os/stop_signals.h"

#define FRUGAL_POLL_MS 250
#define BATCH_TIME (20 * MILLISECOND)
/* Or the stacks of processes that have ended would fill the cache. */
#define STACK_LIFETIME (120 * SECOND)
/* A search for sleepers visits every thread of the machine. */
#define SEARCH_PAUSE SECOND

/* At the end of a run, the last names are waited for until none has come for this long. */
#define LAST_NAMES_PATIENCE (60 * SECOND)
/* After a signal the whole wait takes at most this long, and always so in the agent. */
#define SIGNAL_PATIENCE (10 * SECOND)
#define FRUGAL_PATIENCE (3 * SECOND)
#define LAST_NAMES_POLL_MS 5
#define SIDE_WORK_PATIENCE (2 * SECOND)
/* A run that has lasted this long tells of busy children without waiting for its end. */
#define EARLY_NOTE_TIME (2 * SECOND)

static struct control *control_of(const struct engine *engine)
{
	return engine->services.walker.control;
}

/* Returns the time up to which all records are handled. */
static u64 consume(struct engine *engine)
{
	const struct walker *walker = &engine->services.walker;
	u64 now = clock_now();

	if (walker->host)
		return host_walker_consume(walker->host, now + BATCH_TIME, collector_add_record,
					   &engine->collector, &engine->behind);
	engine->behind = !kernel_consume(walker->kernel, now + BATCH_TIME, collector_add_record,
					 &engine->collector);
	return engine->behind ? engine->collector.progress : now;
}

/* The kernel forgets first, so that every sample after this one brings its frames again. */
static void forget_stacks(struct engine *engine)
{
	struct control *control = control_of(engine);
	u64 now;

	engine->delivery.stacks.round++;
	memset(control->seen, 0, sizeof(control->seen));
	memset(control->copied, 0, sizeof(control->copied));
	engine->forgot_at = now = clock_now();
	while (consume(engine) < now)
		loader_dispatch(engine->services.loader);
	stack_cache_drop_old(&engine->delivery.stacks);
}

static void keep_within_budget(struct engine *engine, u64 time)
{
	struct services *services = &engine->services;

	if (engine->delivery.stacks.bytes > engine->plan.stacks_limit ||
	    time > engine->forgot_at + STACK_LIFETIME)
		forget_stacks(engine);
	tracker_limit_names(engine->tracker, engine->plan.names_limit);
	budget_charge(services->budget, USE_SAMPLES, &engine->samples_bytes,
		      services->names_bytes + engine->delivery.stacks.bytes +
			      pending_memory(engine->pending) +
			      (engine->delivery.held ? held_memory(engine->delivery.held) : 0) +
			      profile_memory(engine->namer.profile) + engine->user_bytes);
	memory_plan_warn(&engine->plan, services->budget);

	/*
	 * A script's probes may fire far more often than walks can be finished. While those have no
	 * room to wait, the kernel marks its stacks instead of filling the ring with copies.
	 */
	if (pending_memory(engine->pending) < engine->plan.waiting_limit / 8)
		engine->collector.overwhelmed = false;
	control_of(engine)->refuse_copies = engine->collector.overwhelmed && engine->options.script;
}

static void update_info(struct engine *engine)
{
	struct profile_info *info = profile_info(engine->namer.profile);
	struct engine_stats stats = engine_stats(engine);

	info->end = MIN(clock_now(), control_of(engine)->deadline);
	info->lost = stats.lost;
	for (u32 i = 0; i < info->later_event_count; i++) {
		info->later_events[i].lost = stats.lost_in[i + 1];
		info->lost -= MIN(info->lost, stats.lost_in[i + 1]);
	}
	info->tasks = tasks_note(&engine->tasks);
}

/* The agent's profiles each cover an interval, of which figures for the whole run say nothing. */
static void note_left_out_children(struct engine *engine)
{
	struct profile_info *info = profile_info(engine->namer.profile);
	struct unsampled_children children = left_out_result(engine->left_out);
	AUTO_FREE char *note = NULL;

	if (!engine->options.frugal)
		info->children = children;
	if (!children.count || engine->told_of_children || engine->stopped ||
	    info->end < info->start + EARLY_NOTE_TIME)
		return;
	engine->told_of_children = true;
	note = children_note_so_far(&children);
	if (engine->options.frugal || isatty(STDERR_FILENO))
		log_info("%s", note);
}

static void follow_left_out_children(struct engine *engine)
{
	if (!engine->left_out || (engine->options.frugal && engine->told_of_children))
		return;
	left_out_update(engine->left_out, false);
	note_left_out_children(engine);
}

/* No sample depends on these, so they are not waited for as long as names are. */
static void finish_side_work(struct engine *engine)
{
	u64 deadline = clock_now() + SIDE_WORK_PATIENCE;

	while ((engine->namer.sources.unfinished ||
		(engine->left_out && left_out_is_reading(engine->left_out))) &&
	       clock_now() < deadline)
		loader_wait(engine->services.loader, LAST_NAMES_POLL_MS);
	if (engine->left_out)
		note_left_out_children(engine);
}

static int wait_time(const struct engine *engine, int timeout_ms)
{
	u64 deadline = control_of(engine)->deadline;
	u64 longest = engine->options.frugal ? FRUGAL_POLL_MS : engine->services.pace.wait_ms;
	u64 now = clock_now();

	if (engine->behind || engine_done(engine))
		return 0;
	longest = MIN(longest, (u64)tasks_wait_ms(&engine->tasks));
	if (engine->options.duration && deadline > now)
		longest = MIN(longest, howmany(deadline - now, MILLISECOND));
	return (int)MIN((u64)MIN(timeout_ms, engine->recheck_ms), longest);
}

static void choose_waking(struct engine *engine)
{
	struct pace *pace = &engine->services.pace;
	struct control *control = control_of(engine);
	u64 now = clock_now();

	if (engine->options.frugal)
		return;
	/* A script's printf() waits for the names of its stack. */
	if (engine->options.on_stack)
		pace_urge(pace, now);
	pace_update(pace, now, engine->stats.stacks);
	/* What came just before this woke nobody. */
	engine->behind |= pace->wakes_for_stacks && !control->wake_for_stacks;
	control->wake_for_stacks = pace->wakes_for_stacks;
}

static void maintain_probes(struct engine *engine)
{
	AUTO_VEC pid_list pids = { 0 };

	vec_for_each(event, &engine->sampler.events) {
		if (!event->probe)
			continue;
		uprobes_remove_if_written(&event->probe->uprobes);
		if (!event->probe->uprobes.needs_anchors)
			continue;
		if (!pids.count)
			engine_pids(engine, &pids);
		uprobes_anchor(&event->probe->uprobes, &pids);
	}
}

/* An event ends with its CPU, and does not come back with it. */
static void follow_cpus(struct engine *engine)
{
	u64 changes = control_of(engine)->cpu_changes, unchanged_at = engine->cpus_checked_at;

	engine->cpus_checked_at = clock_now();
	if (changes == engine->cpu_changes)
		return;
	engine->cpu_changes = changes;
	tracker_reopen(engine->tracker, unchanged_at);
	cpu_events_reopen(&engine->sampler.counters);
	if (engine->options.script_events)
		cpu_events_reopen(engine->options.script_events);
}

/* A thread whose sample was lost may sleep for the rest of the run, so it is looked for again. */
static void follow_lost_waits(struct engine *engine, u64 time)
{
	const struct control *control = control_of(engine);
	u64 lost = control->lost_ring + control->lost_slot;

	if (!engine->sampler.waits)
		return;
	if ((lost || control->lost_resumes) && !engine->told_of_lost_waits) {
		engine->told_of_lost_waits = true;
		log_warning(
			"some waits were lost, so their time is unknown and the totals are too low; raise --buffer");
	}
	lost += control->restless_sleepers;
	if (lost == engine->lost_at_search || engine->behind || engine->stopped ||
	    time < engine->searched_at + SEARCH_PAUSE)
		return;
	engine->lost_at_search = lost;
	engine->searched_at = time;
	sampler_find_sleepers(engine->services.walker.kernel);
}

/* Takes in what the loader and the kernel have, and returns the time up to which that is all. */
static u64 advance(struct engine *engine)
{
	u64 handled;

	loader_collect(engine->services.loader);
	handled = consume(engine);
	pending_retry(engine->pending, clock_now());
	tracker_advance(engine->tracker, handled);
	keep_within_budget(engine, handled);
	follow_lost_waits(engine, handled);
	if (engine->sampler.ticking)
		missed_ticks_update(&engine->missed_ticks, control_of(engine),
				    engine->sampler.ticking);
	kernel_names_update(&engine->services.kernel_names);
	log_flush();
	return handled;
}

int engine_poll(struct engine *engine, int timeout_ms)
{
	struct epoll_event ready[16];
	int count = epoll_wait(engine->epoll_fd, ready, ARRAY_SIZE(ready),
			       wait_time(engine, timeout_ms));
	u64 handled;

	if (count < 0 && errno != EINTR)
		return log_failure(-errno, "cannot wait for samples: %m");
	follow_cpus(engine);
	handled = advance(engine);
	if (handled >= engine->flushed_at + BATCH_TIME) {
		engine->flushed_at = handled;
		off_cpu_flush(&engine->delivery.off_cpu, handled, SECOND);
	}
	selection_update(&engine->selection, handled);
	maintain_probes(engine);
	if (engine->delivery.held)
		held_update(engine->delivery.held);
	if (engine->hooking)
		hooking_update(engine->hooking);
	if (sampler_has_probes(&engine->sampler))
		probe_cost_update(&engine->probe_cost);
	tasks_update(&engine->tasks);
	update_info(engine);
	follow_left_out_children(engine);
	choose_waking(engine);
	engine->recheck_ms = loader_dispatch(engine->services.loader);
	return 0;
}

bool engine_done(const struct engine *engine)
{
	u64 deadline = control_of(engine)->deadline;

	return stop_signals_count() || engine->stopped || selection_has_ended(&engine->selection) ||
	       (deadline && clock_now() >= deadline);
}

struct last_wait {
	int requests;	  /* the signals that had come when it began */
	u64 end;	  /* however many names still come */
	u64 lines_end;	  /* after this, names are read without their lines */
	u64 changed_at;	  /* when the samples that wait last changed */
	size_t last_seen; /* their size then */
};

static bool has_waited_enough(const struct engine *engine, struct last_wait *wait)
{
	size_t waiting = pending_memory(engine->pending);
	u64 now = clock_now();

	if (waiting != wait->last_seen)
		wait->changed_at = now;
	wait->last_seen = waiting;
	return stop_signals_count() > wait->requests ||
	       now > MIN(wait->end, wait->changed_at + LAST_NAMES_PATIENCE);
}

/* Empties the ring, and waits for the loader to finish the samples. A new signal ends the wait. */
static void deliver_all(struct engine *engine, struct last_wait *wait)
{
	u64 start = clock_now();

	while (advance(engine) < start)
		loader_dispatch(engine->services.loader);
	pending_hurry(engine->pending);
	while ((!pending_is_empty(engine->pending) || engine->namer.code_lookups ||
		engine->tasks.looks) &&
	       !has_waited_enough(engine, wait)) {
		if (clock_now() > wait->lines_end)
			file_cache_hurry(engine->services.files);
		loader_wait(engine->services.loader, LAST_NAMES_POLL_MS);
		advance(engine);
	}
}

static enum run_end end_of_run(const struct engine *engine)
{
	if (stop_signals_count())
		return RUN_ENDS_BY_SIGNAL;
	return clock_now() >= control_of(engine)->deadline ? RUN_ENDS_IN_TIME
							   : RUN_ENDS_WITH_TARGET;
}

void engine_stop(struct engine *engine)
{
	struct control *control = control_of(engine);
	u64 now = clock_now(), unnamed;
	struct last_wait wait = { stop_signals_count(), -1ULL, -1ULL, now, 0 };
	enum run_end end = end_of_run(engine);

	if (engine->stopped)
		return;
	engine->stopped = true;
	control->deadline = MIN(control->deadline, now);
	engine->tasks.is_ending = true;
	tasks_update(&engine->tasks);
	if (engine->left_out)
		left_out_update(engine->left_out, true);
	if (engine->options.frugal || wait.requests) {
		u64 patience = engine->options.frugal ? FRUGAL_PATIENCE : SIGNAL_PATIENCE;

		wait.end = now + patience;
		wait.lines_end = now + patience / 2;
	}
	/* A sleeper's stack is read late, and holds only if we go on seeing whether it wakes. */
	if (engine->sampler.waits)
		deliver_all(engine, &wait);
	sampler_stop(&engine->sampler);
	if (engine->services.walker.host)
		host_walker_stop(engine->services.walker.host);
	deliver_all(engine, &wait);
	unnamed = pending_give_up(engine->pending);
	if (unnamed)
		log_warning(
			"the names of %llu samples could not be read in time, and are shown as [stale]",
			unnamed);
	off_cpu_flush(&engine->delivery.off_cpu, clock_now(), 0);
	loop_sites_flush(&engine->delivery.loop_sites, engine->namer.profile);
	delivery_finish_held(&engine->delivery, end);
	if (engine->hooking && !hooking_finish(engine->hooking))
		engine->had_nothing_to_sample =
			engine->sampler.events.count ==
			(size_t)__builtin_popcount(engine->sampler.hooked_events);
	if (sampler_has_probes(&engine->sampler))
		probe_cost_finish(&engine->probe_cost);
	finish_side_work(engine);
	if (!engine->options.frugal && engine->services.walker.host) {
		profile_info(engine->namer.profile)->unsampled_percent =
			host_walker_unsampled_percent(engine->services.walker.host);
		engine_tell_of_host_walk(engine);
	}
	memory_plan_summarize(&engine->plan, engine->services.budget);
	update_info(engine);
}
