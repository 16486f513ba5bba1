#include "agent/agent.h"

#include <errno.h>
#include <malloc.h>

#include "agent/memory_limits.h"
#include "agent/server.h"
#include "agent/writer.h"
#include "base/clock.h"
#include "base/log.h"

#define TICK SECOND
#define ROTATE_RETRY (100 * MILLISECOND)

struct agent {
	const struct agent_options *options;
	struct metrics metrics;
	struct backend *backend;
	struct spool *spool;
	struct server *server;
	struct windows *windows;
	struct engine *engine;
	struct sender *sender;
	struct writer *writer;
	u64 rotate_at;
	bool rotated; /* since the sampling loop last came round */
};

/* In the order in which data flows, so that the last interval gets as far as it can. */
static void stop_threads(struct agent *agent)
{
	if (agent->windows)
		windows_end(agent->windows);
	if (agent->writer)
		writer_destroy(TAKE(agent->writer));
	if (agent->sender)
		sender_destroy(TAKE(agent->sender));
	if (agent->server)
		server_destroy(TAKE(agent->server));
}

static void agent_deinit(struct agent *agent)
{
	stop_threads(agent);
	if (agent->windows)
		windows_destroy(agent->windows);
	engine_cleanup(&agent->engine);
	spool_cleanup(&agent->spool);
	backend_cleanup(&agent->backend);
}

/* A back end that is only down must not stop the agent: the spool is there for that. */
static int try_backend(struct backend *backend, bool must_be_up)
{
	struct outcome outcome;

	backend_probe(backend, &outcome);
	if (outcome.verdict == VERDICT_ACCEPTED)
		return 0;
	if (outcome.verdict == VERDICT_REFUSED || must_be_up)
		return log_failure(-ECONNREFUSED, "cannot push to %s: %s", backend_name(backend),
				   outcome.reason);
	log_warning("cannot reach %s: %s; check the address. Samples wait on disk meanwhile",
		    backend_name(backend), outcome.reason);
	return 0;
}

/* All that a user can get wrong, before BPF is loaded and a command is started. */
static int prepare(struct agent *agent)
{
	const struct agent_options *options = agent->options;
	int err = 0;

	if (options->backend.protocol)
		err = backend_create(&options->backend, &agent->backend)
			      ?: try_backend(agent->backend, false);
	if (!err && options->listen)
		err = server_create(options->listen, &agent->server);
	/* Two prefixes, so that recordings that were meant to stay are never pushed and removed. */
	return err
		       ?: spool_open(options->folder, agent->backend ? "queued" : "unspool",
				     options->folder_cap, &agent->metrics, &agent->spool);
}

/* The bytes that the agent holds beside the engine's. It takes no lock, and only adds up counts. */
static size_t agent_memory(const struct agent *agent)
{
	return windows_memory(agent->windows) + writer_memory(agent->writer) +
	       spool_memory(agent->spool) + (agent->sender ? sender_memory(agent->sender) : 0);
}

static void rotate(struct agent *agent)
{
	const struct bounded_profile *interval = windows_interval(agent->windows);

	agent->metrics.dropped_samples[DROP_MEMORY] += interval->dropped_samples;
	agent->metrics.dropped_stacks += interval->dropped_stacks;
	writer_add(agent->writer, windows_rotate(agent->windows));
	agent->rotated = true;
}

/* While the disk is behind, the interval stays open. There, the largest process gives way first. */
static bool has_room(const struct agent *agent, bool with_held)
{
	const struct profile *interval = windows_interval(agent->windows)->profile;

	return writer_has_room(agent->writer,
			       with_held ? INTERVAL_MEMORY_LIMIT : profile_memory(interval));
}

static void rotate_on_time(struct agent *agent)
{
	bool is_possible = has_room(agent, windows_want_held(agent->windows));

	agent->rotate_at = clock_now() + (is_possible ? agent->options->interval : ROTATE_RETRY);
	if (!is_possible)
		return;
	windows_add_held(agent->windows);
	rotate(agent);
}

/* What is held keeps its own pace, since back ends add up all values of a gauge within a step. */
static void rotate_early(struct agent *agent)
{
	if (!windows_want_held(agent->windows))
		rotate_on_time(agent);
	else if (has_room(agent, false))
		rotate(agent);
}

static void on_sample(void *arg, const struct profile_sample *sample)
{
	struct agent *agent = arg;

	windows_add(agent->windows, sample);
	if (agent->writer && windows_interval_is_full(agent->windows))
		rotate_early(agent);
}

/* An interval that ends early can then leave it out, and the others keep their numbers. */
static void move_leak_to_end(struct engine_options *options)
{
	u32 kept = 0;

	for (u32 i = 0; i < options->event_count; i++) {
		if (strcasecmp(options->events[i], "leak") != 0)
			options->events[kept++] = options->events[i];
	}
	if (kept < options->event_count)
		options->events[kept++] = "leak";
	options->event_count = kept;
}

