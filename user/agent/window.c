#include "agent/window.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "agent/held_totals.h"
#include "agent/memory_limits.h"
#include "base/threads.h"
#include "export/measure.h"
#include "export/pprof.h"

/* The engine's profile holds every stack and thread seen so far. Renewing it costs new lookups. */
#define ENGINE_PROFILE_LIMIT (8 << 20)
/* A smaller interval is not worth a file, however large its tables of the engine's ids are. */
#define SMALLEST_FULL_INTERVAL (1 << 20)
/* A pull waits this long at most for samples that come late, and looks again after each pause. */
#define LATE_SAMPLES_WAIT (500 * MILLISECOND)
#define LATE_SAMPLES_PAUSE (50 * MILLISECOND)

struct window {
	struct bounded_profile samples; /* it has no copier unless it is open */
	u64 lost_before[PROFILE_EVENT_LIMIT];
	u64 dropped[PROFILE_EVENT_LIMIT]; /* the shares of `samples.dropped_samples` */
	bool has_held;

	/* Of a pull. */
	u32 event; /* the engine's index of the only one that it takes */
	u64 duration;
	u64 end;       /* 0 until its time is up; it then takes only samples that come late */
	size_t memory; /* its part of `pull_memory` */
	bool done;
};

typedef VEC(struct window *) window_list;

struct windows {
	struct engine *engine;
	struct window interval;
	struct window_counts counts;
	int held_event;		 /* negative if the run has no "leak" */
	struct held_totals held; /* kept only once the engine has stopped */
	bool engine_has_stopped;
	int wake_fd;
	_Atomic size_t pull_memory, encoder_memory;
	pthread_mutex_t encoding; /* which takes as much memory again, so pulls take turns */

	pthread_mutex_t lock;
	pthread_cond_t closed;
	window_list pulls; /* each on the stack of the thread that waits for it */
	bool ended;
};

struct windows *windows_create(void)
{
	struct windows windows = {
		.held_event = -1,
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.encoding = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.closed = PTHREAD_COND_INITIALIZER,
	};

	if (windows.wake_fd < 0) {
		log_error("cannot make an eventfd: %s", strerror(errno));
		return NULL;
	}
	return xdup(&windows, sizeof(windows));
}

void windows_destroy(struct windows *windows)
{
	bounded_profile_deinit(&windows->interval.samples);
	profile_destroy(windows->interval.samples.profile);
	held_totals_deinit(&windows->held);
	vec_free(&windows->pulls);
	close(windows->wake_fd);
	free(windows);
}

static void follow_engine(struct windows *windows, struct window *window)
{
	bounded_profile_follow(&window->samples, engine_profile(windows->engine));
}

static void open_window(struct windows *windows, struct window *window)
{
	struct engine_stats stats = engine_stats(windows->engine);
	struct profile_info *info;

	window->samples = (struct bounded_profile){ .profile = profile_create() };
	info = profile_info(window->samples.profile);
	*info = *profile_run(engine_profile(windows->engine));
	info->start = clock_now();
	info->start_wall = clock_read(CLOCK_REALTIME);
	memcpy(window->lost_before, stats.lost_in, sizeof(window->lost_before));
	follow_engine(windows, window);
}

/* A pull's profile has one event. */
static void open_pull(struct windows *windows, struct window *pull)
{
	struct profile_event event = profile_event(engine_profile(windows->engine), pull->event);

	open_window(windows, pull);
	profile_info(pull->samples.profile)->later_event_count = 0;
	profile_set_event(pull->samples.profile, 0, &event);
}

static void close_window(struct windows *windows, struct window *window)
{
	struct engine_stats stats = engine_stats(windows->engine);
	struct profile *profile = window->samples.profile;

	profile_info(profile)->end = window->end ?: clock_now();
	for (u32 index = 0; index < profile_event_count(profile); index++) {
		struct profile_event event = profile_event(profile, index);
		u32 in_engine = window->event + index;

		event.lost = stats.lost_in[in_engine];
		/* A block that was lost at any time may still be held. */
		if ((int)in_engine != windows->held_event)
			event.lost -= window->lost_before[in_engine];
		event.lost += window->dropped[index];
		profile_set_event(profile, index, &event);
	}
	bounded_profile_deinit(&window->samples);
}

int windows_begin(struct windows *windows, struct engine *engine)
{
	windows->engine = engine;
	windows->held_event = profile_find_event(engine_profile(engine), "leak");
	open_window(windows, &windows->interval);
	return engine_watch(engine, windows->wake_fd);
}

