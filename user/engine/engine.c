/* Sets the engine up, starts it and takes it down. drain.c runs it in between. */
#include <errno.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/forecast.h"
#include "engine/internal.h"
#include "engine/own_process.h"
#include "engine/preload.h"
#include "engine/probe_scope.h"
#include "hooks/search.h"
#include "os/stop_signals.h"

#define DEFAULT_FREQUENCY 99
#define DEFAULT_SAMPLE_BYTES (32 << 10)
/* How long the end waits for jobs whose results nobody needs any more. */
#define LAST_JOBS_PATIENCE (500 * MILLISECOND)

static bool wants_stacks(const struct engine_options *options)
{
	return options->event_count || options->on_stack;
}

static enum eagerness eagerness_for(const struct engine_options *options,
				    const struct sampler *sampler)
{
	if (options->frugal || !wants_stacks(options))
		return EAGER_NEVER;
	return options->script || sampler_has_probes(sampler) ? EAGER_ALL : EAGER_VMS;
}

static enum launch_streams streams_for(const struct engine_options *options)
{
	if (options->quiet_command)
		return STREAMS_NULL;
	return options->stdout_is_ours ? STREAMS_NO_STDOUT : STREAMS_OURS;
}

static int add_slab(void *arg, u32 index, void *address)
{
	struct services *services = arg;
	int err = walker_add_slab(&services->walker, index, address);

	services->budget->used[USE_TABLES] += err ? 0 : SLAB_SIZE;
	return err;
}

static size_t places_for_leaks(const struct engine *engine)
{
	if (!(engine->sampler.hooked_events >> HOOKED_LEAK & 1))
		return 0;
	return held_places(engine->plan.limit, engine->options.sample_bytes);
}

static int load_kernel(struct engine *engine, owner_set owners)
{
	const struct engine_options *options = &engine->options;
	AUTO_VEC map_size_list map_sizes = hook_map_sizes(engine->sampler.hooked_events);
	struct kernel_options kernel_options = {
		.programs = engine->sampler.programs,
		.map_sizes = map_sizes,
		.held_places = places_for_leaks(engine),
		.ring_size = engine->plan.ring_size,
		.script = options->script,
		.script_size = options->script_size,
		.owners = owners,
	};
	struct walker *walker = &engine->services.walker;
	char refusal[REQUIREMENT_TEXT_SIZE] = "";
	int err;

	log_keep_error(refusal, sizeof(refusal));
	err = kernel_create(&kernel_options, &walker->kernel);
	log_keep_error(NULL, 0);
	/* A script may be at fault itself, so its refusal is passed on as it is. */
	if (err && options->script)
		return log_failure(err, "%s", refusal);
	if (err)
		return walk_choose_host_instead(options, &engine->sampler, refusal,
						&engine->choice);
	return 0;
}

static int create_walker(struct engine *engine, owner_set owners)
{
	struct walker *walker = &engine->services.walker;
	const struct sampled_event *ticking = engine->sampler.ticking;
	int err = engine->choice.on_host ? 0 : load_kernel(engine, owners);

	if (!err && engine->choice.on_host)
		err = host_walker_create(&engine->sampler.events.items[0].attr,
					 engine->plan.ring_size, &walker->host);
	if (err)
		return err;
	walker->control =
		walker->host ? host_walker_control(walker->host) : kernel_control(walker->kernel);
	engine->services.kernel_names.control = walker->control;
	walker->control->wake_for_stacks = !engine->options.frugal;
	walker->control->throttle_time = perf_throttle_time();
	walker->control->tick_period = ticking ? SECOND / ticking->frequency : 0;
	return engine_watch(engine, walker_fd(walker));
}

static int create_file_cache(struct engine *engine)
{
	struct services *services = &engine->services;
	struct memory_plan *plan = &engine->plan;
	int err = memory_plan_finish(plan, &engine->options, walker_memory(&services->walker));

	if (err)
		return err;
	engine->store = store_create(add_slab, services, plan->store_limit);
	services->files = file_cache_create(engine->store, plan->table_limit);
	if (services->walker.kernel)
		file_cache_set_sink(services->files,
				    (struct known_code_sink){
					    kernel_known_code_key, kernel_add_known_code,
					    kernel_remove_known_code, services->walker.kernel });
	services->budget = file_cache_budget(services->files);
	services->budget->limit = plan->limit;
	services->budget->used[USE_FIXED] = plan->fixed;
	return 0;
}

static int start_loader(struct engine *engine)
{
	struct services *services = &engine->services;
	int err = loader_create(&services->loader);

	if (err)
		return err;
	kernel_names_init(&services->kernel_names, services->loader);
	/* Another CPU can do this while the kernel verifies the programs. */
	if (engine->options.event_count && !engine->options.frugal && !engine->choice.on_host)
		kernel_names_begin_reading(&services->kernel_names);
	/* A script's printf() waits for the names of its stack. */
	loader_hurry(services->loader, engine->options.on_stack);
	loader_dispatch(services->loader);
	return engine_watch(engine, loader_fd(services->loader));
}