static int start_sampling(struct agent *agent)
{
	struct engine_options options = agent->options->engine;

	agent->windows = windows_create();
	if (!agent->windows)
		return -EMFILE;
	move_leak_to_end(&options);
	options.frugal = true;
	options.on_sample = on_sample;
	options.arg = agent;
	return engine_create(&options, &agent->engine) ?:
		       engine_start(agent->engine) ?:
						     windows_begin(agent->windows, agent->engine);
}

static int start_threads(struct agent *agent)
{
	struct label_list labels = { agent->options->labels.items, agent->options->labels.count };
	struct metrics *metrics = &agent->metrics;
	int err = 0;

	metrics->heartbeat = clock_now();
	metrics_set_events(metrics, engine_profile(agent->engine));
	if (agent->backend)
		err = sender_start(agent->backend, agent->spool, labels, metrics, &agent->sender);
	if (!err)
		err = writer_start(agent->spool, agent->sender, metrics, &agent->writer);
	if (!err && agent->server)
		err = server_start(agent->server, agent->windows, metrics);
	return err;
}

static void announce(const struct agent *agent)
{
	const struct agent_options *options = agent->options;

	log_info("sampling at %u Hz; %s %s every %g s%s%s", options->engine.frequency,
		 agent->backend ? "pushing to" : "writing to",
		 agent->backend ? backend_name(agent->backend) : options->folder,
		 (double)options->interval / SECOND, agent->server ? "; serving " : "",
		 agent->server ? server_url(agent->server) : "");
}

static void update_metrics(struct agent *agent)
{
	metrics_set_sampling(&agent->metrics,
			     (struct sampling_metrics){ engine_stats(agent->engine),
							windows_counts(agent->windows) });
}

static int sample(struct agent *agent)
{
	u64 now = clock_now(), stats_at = now;
	int err = 0;

	agent->rotate_at = now + agent->options->interval;
	while (err >= 0 && !engine_done(agent->engine)) {
		u64 wake_at = windows_serve(agent->windows, MIN(agent->rotate_at, now + TICK));

		err = engine_poll(agent->engine,
				  (int)howmany(wake_at - MIN(wake_at, now), MILLISECOND));
		now = clock_now();
		agent->metrics.heartbeat = now;
		agent->metrics.buffered_bytes = agent_memory(agent);
		engine_charge(agent->engine, agent->metrics.buffered_bytes);
		if (now >= MIN(stats_at, agent->rotate_at)) {
			update_metrics(agent);
			stats_at = now + TICK;
		}
		if (now >= agent->rotate_at)
			rotate_on_time(agent);
		if (spool_needs_restart(agent->spool))
			err = log_failure(
				-ENOENT,
				"%s was removed and cannot be made again from here, as happens to a mount; ending, so that a restart makes it",
				agent->options->folder);
		if (agent->rotated) {
			agent->rotated = false;
			update_metrics(agent);
			windows_renew_engine(agent->windows);
			/* Reading one large library must not set the agent's size for good. */
			malloc_trim(0);
		}
	}
	windows_stop_engine(agent->windows);
	windows_add_held(agent->windows);
	rotate(agent);
	return MIN(err, 0);
}

static void summarize(struct agent *agent)
{
	const struct metrics *metrics = &agent->metrics;
	struct window_counts counts = windows_counts(agent->windows);
	u64 samples = 0;

	for (u32 event = 0; event < PROFILE_EVENT_LIMIT; event++)
		samples += counts.samples[event];
	log_info("%llu samples, %llu lost; %llu pushed, %llu dropped, %llu in %s", samples,
		 engine_stats(agent->engine).lost, (u64)metrics->pushed_samples,
		 metrics_dropped(metrics), (u64)metrics->folder_samples, agent->options->folder);
}

int agent_run(const struct agent_options *options)
{
	CLEANUP(agent_deinit) struct agent agent = { .options = options };
	int err;

	pthread_mutex_init(&agent.metrics.lock, NULL);
	/* Distributions set this for every shell, but the agent connects only where it is told. */
	unsetenv("DEBUGINFOD_URLS");
	if (prepare(&agent) || start_sampling(&agent) || start_threads(&agent))
		return EXIT_FAILURE;
	announce(&agent);
	err = sample(&agent);
	stop_threads(&agent);
	spool_check(agent.spool, true);
	summarize(&agent);
	return err ? EXIT_FAILURE : engine_exit_status(agent.engine);
}

int agent_check(const struct agent_options *options)
{
	AUTO(backend) struct backend *backend = NULL;

	if (backend_create(&options->backend, &backend) || try_backend(backend, true))
		return EXIT_FAILURE;
	log_info("%s is ready for pushes", backend_name(backend));
	return EXIT_SUCCESS;
}
