#include "engine/engine.h"

#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/collector.h"
#include "engine/preload.h"
#include "engine/probe_scope.h"
#include "engine/selection.h"
#include "kernel/requirements.h"
#include "kernel/sampler.h"

#define DEFAULT_FREQUENCY 99
#define RING_SIZE (16 << 20)
#define FRUGAL_RING_SIZE (4 << 20)
#define TABLE_LIMIT (512 << 20)
/* Beside the CFI tables, the store holds ranges, runtimes' data and blocks that await reuse. */
#define STORE_HEADROOM (64 << 20)

#define POLL_MS 50
#define FRUGAL_POLL_MS 250
#define BUSY_POLL_MS 1
#define BUSY_STACKS_PER_MS 2
#define BATCH_TIME (20 * MILLISECOND)
/* Or the stacks of processes that have ended would fill the cache. */
#define STACK_LIFETIME (120 * SECOND)

struct engine {
	struct engine_options options;
	int epoll_fd;
	struct containers *containers;
	struct selection selection;
	struct sampler sampler;
	struct kernel *kernel;
	struct store *store;
	struct file_cache *files;
	struct tracker *tracker;
	struct namer namer;
	struct collector *collector;
	struct engine_stats stats; /* the host's part */
	u64 polled_at, stacks_polled, forgot_at;
	bool behind, busy, stopped;
};

static volatile sig_atomic_t asked_to_stop;

static void on_signal(int number UNUSED)
{
	asked_to_stop = true;
}

static void catch_signals(void)
{
	struct sigaction stop = { .sa_handler = on_signal, .sa_flags = SA_RESTART }, hangup;

	sigaction(SIGINT, &stop, NULL);
	sigaction(SIGTERM, &stop, NULL);
	/* nohup means it. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &stop, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

/* Every mapped file and every sampled process is held open. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

/*
 * Deferred walks and managed frames are read from the live process, so the reader must not queue
 * behind a busy target's threads. It takes no more CPU for this, and does without if it may not.
 */
static void raise_priority(void)
{
	setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) - 10);
}

static bool wants_stacks(const struct engine_options *options)
{
	return options->event || options->on_stack;
}

static enum eagerness eagerness_for(const struct engine_options *options)
{
	if (options->frugal || !wants_stacks(options))
		return EAGER_NEVER;
	return options->script || (options->event && probe_event_is_named(options->event))
		       ? EAGER_ALL
		       : EAGER_VMS;
}

static enum launch_streams streams_for(const struct engine_options *options)
{
	if (options->quiet_command)
		return STREAMS_NULL;
	return options->stdout_is_ours ? STREAMS_NO_STDOUT : STREAMS_OURS;
}

static int load_kernel(struct engine *engine)
{
	const struct engine_options *options = &engine->options;
	size_t table_limit = options->table_limit ?: TABLE_LIMIT;
	size_t default_ring_size = options->frugal ? FRUGAL_RING_SIZE : RING_SIZE;
	struct kernel_options kernel_options = {
		.programs = engine->sampler.programs,
		.ring_size = options->ring_size ?: default_ring_size,
		.script = options->script,
		.script_size = options->script_size,
	};
	int err = kernel_create(&kernel_options, &engine->kernel);

	if (err)
		return err;
	kernel_control(engine->kernel)->wake_for_stacks = !options->frugal;
	engine->store =
		store_create(kernel_add_slab, engine->kernel, 2 * table_limit + STORE_HEADROOM);
	engine->files = file_cache_create(engine->store, table_limit);
	return engine_watch(engine, kernel_ring_fd(engine->kernel));
}

static void describe_run(struct engine *engine)
{
	struct profile_info *info = profile_info(engine->namer.profile);
	AUTO_FREE char *target = scope_text(engine->options.scope);

	snprintf(info->event, sizeof(info->event), "%s", engine->options.event ?: "");
	snprintf(info->unit, sizeof(info->unit), engine->sampler.in_time ? "nanoseconds" : "count");
	snprintf(info->target, sizeof(info->target), "%s", target);
	info->frequency = engine->sampler.frequency;
}

static int find_probes(struct engine *engine)
{
	CLEANUP(probe_scope_deinit) struct probe_scope scope;
	struct probe_event *probe = engine->sampler.probe;
	int err =
		probe_scope_init(&scope, engine->options.scope) ?: probe_event_find(probe, &scope);

	/* A command may live for less time than it takes to build the probed file's table. */
	if (scope.command) {
		engine->options.preload = (const char *const *)probe->paths.items;
		engine->options.preload_count = probe->paths.count;
	}
	return err;
}