static void describe_run(struct engine *engine)
{
	struct profile *profile = engine->namer.profile;
	AUTO_FREE char *target = scope_text(engine->options.scope);

	snprintf(profile_info(profile)->target, sizeof(profile_info(profile)->target), "%s",
		 target);
	snprintf(profile_info(profile)->unit, sizeof(profile_info(profile)->unit), "count");
	vec_for_each(sampled, &engine->sampler.events) {
		struct profile_event event = { .frequency = sampled->frequency };

		snprintf(event.name, sizeof(event.name), "%s", sampled->name);
		snprintf(event.unit, sizeof(event.unit), "%s", sampled->unit);
		profile_set_event(profile, sampled - engine->sampler.events.items, &event);
	}
}

static int find_probes(struct engine *engine)
{
	CLEANUP(probe_scope_deinit) struct probe_scope scope;
	int err = probe_scope_init(&scope, engine->options.scope);

	vec_for_each(event, &engine->sampler.events) {
		if (!err && event->probe)
			err = probe_event_find(event->probe, &scope);
	}
	return err;
}

static int choose_tasks(struct engine *engine, u32 frequency)
{
	const struct engine_options *options = &engine->options;
	const struct sampled_event *waits = engine->sampler.waits;
	struct tasks *tasks = &engine->tasks;

	tasks->period = SECOND / frequency;
	if (engine->sampler.wants_locks)
		tasks->interest = TASKS_AT_LOCKS;
	else if (!waits && options->tasks)
		return log_failure(
			-EINVAL,
			"parked tasks use no CPU and cause no event; give --tasks with -e wall or -e off-cpu");
	else if (options->tasks)
		tasks->interest = waits->frequency ? TASKS_ALL : TASKS_BLOCKED;
	else if (waits && !options->frugal)
		tasks->interest = TASKS_NOTICED;
	return 0;
}

/* Refuses what cannot work. A command is forked here, so that it inherits none of what follows. */
static int check_options(struct engine *engine)
{
	const struct engine_options *options = &engine->options;
	u32 frequency = options->frequency ?: DEFAULT_FREQUENCY;
	int err = sampler_init(&engine->sampler, options->events, options->event_count, frequency)
			  ?: choose_tasks(engine, frequency) ?: walk_choose(options, &engine->sampler, &engine->choice);

	if (!err && options->has_sample_bytes &&
	    !(engine->sampler.hooked_events & (1U << HOOKED_MALLOC | 1U << HOOKED_LEAK)))
		return log_failure(-EINVAL, "--sample-bytes is for -e malloc and -e leak");
	if (!err && engine->sampler.programs >> PROGRAM_UPROBE & 1)
		err = find_probes(engine);
	if (err)
		return err;
	return selection_init(&engine->selection, options->scope, &engine->services,
			      streams_for(options));
}

static int follow_target(struct engine *engine)
{
	struct services *services = &engine->services;

	engine->namer.tracker = engine->tracker;
	delivery_init(&engine->delivery, &engine->options, &engine->namer, &engine->stats,
		      services->walker.control);
	engine->pending =
		pending_create(&engine->delivery, engine->tracker, engine->plan.waiting_limit);
	engine->collector = (struct collector){ .tracker = engine->tracker,
						.delivery = &engine->delivery,
						.pending = engine->pending };
	engine->tasks.services = services;
	engine->tasks.tracker = engine->tracker;
	engine->tasks.pending = engine->pending;
	return selection_apply(&engine->selection, engine->tracker, engine->epoll_fd);
}

static int prepare_hooks(struct engine *engine, const struct forecast *forecast)
{
	const struct engine_options *options = &engine->options;
	struct control *control = engine->services.walker.control;

	if (!engine->sampler.hooked_events)
		return 0;
	control->hooked_events = engine->sampler.hooked_events;
	control->sample_bytes = options->sample_bytes;
	vec_for_each(event, &engine->sampler.events) {
		if (event->programs >> PROGRAM_HOOK & 1)
			control->event_of_hooks[event->hooked] =
				event - engine->sampler.events.items;
	}
	/* An allocator's hooks serve both events, and its samples go by the first one's name. */
	if (!(control->hooked_events >> HOOKED_MALLOC & 1))
		control->event_of_hooks[HOOKED_MALLOC] = control->event_of_hooks[HOOKED_LEAK];
	engine->hooking = hooking_create(&engine->services, &engine->selection, engine->tracker);
	return hooking_find(engine->hooking, forecast);
}

