#include "agent/window.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "agent/threads.h"

/* The engine's profile holds every stack and thread seen so far. Renewing it costs new lookups. */
#define ENGINE_PROFILE_LIMIT (8 << 20)

struct window {
	struct profile *profile;
	struct profile_copier *copier; /* NULL unless it is open */
	u64 lost_before;
	u64 duration; /* of a pull */
	bool done;
};

struct windows {
	struct engine *engine;
	struct window interval;
	int wake_fd;

	pthread_mutex_t lock;
	pthread_cond_t closed;
	VEC(struct window *) pulls; /* each on the stack of the thread that waits for it */
	bool ended;
};

struct windows *windows_create(void)
{
	struct windows windows = {
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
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
	profile_copier_destroy(windows->interval.copier);
	if (windows->interval.profile)
		profile_destroy(windows->interval.profile);
	vec_free(&windows->pulls);
	close(windows->wake_fd);
	free(windows);
}

static void follow_engine(struct windows *windows, struct window *window)
{
	profile_copier_destroy(window->copier);
	window->copier = profile_copier_create(window->profile, engine_profile(windows->engine));
}

static void open_window(struct windows *windows, struct window *window)
{
	struct profile_info *info;

	window->profile = profile_create();
	info = profile_info(window->profile);
	*info = *profile_run(engine_profile(windows->engine));
	info->start = clock_now();
	info->start_wall = clock_read(CLOCK_REALTIME);
	window->lost_before = engine_stats(windows->engine).lost;
	follow_engine(windows, window);
}

static void close_window(struct windows *windows, struct window *window)
{
	struct profile_info *info = profile_info(window->profile);

	info->end = clock_now();
	info->lost = engine_stats(windows->engine).lost - window->lost_before;
	profile_copier_destroy(TAKE(window->copier));
}

int windows_begin(struct windows *windows, struct engine *engine)
{
	windows->engine = engine;
	open_window(windows, &windows->interval);
	return engine_watch(engine, windows->wake_fd);
}

static void add_to(struct window *window, const struct profile_sample *sample)
{
	struct profile_sample copy;

	if (!window->copier)
		return;
	copy = profile_copy_sample(window->copier, sample);
	profile_add_sample(window->profile, &copy);
}

void windows_add(struct windows *windows, const struct profile_sample *sample)
{
	LOCKED(&windows->lock);

	add_to(&windows->interval, sample);
	vec_for_each(pull, &windows->pulls)
		add_to(*pull, sample);
}

static void follow_in_pulls(struct windows *windows)
{
	LOCKED(&windows->lock);

	vec_for_each(pull, &windows->pulls)
		if ((*pull)->copier)
			follow_engine(windows, *pull);
}

struct profile *windows_rotate(struct windows *windows)
{
	struct profile *finished = windows->interval.profile;

	close_window(windows, &windows->interval);
	if (profile_memory(engine_profile(windows->engine)) > ENGINE_PROFILE_LIMIT) {
		profile_destroy(engine_renew_profile(windows->engine));
		follow_in_pulls(windows);
	}
	open_window(windows, &windows->interval);
	return finished;
}

u64 windows_serve(struct windows *windows, u64 latest)
{
	LOCKED(&windows->lock);
	size_t kept = 0;

	if (windows->pulls.count)
		eventfd_read(windows->wake_fd, &(eventfd_t){ 0 });
	vec_for_each(pull, &windows->pulls) {
		struct window *window = *pull;
		u64 end;

		if (!window->profile)
			open_window(windows, window);
		end = profile_run(window->profile)->start + window->duration;
		if (clock_now() < end && !windows->ended) {
			latest = MIN(latest, end);
			windows->pulls.items[kept++] = window;
			continue;
		}
		close_window(windows, window);
		window->done = true;
		pthread_cond_broadcast(&windows->closed);
	}
	windows->pulls.count = kept;
	return latest;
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

struct profile *windows_pull(struct windows *windows, u64 duration)
{
	struct window window = { .duration = duration };
	LOCKED(&windows->lock);

	if (windows->ended)
		return NULL;
	vec_push(&windows->pulls, &window);
	eventfd_write(windows->wake_fd, 1);
	while (!window.done)
		pthread_cond_wait(&windows->closed, &windows->lock);
	return window.profile;
}