/* Refuses what cannot work. A command is forked here, so that it inherits none of what follows. */
static int check_options(struct engine *engine)
{
	const struct engine_options *options = &engine->options;
	u32 frequency = options->frequency ?: DEFAULT_FREQUENCY;
	int err = requirements_check();

	if (!err)
		err = sampler_init(&engine->sampler, options->event, frequency);
	if (!err && engine->sampler.probe)
		err = find_probes(engine);
	if (err)
		return err;
	return selection_init(&engine->selection, options->scope, engine->containers,
			      streams_for(options));
}

static int follow_target(struct engine *engine)
{
	int err = tracker_create(engine->kernel, engine->files, engine->epoll_fd,
				 eagerness_for(&engine->options), &engine->tracker);

	if (err)
		return err;
	return selection_apply(&engine->selection, engine->kernel, engine->tracker,
			       engine->epoll_fd);
}

int engine_create(const struct engine_options *options, struct engine **out)
{
	AUTO(engine) struct engine *engine = xcalloc(1, sizeof(*engine));
	int err;

	engine->options = *options;
	engine->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	engine->containers = containers_create();
	namer_init(&engine->namer, engine->containers, options->keep_code);
	err = check_options(engine);
	if (err)
		return err;
	raise_file_limit();
	if (!options->frugal)
		raise_priority();
	err = load_kernel(engine) ?: follow_target(engine);
	if (err)
		return err;
	engine->collector =
		collector_create(&engine->options, engine->tracker, &engine->namer, &engine->stats,
				 &kernel_control(engine->kernel)->deadline);
	if (wants_stacks(options))
		preload(&engine->options, &engine->selection.pids, engine->files, engine->tracker,
			&engine->namer);
	describe_run(engine);
	*out = TAKE(engine);
	return 0;
}

void engine_destroy(struct engine *engine)
{
	sampler_deinit(&engine->sampler);
	selection_deinit(&engine->selection);
	if (engine->collector)
		collector_destroy(engine->collector);
	if (engine->tracker)
		tracker_destroy(engine->tracker);
	if (engine->kernel) {
		file_cache_destroy(engine->files);
		store_destroy(engine->store);
		kernel_destroy(engine->kernel);
	}
	namer_deinit(&engine->namer);
	containers_destroy(engine->containers);
	cleanup_close(&engine->epoll_fd);
	free(engine);
}

int engine_start(struct engine *engine)
{
	struct profile_info *info = profile_info(engine->namer.profile);
	int err;

	catch_signals();
	engine->forgot_at = info->start = info->end = clock_now();
	info->start_wall = clock_read(CLOCK_REALTIME);
	kernel_control(engine->kernel)->deadline =
		engine->options.duration ? info->start + engine->options.duration : -1ULL;
	err = 0;
	if (engine->sampler.probe && engine->selection.pids.count)
		err = probe_event_confine(engine->sampler.probe, &engine->selection.pids);
	err = err ?: sampler_start(&engine->sampler, engine->kernel);
	if (!err && engine->selection.launch.pid)
		err = launch_release(&engine->selection.launch);
	return err;
}

int engine_watch(struct engine *engine, int fd)
{
	if (epoll_ctl(engine->epoll_fd, EPOLL_CTL_ADD, fd,
		      &(struct epoll_event){ .events = EPOLLIN }))
		return -errno;
	return 0;
}

/* Returns the time up to which all records are handled. */
static u64 consume(struct engine *engine, u64 limit)
{
	u64 now = clock_now();

	engine->behind = !kernel_consume(engine->kernel, now + limit, collector_add_record,
					 engine->collector);
	return engine->behind ? collector_progress(engine->collector) : now;
}

/* The kernel forgets first, so that every sample after this one brings its frames again. */
static void forget_stacks(struct engine *engine)
{
	struct control *control = kernel_control(engine->kernel);
	u64 now;

	collector_age_stacks(engine->collector);
	memset(control->seen, 0, sizeof(control->seen));
	engine->forgot_at = now = clock_now();
	while (consume(engine, BATCH_TIME) < now)
		;
	collector_forget_stacks(engine->collector);
}

static void update_info(struct engine *engine)
{
	struct profile_info *info = profile_info(engine->namer.profile);

	info->end = MIN(clock_now(), kernel_control(engine->kernel)->deadline);
	info->lost = engine_stats(engine).lost;
}

static int wait_time(const struct engine *engine, int timeout_ms)
{
	u64 deadline = kernel_control(engine->kernel)->deadline;
	u64 now = clock_now(), longest = engine->options.frugal ? FRUGAL_POLL_MS : POLL_MS;

	if (engine->behind || engine_done(engine))
		return 0;
	if (engine->busy)
		longest = BUSY_POLL_MS;
	if (engine->options.duration && deadline > now)
		longest = MIN(longest, howmany(deadline - now, MILLISECOND));
	return (int)MIN((u64)timeout_ms, longest);
}