static void add_to_window(struct window *window, const struct profile_sample *sample,
			  size_t held_elsewhere, size_t limit)
{
	u64 before = window->samples.dropped_samples;

	bounded_profile_add(&window->samples, sample, held_elsewhere, limit);
	window->dropped[sample->event] += window->samples.dropped_samples - before;
}

static void add_block(void *held, const struct profile_sample *block)
{
	held_totals_add(held, block);
}

/* The engine may deliver samples meanwhile, so the lock must not be held. */
static void read_held(struct windows *windows)
{
	if (!windows->engine_has_stopped)
		engine_each_held(windows->engine, add_block, &windows->held);
}

static void forget_held(struct windows *windows)
{
	if (!windows->engine_has_stopped)
		held_totals_deinit(&windows->held);
}

/* Returns the number of samples that it offered. */
static u64 copy_held(struct windows *windows, struct window *window, size_t held_elsewhere,
		     size_t limit)
{
	u64 before = window->samples.dropped_samples;
	u32 index = windows->held_event - window->event;
	u64 count =
		held_totals_copy(&windows->held, &window->samples, index, held_elsewhere, limit);

	window->dropped[index] += window->samples.dropped_samples - before;
	window->has_held = true;
	return count;
}

static void set_pull_memory(struct windows *windows, struct window *pull, size_t memory)
{
	windows->pull_memory += memory - pull->memory;
	pull->memory = memory;
}

/* A pull goes by when a sample was taken, not by when it comes. A wait counts up to its end. */
static bool is_within(const struct window *pull, const struct profile_sample *sample)
{
	const struct profile *profile = pull->samples.profile;
	u64 length = measure_of(profile) == MEASURE_TIME ? sample->weight : 0;

	return sample->time + length >= profile_run(profile)->start &&
	       (!pull->end || sample->time <= pull->end);
}

static void add_to_pull(struct windows *windows, struct window *pull,
			const struct profile_sample *sample)
{
	struct profile_sample own = *sample;

	if (!pull->samples.copier || sample->event != pull->event || !is_within(pull, sample))
		return;
	own.event = 0;
	add_to_window(pull, &own, windows->pull_memory - pull->memory, PULLS_MEMORY_LIMIT);
	set_pull_memory(windows, pull, bounded_profile_memory(&pull->samples));
}

/* A sample that comes late goes into the interval that is open by then. */
void windows_add(struct windows *windows, const struct profile_sample *sample)
{
	LOCKED(&windows->lock);

	/* These come only as the engine stops. */
	if (sample->event == windows->held_event) {
		held_totals_add(&windows->held, sample);
		return;
	}
	windows->counts.samples[sample->event]++;
	if (windows->interval.samples.copier)
		add_to_window(&windows->interval, sample, 0, INTERVAL_MEMORY_LIMIT);
	vec_for_each(pull, &windows->pulls)
		add_to_pull(windows, *pull, sample);
}

bool windows_interval_is_full(const struct windows *windows)
{
	return bounded_profile_memory(&windows->interval.samples) >= INTERVAL_MEMORY_LIMIT / 2 &&
	       profile_memory(windows->interval.samples.profile) >= SMALLEST_FULL_INTERVAL;
}

const struct bounded_profile *windows_interval(const struct windows *windows)
{
	return &windows->interval.samples;
}

size_t windows_memory(const struct windows *windows)
{
	return bounded_profile_memory(&windows->interval.samples) + windows->pull_memory +
	       windows->encoder_memory;
}

struct window_counts windows_counts(const struct windows *windows)
{
	return windows->counts;
}

bool windows_want_held(const struct windows *windows)
{
	return windows->held_event >= 0;
}

void windows_add_held(struct windows *windows)
{
	if (!windows_want_held(windows))
		return;
	read_held(windows);
	windows->counts.samples[windows->held_event] +=
		copy_held(windows, &windows->interval, 0, INTERVAL_MEMORY_LIMIT);
	windows->counts.held_bytes = windows->held.bytes;
	forget_held(windows);
}

static void follow_in_pulls(struct windows *windows)
{
	LOCKED(&windows->lock);

	vec_for_each(pull, &windows->pulls)
		if ((*pull)->samples.copier)
			follow_engine(windows, *pull);
}

struct profile *windows_rotate(struct windows *windows)
{
	struct profile *finished = windows->interval.samples.profile;

	/* With no samples of it, the event would say that nothing was held. */
	if (windows->held_event > 0 && !windows->interval.has_held)
		profile_info(finished)->later_event_count--;
	close_window(windows, &windows->interval);
	windows->interval = (struct window){ 0 };
	open_window(windows, &windows->interval);
	return finished;
}