static int prepare_leaks(struct engine *engine)
{
	bool is_command = engine->options.scope->kind == SCOPE_COMMAND;
	size_t places = places_for_leaks(engine);
	int err;

	if (!places)
		return 0;
	err = held_create(engine_kernel(engine), places, &engine->selection.pids, is_command,
			  &engine->delivery.held);
	if (!err && engine->options.frugal)
		held_show_present(engine->delivery.held);
	return err;
}

int engine_create(const struct engine_options *given, struct engine **out)
{
	AUTO(engine) struct engine *engine = xcalloc(1, sizeof(*engine));
	struct engine_options *options = &engine->options;
	CLEANUP(forecast_deinit) struct forecast forecast = { 0 };
	int err;

	*options = *given;
	if (!options->event_count && !options->script)
		options->events[options->event_count++] = "cpu-clock";
	if (!options->has_sample_bytes)
		options->sample_bytes = DEFAULT_SAMPLE_BYTES;
	engine->cpus_checked_at = clock_now();
	engine->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	services_init(&engine->services);
	engine->probe_cost.services = &engine->services;
	engine->services.jvm_debug_info = options->jvm_debug_info;
	engine->services.is_long_run = options->frugal;
	namer_init(&engine->namer, options->keep_code);
	err = check_options(engine);
	if (err)
		return err;
	own_process_prepare(options->scope->command);
	memory_plan_begin(&engine->plan, options, sampler_has_probes(&engine->sampler));
	forecast_init(&forecast, options->scope);
	/* The tracker's rings come first. Those for samples take what locked memory is left. */
	err = tracker_create(&engine->services, engine->epoll_fd,
			     eagerness_for(options, &engine->sampler), &engine->tracker);
	err = err ?: start_loader(engine) ?: create_walker(engine, forecast.owners);
	err = err ?: create_file_cache(engine) ?: follow_target(engine) ?: prepare_hooks(engine, &forecast);
	err = err ?: prepare_leaks(engine);
	if (err)
		return err;
	if (wants_stacks(options))
		preload(&engine->options, &engine->sampler, &forecast, &engine->selection.pids,
			&engine->services, engine->tracker);
	engine->has_only_lasting_code = options->scope->kind == SCOPE_PIDS && !forecast.owners;
	describe_run(engine);
	*out = TAKE(engine);
	return 0;
}

/* False if a job is still at work, such as one that waits for a file system that has hung. */
static bool stop_loader(struct engine *engine)
{
	struct loader *loader = engine->services.loader;
	u64 deadline = clock_now() + LAST_JOBS_PATIENCE;

	engine->options.on_sample = NULL;
	engine->options.on_stack = NULL;
	engine->services.closing = true;
	if (engine->pending)
		pending_give_up(engine->pending);
	while (!loader_is_idle(loader) && clock_now() < deadline)
		loader_wait(loader, 10);
	log_flush();
	return loader_destroy(loader);
}

void engine_destroy(struct engine *engine)
{
	struct services *services = &engine->services;
	bool readers_ended = !services->walker.host || host_walker_stop(services->walker.host);

	sampler_deinit(&engine->sampler);
	if (engine->hooking)
		hooking_stop(engine->hooking);
	launch_finish(&engine->selection.launch);
	/* That job or reader may use anything here, so the end of our process has to free it. */
	if ((services->loader && !stop_loader(engine)) || !readers_ended)
		return;
	if (engine->left_out)
		left_out_destroy(engine->left_out);
	if (engine->hooking)
		hooking_destroy(engine->hooking);
	selection_deinit(&engine->selection);
	collector_deinit(&engine->collector);
	if (engine->pending)
		pending_destroy(engine->pending);
	delivery_deinit(&engine->delivery);
	if (engine->tracker)
		tracker_destroy(engine->tracker);
	if (services->files) {
		file_cache_destroy(services->files);
		store_destroy(engine->store);
	}
	walker_deinit(&services->walker);
	namer_deinit(&engine->namer);
	services_deinit(services);
	cleanup_close(&engine->epoll_fd);
	free(engine);
}

static void watch_left_out_children(struct engine *engine)
{
	const struct scope *scope = engine->options.scope;
	enum left_out_concern concern = engine->sampler.ticking ? CONCERN_CPU : CONCERN_EVENTS;

	if (engine->sampler.waits)
		concern = CONCERN_WAITS;
	if (scope->kind == SCOPE_PIDS && !scope->children)
		engine->left_out =
			left_out_create(&engine->services, &engine->selection.pids, concern);
}

void engine_tell_of_host_walk(const struct engine *engine)
{
	const char *cause = engine->choice.cause;
	AUTO_FREE char *costs = NULL;

	if (!engine->services.walker.host)
		return;
	costs = host_walker_costs(engine->services.walker.host);
	log_info("stacks are walked on the host (%s): %s", *cause ? cause : "--walk host", costs);
}