/* While new stacks come thick and fast, a short timer costs less than a wake-up for each. */
static void choose_waking(struct engine *engine)
{
	u64 now = clock_now(), fresh = engine->stats.stacks - engine->stacks_polled;
	bool was_busy = engine->busy;

	engine->busy = !engine->options.frugal &&
		       fresh * MILLISECOND > BUSY_STACKS_PER_MS * (now - engine->polled_at);
	engine->polled_at = now;
	engine->stacks_polled = engine->stats.stacks;
	kernel_control(engine->kernel)->wake_for_stacks = !engine->options.frugal && !engine->busy;
	/* What came just before that woke nobody. */
	engine->behind |= was_busy && !engine->busy;
}

static void anchor_probes(struct engine *engine)
{
	AUTO_VEC pid_list pids = { 0 };

	engine_pids(engine, &pids);
	uprobes_anchor(&engine->sampler.probe->uprobes, &pids);
}

int engine_poll(struct engine *engine, int timeout_ms)
{
	struct epoll_event ready[16];
	u64 handled;

	if (epoll_wait(engine->epoll_fd, ready, ARRAY_SIZE(ready), wait_time(engine, timeout_ms)) <
		    0 &&
	    errno != EINTR)
		return log_failure(-errno, "cannot wait for samples: %m");
	handled = consume(engine, BATCH_TIME);
	collector_advance(engine->collector, handled, false);
	tracker_advance(engine->tracker, handled);
	if (collector_is_full(engine->collector) || handled > engine->forgot_at + STACK_LIFETIME)
		forget_stacks(engine);
	selection_update(&engine->selection, engine->kernel, handled);
	if (engine->sampler.probe && engine->sampler.probe->uprobes.needs_anchors)
		anchor_probes(engine);
	update_info(engine);
	choose_waking(engine);
	return 0;
}

static void catch_up(struct engine *engine)
{
	u64 now = clock_now();

	while (consume(engine, BATCH_TIME) < now)
		tracker_advance(engine->tracker, collector_progress(engine->collector));
}

bool engine_done(const struct engine *engine)
{
	u64 deadline = kernel_control(engine->kernel)->deadline;

	return asked_to_stop || engine->stopped || selection_has_ended(&engine->selection) ||
	       (deadline && clock_now() >= deadline);
}

void engine_stop(struct engine *engine)
{
	struct control *control = kernel_control(engine->kernel);

	if (engine->stopped)
		return;
	engine->stopped = true;
	control->deadline = MIN(control->deadline, clock_now());
	/* A sleeper's stack is read late, and holds only if we go on seeing whether it wakes. */
	catch_up(engine);
	sampler_deinit(&engine->sampler);
	catch_up(engine);
	collector_advance(engine->collector, clock_now(), true);
	update_info(engine);
}

void engine_pids(const struct engine *engine, pid_list *out)
{
	size_t first = out->count;

	tracker_pids(engine->tracker, out);
	vec_for_each(pid, &engine->selection.pids) {
		size_t i = first;

		while (i < out->count && out->items[i] != *pid)
			i++;
		if (i == out->count)
			vec_push(out, *pid);
	}
}

pid_t engine_command_pid(const struct engine *engine)
{
	return engine->options.scope->kind == SCOPE_COMMAND ? engine->selection.pids.items[0] : 0;
}

int engine_exit_status(struct engine *engine)
{
	launch_finish(&engine->selection.launch);
	return engine->selection.launch.status;
}

struct profile *engine_profile(struct engine *engine)
{
	return engine->namer.profile;
}

struct profile *engine_renew_profile(struct engine *engine)
{
	struct profile *old = namer_renew(&engine->namer);

	tracker_forget_names(engine->tracker);
	collector_move_ids(engine->collector, old);
	return old;
}

struct engine_stats engine_stats(struct engine *engine)
{
	const struct control *control = kernel_control(engine->kernel);
	struct engine_stats stats = engine->stats;

	stats.taken += control->taken + control->lost_slot;
	stats.lost += control->lost_ring + control->lost_slot;
	stats.processes = tracker_count(engine->tracker);
	stats.files = file_cache_count(engine->files);
	stats.table_bytes = store_used(engine->store);
	return stats;
}

struct kernel *engine_kernel(struct engine *engine)
{
	return engine->kernel;
}

void engine_symbolize(struct engine *engine, pid_t pid, u64 address, struct symbol_list *out)
{
	struct frame_query query = { { .address = address, .flags = FRAME_EXACT },
				     clock_now(),
				     true };

	if (!pid) {
		namer_symbolize_kernel(&engine->namer, address, out);
		return;
	}
	/* The tracker's time must not pass samples that are still in the ring. */
	catch_up(engine);
	subject_symbolize(&tracker_find(engine->tracker, pid, query.time)->subject, &query, out);
}

u32 engine_kernel_stack(struct engine *engine, u32 caller, const u64 *addresses, size_t count)
{
	size_t skipped = namer_probe_frames(&engine->namer, addresses, count);

	return namer_push_kernel(&engine->namer, caller, addresses + skipped, count - skipped);
}