void windows_renew_engine(struct windows *windows)
{
	if (profile_memory(engine_profile(windows->engine)) <= ENGINE_PROFILE_LIMIT)
		return;
	profile_destroy(engine_renew_profile(windows->engine));
	follow_engine(windows, &windows->interval);
	follow_in_pulls(windows);
}

/* When a pull must next be looked at, or 0 if it has all its samples. */
static u64 next_due(const struct windows *windows, struct window *pull)
{
	u64 now = clock_now(), end = profile_run(pull->samples.profile)->start + pull->duration;
	u64 oldest = engine_oldest_waiting(windows->engine);

	if (windows->ended)
		return 0;
	if (now < end)
		return end;
	pull->end = pull->end ?: now;
	if (oldest && oldest <= pull->end && now < pull->end + LATE_SAMPLES_WAIT)
		return now + LATE_SAMPLES_PAUSE;
	return 0;
}

static void finish_pull(struct windows *windows, struct window *pull)
{
	close_window(windows, pull);
	pull->done = true;
	pthread_cond_broadcast(&windows->closed);
}

/* Finishes the pulls that are over, but moves those of "leak" to `of_held`. */
static u64 tend_pulls(struct windows *windows, u64 latest, window_list *of_held)
{
	LOCKED(&windows->lock);
	size_t kept = 0;

	if (windows->pulls.count)
		eventfd_read(windows->wake_fd, &(eventfd_t){ 0 });
	vec_for_each(pull, &windows->pulls) {
		struct window *window = *pull;
		u64 due;

		if (!window->samples.profile)
			open_pull(windows, window);
		due = next_due(windows, window);
		if (due) {
			latest = MIN(latest, due);
			windows->pulls.items[kept++] = window;
		} else if ((int)window->event == windows->held_event) {
			vec_push(of_held, window);
		} else {
			finish_pull(windows, window);
		}
	}
	windows->pulls.count = kept;
	return latest;
}

static void finish_pull_of_held(struct windows *windows, struct window *pull)
{
	const struct profile_info *run = profile_run(engine_profile(windows->engine));
	LOCKED(&windows->lock);

	/* The blocks come from the whole run. */
	profile_info(pull->samples.profile)->start = run->start;
	profile_info(pull->samples.profile)->start_wall = run->start_wall;
	copy_held(windows, pull, windows->pull_memory - pull->memory, PULLS_MEMORY_LIMIT);
	set_pull_memory(windows, pull, bounded_profile_memory(&pull->samples));
	finish_pull(windows, pull);
}

u64 windows_serve(struct windows *windows, u64 latest)
{
	AUTO_VEC window_list of_held = { 0 };

	latest = tend_pulls(windows, latest, &of_held);
	if (!of_held.count)
		return latest;
	read_held(windows);
	vec_for_each(pull, &of_held)
		finish_pull_of_held(windows, *pull);
	forget_held(windows);
	return latest;
}

void windows_stop_engine(struct windows *windows)
{
	windows->engine_has_stopped = true;
	engine_stop(windows->engine);
}

static void refuse_pulls(struct windows *windows)
{
	LOCKED(&windows->lock);

	windows->ended = true;
}

void windows_end(struct windows *windows)
{
	refuse_pulls(windows);
	windows_serve(windows, 0);
}

static bool gather(struct windows *windows, struct window *pull)
{
	LOCKED(&windows->lock);

	if (windows->ended || windows->pull_memory > PULLS_MEMORY_LIMIT - PULLS_MEMORY_LIMIT / 16)
		return false;
	vec_push(&windows->pulls, pull);
	eventfd_write(windows->wake_fd, 1);
	while (!pull->done)
		pthread_cond_wait(&windows->closed, &windows->lock);
	return true;
}

static struct pulled *encode(struct windows *windows, struct window *pull)
{
	LOCKED(&windows->encoding);
	struct pulled *pulled = xcalloc(1, sizeof(*pulled));

	windows->encoder_memory = pull->memory;
	pulled->windows = windows;
	pulled->pprof = pprof_encode(pull->samples.profile, NULL, &pulled->size);
	profile_destroy(pull->samples.profile);
	set_pull_memory(windows, pull, pulled->size);
	windows->encoder_memory = 0;
	return pulled;
}

struct pulled *windows_pull(struct windows *windows, u32 event, u64 duration)
{
	struct window pull = { .event = event, .duration = duration };

	return gather(windows, &pull) ? encode(windows, &pull) : NULL;
}

void pulled_destroy(struct pulled *pulled)
{
	pulled->windows->pull_memory -= pulled->size;
	free(pulled->pprof);
	free(pulled);
}