static int start_sampling(struct engine *engine)
{
	const struct walker *walker = &engine->services.walker;

	if (!walker->host)
		return sampler_start(&engine->sampler, walker->kernel);
	/* The agent has no summary. */
	if (engine->options.frugal)
		engine_tell_of_host_walk(engine);
	return host_walker_start(walker->host, engine->store);
}

int engine_start(struct engine *engine)
{
	struct profile_info *info = profile_info(engine->namer.profile);
	int err;

	watch_left_out_children(engine);
	stop_signals_catch();
	/* That takes a while, and their hits give no samples before the deadline is set. */
	err = engine->hooking ? hooking_start(engine->hooking) : 0;
	engine->tasks.started_at = engine->forgot_at = info->start = info->end = clock_now();
	if (!engine->has_only_lasting_code)
		pace_urge(&engine->services.pace, info->start);
	info->start_wall = clock_read(CLOCK_REALTIME);
	engine->services.walker.control->deadline =
		engine->options.duration ? info->start + engine->options.duration : -1ULL;
	vec_for_each(event, &engine->sampler.events) {
		if (!err && event->probe && engine->selection.pids.count)
			err = probe_event_confine(event->probe, &engine->selection.pids);
	}
	err = err ?: start_sampling(engine);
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
	return engine->selection.launch.status ?: engine->had_nothing_to_sample;
}

struct profile *engine_profile(struct engine *engine)
{
	return engine->namer.profile;
}

struct profile *engine_renew_profile(struct engine *engine)
{
	struct profile *old = namer_renew(&engine->namer);
	AUTO(profile_copier)
	struct profile_copier *copier = profile_copier_create(engine->namer.profile, old);

	tracker_forget_names(engine->tracker);
	kernel_names_forget_frames(&engine->services.kernel_names);
	off_cpu_move_ids(&engine->delivery.off_cpu, copier);
	if (engine->delivery.held)
		held_move_ids(engine->delivery.held, copier);
	loop_sites_move_ids(&engine->delivery.loop_sites, copier);
	lock_filter_deinit(&engine->delivery.lock_filter);
	pending_move_ids(engine->pending, copier);
	return old;
}

u64 engine_oldest_waiting(const struct engine *engine)
{
	return pending_oldest(engine->pending);
}

void engine_each_held(struct engine *engine,
		      void (*visit)(void *arg, const struct profile_sample *sample), void *arg)
{
	delivery_each_held(&engine->delivery, visit, arg);
}

void engine_charge(struct engine *engine, size_t bytes)
{
	engine->user_bytes = bytes;
}

struct engine_stats engine_stats(struct engine *engine)
{
	const struct control *control = engine->services.walker.control;
	const struct budget *budget = engine->services.budget;
	const struct off_cpu *off_cpu = &engine->delivery.off_cpu;
	u64 missed = engine->missed_ticks.count;
	struct engine_stats stats = engine->stats;

	stats.taken += control->taken + control->lost_slot + off_cpu->lost_pieces + missed;
	stats.lost += control->lost_ring + control->lost_slot + off_cpu->lost + missed;
	for (int event = 0; event < PROFILE_EVENT_LIMIT; event++)
		stats.lost_in[event] += control->lost_in[event];
	stats.lost_in[control->wait_event] += off_cpu->lost;
	stats.lost_in[control->ticking_event] += missed;
	if (engine->delivery.held)
		held_count_losses(engine->delivery.held, &stats);
	stats.processes = tracker_count(engine->tracker);
	stats.files = file_cache_count(engine->services.files);
	stats.table_bytes = store_used(engine->store);
	stats.memory_bytes = budget_used(budget);
	stats.memory_limit = budget->limit;
	for (int loss = 0; loss < LOSS_COUNT; loss++)
		stats.given_up[loss] = budget->losses[loss];
	return stats;
}

struct kernel *engine_kernel(struct engine *engine)
{
	return engine->services.walker.kernel;
}

void engine_symbolize_kernel(struct engine *engine, u64 address, struct symbol_list *out)
{
	struct kernel_names *names = &engine->services.kernel_names;
	struct symbol symbol;

	kernel_names_read_now(names, &address, 1);
	symbol = kernel_names_symbol(names, address, clock_now());
	symbol_list_add(out, &symbol);
}

u32 engine_kernel_stack(struct engine *engine, u32 caller, const u64 *addresses, size_t count)
{
	struct kernel_names *names = &engine->services.kernel_names;
	struct kernel_stack stack = { addresses, count, clock_now(), .from_probe = true };

	kernel_names_read_now(names, addresses, count);
	return kernel_names_push(names, engine->namer.profile, caller, stack);
}
