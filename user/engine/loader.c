#include "engine/loader.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/hashmap.h"
#include "base/threads.h"
#include "base/vec.h"
#include "os/procfs.h"

/* A key's turn ends with the first job that ends after this long. */
#define TURN_TIME (2 * MILLISECOND)
/* How many of the keys that wait are compared to find the next. */
#define CHOICE_LIMIT 64
#define RECHECK_MS 5
/*
 * How many threads of a lane may want a CPU at once. On a busy machine every job is slow, and more
 * threads would only take the little CPU time that unspool gets away from the drain.
 */
#define RUNNING_LIMIT 4

/*
 * A lane has `width` threads at work. One whose job has run for `patience` no longer counts, since
 * it may be waiting for a file that never comes. So the lane grows, up to `thread_limit`.
 */
static const struct {
	u32 width, thread_limit;
	u64 patience;
} lane_rules[LANE_COUNT] = {
	[LANE_ARRIVALS] = { 2, 64, RECHECK_MS *MILLISECOND },
	[LANE_PROCESSES] = { 2, 64, RECHECK_MS *MILLISECOND },
	[LANE_TABLES] = { 2, 8, 200 * MILLISECOND },
	[LANE_NAMES] = { 1, 8, 200 * MILLISECOND },
};

STAILQ_HEAD(job_list, job);

/* The jobs of one key. It exists while it has a job, is running or is paused. */
struct queue {
	u64 id;
	enum lane lane; /* in which it waits or runs now */
	struct job_list jobs;
	u32 arrivals; /* how many of those are in LANE_ARRIVALS */
	bool running, paused, ready;
	u64 ready_at;
	TAILQ_ENTRY(queue) link; /* in its lane's list, while it is `ready` */
};

struct worker {
	struct loader *loader;
	pthread_t thread;
	pthread_cond_t wake;
	bool asleep;
	struct queue *queue; /* or NULL between turns */
	u64 job_began;
	int thread_fd;
	bool wants_cpu; /* as of `looked_at` */
	u64 looked_at;
};

struct loader {
	pthread_mutex_t lock;
	struct hashmap queues;
	TAILQ_HEAD(, queue) ready[LANE_COUNT];
	VEC(struct worker *) workers;
	VEC(struct worker *) sleepers; /* the last to fall asleep has the warmest caches */
	u32 waking;		       /* workers that are about to look for a job */
	struct job_list ended;
	_Atomic size_t unfinished;
	int event_fd;
	bool signalled, hurry, closing;
};

static struct queue *queue_of(struct loader *loader, enum lane lane, const void *key)
{
	u64 id = (u64)key * LANE_COUNT + (lane == LANE_ARRIVALS ? LANE_PROCESSES : lane);
	struct hashmap_entry *entry = hashmap_put(&loader->queues, id);
	struct queue *queue = entry->pointer;

	if (queue)
		return queue;
	entry->pointer = queue = xcalloc(1, sizeof(*queue));
	queue->id = id;
	STAILQ_INIT(&queue->jobs);
	return queue;
}

/* The lane in which the queue's next job must run, or LANE_COUNT if it has none. */
static enum lane next_lane(const struct queue *queue)
{
	if (queue->arrivals)
		return LANE_ARRIVALS;
	return STAILQ_EMPTY(&queue->jobs) ? LANE_COUNT : STAILQ_FIRST(&queue->jobs)->lane;
}

/* Lists a queue that can run, and frees one that is no longer needed. */
static void update_queue(struct loader *loader, struct queue *queue)
{
	enum lane lane = next_lane(queue);

	if (queue->running || queue->paused || (queue->ready && queue->lane == lane))
		return;
	if (queue->ready)
		TAILQ_REMOVE(&loader->ready[queue->lane], queue, link);
	if (lane == LANE_COUNT) {
		hashmap_remove(&loader->queues, queue->id);
		free(queue);
		return;
	}
	queue->ready = true;
	queue->ready_at = clock_now();
	queue->lane = lane;
	TAILQ_INSERT_TAIL(&loader->ready[queue->lane], queue, link);
}

static u32 count_running(const struct loader *loader, enum lane lane, u64 now)
{
	u32 count = 0;

	vec_for_each(each, &loader->workers) {
		struct worker *worker = *each;

		if (!worker->queue || worker->queue->lane != lane)
			continue;
		if (now >= worker->looked_at + RECHECK_MS * MILLISECOND) {
			worker->wants_cpu = proc_thread_wants_cpu(worker->thread_fd);
			worker->looked_at = now;
		}
		count += worker->wants_cpu;
	}
	return count;
}

/* The most urgent lane that has a job and room for another thread, or LANE_COUNT. */
static enum lane open_lane(const struct loader *loader, u64 now)
{
	enum lane lane;

	for (lane = 0; lane < LANE_COUNT; lane++) {
		u32 all = 0, brisk = 0;

		if (TAILQ_EMPTY(&loader->ready[lane]))
			continue;
		vec_for_each(each, &loader->workers) {
			const struct worker *worker = *each;

			if (worker->queue && worker->queue->lane == lane) {
				all++;
				brisk += now < worker->job_began + lane_rules[lane].patience;
			}
		}
		if (brisk < lane_rules[lane].width && all < lane_rules[lane].thread_limit &&
		    (all < RUNNING_LIMIT || count_running(loader, lane, now) < RUNNING_LIMIT))
			break;
	}
	return lane;
}

static u64 last_served(const struct queue *queue)
{
	const struct loader_client *client = STAILQ_FIRST(&queue->jobs)->client;

	return client ? client->served_at[queue->lane] : 0;
}

static struct queue *take_queue(struct loader *loader, enum lane lane)
{
	struct queue *best = TAILQ_FIRST(&loader->ready[lane]), *other = best;

	for (int i = 0; i < CHOICE_LIMIT && (other = TAILQ_NEXT(other, link)); i++) {
		if (last_served(other) < last_served(best))
			best = other;
	}
	TAILQ_REMOVE(&loader->ready[lane], best, link);
	best->ready = false;
	best->running = true;
	return best;
}

static void *work(void *arg);

static int start_worker(struct loader *loader)
{
	struct worker *worker = xcalloc(1, sizeof(*worker));
	WITHOUT_SIGNALS;
	int err;

	worker->loader = loader;
	pthread_cond_init(&worker->wake, NULL);
	err = pthread_create(&worker->thread, NULL, work, worker);
	if (err) {
		free(worker);
		return -err;
	}
	pthread_setname_np(worker->thread, "unspool-loader");
	vec_push(&loader->workers, worker);
	loader->waking++;
	return 0;
}

/* Names are in no hurry, and a thread that is awake gets to them for less than a wake-up costs. */
static bool needs_another_worker(const struct loader *loader, u64 now)
{
	enum lane lane = open_lane(loader, now);

	if (lane != LANE_NAMES)
		return lane != LANE_COUNT;
	if (now >= TAILQ_FIRST(&loader->ready[lane])->ready_at + TURN_TIME)
		return true;
	vec_for_each(worker, &loader->workers) {
		if ((*worker)->queue && now < (*worker)->job_began + TURN_TIME)
			return false;
	}
	return true;
}

/*
 * Chooses one worker at a time: that one chooses the next, if there is work for it. Gives the
 * worker that the caller must signal, or NULL. Where no thread can be started, those that exist do
 * the work.
 */
static struct worker *choose_worker(struct loader *loader, u64 now)
{
	struct worker *worker;

	if (loader->waking || !needs_another_worker(loader, now))
		return NULL;
	if (!loader->sleepers.count) {
		start_worker(loader);
		return NULL;
	}
	worker = loader->sleepers.items[--loader->sleepers.count];
	worker->asleep = false;
	loader->waking++;
	return worker;
}

/* Signals after unlocking, or the woken thread would go to sleep again on the lock. */
static void unlock_and_wake(struct loader *loader, struct worker *worker)
{
	pthread_mutex_unlock(&loader->lock);
	if (worker)
		pthread_cond_signal(&worker->wake);
}

static void end_job(struct loader *loader, struct job *job)
{
	STAILQ_INSERT_TAIL(&loader->ended, job, link);
	if (!loader->signalled && (job->urgent || loader->hurry)) {
		loader->signalled = true;
		eventfd_write(loader->event_fd, 1);
	}
}

/* The loader is locked, except while a job runs. */
static void take_turn(struct worker *worker, struct queue *queue, u64 now)
{
	struct loader *loader = worker->loader;
	u64 end = now + TURN_TIME;

	worker->queue = queue;
	while (next_lane(queue) == queue->lane && now < end) {
		struct job *job = STAILQ_FIRST(&queue->jobs);
		bool ended;

		STAILQ_REMOVE_HEAD(&queue->jobs, link);
		queue->arrivals -= job->lane == LANE_ARRIVALS;
		if (job->client)
			job->client->served_at[queue->lane] = now;
		worker->job_began = worker->looked_at = now;
		worker->wants_cpu = true;
		unlock_and_wake(loader, choose_worker(loader, now));
		ended = job->run(job);
		now = clock_now();
		pthread_mutex_lock(&loader->lock);
		if (ended)
			end_job(loader, job);
		else
			loader->unfinished--; /* it has been counted again */
	}
	worker->queue = NULL;
	queue->running = false;
	update_queue(loader, queue);
}

static void *work(void *arg)
{
	struct worker *worker = arg;
	struct loader *loader = worker->loader;
	AUTO_CLOSE int thread_fd = proc_open_own_thread();
	LOCKED(&loader->lock);

	worker->thread_fd = thread_fd;
	loader->waking--;
	while (!loader->closing) {
		u64 now = clock_now();
		enum lane lane = open_lane(loader, now);

		if (lane != LANE_COUNT) {
			take_turn(worker, take_queue(loader, lane), now);
			continue;
		}
		worker->asleep = true;
		vec_push(&loader->sleepers, worker);
		while (worker->asleep && !loader->closing)
			pthread_cond_wait(&worker->wake, &loader->lock);
		loader->waking--;
	}
	return NULL;
}

int loader_create(struct loader **out)
{
	struct loader *loader = xcalloc(1, sizeof(*loader));
	int err;

	pthread_mutex_init(&loader->lock, NULL);
	for (int lane = 0; lane < LANE_COUNT; lane++)
		TAILQ_INIT(&loader->ready[lane]);
	STAILQ_INIT(&loader->ended);
	loader->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	pthread_mutex_lock(&loader->lock);
	err = loader->event_fd < 0 ? -errno : start_worker(loader);
	pthread_mutex_unlock(&loader->lock);
	if (err) {
		loader_destroy(loader);
		return log_failure(err, "cannot start a thread: %s", strerror(-err));
	}
	*out = loader;
	return 0;
}

bool loader_destroy(struct loader *loader)
{
	if (!loader_is_idle(loader))
		return false;
	pthread_mutex_lock(&loader->lock);
	loader->closing = true;
	pthread_mutex_unlock(&loader->lock);
	vec_for_each(worker, &loader->workers) {
		pthread_cond_signal(&(*worker)->wake);
		pthread_join((*worker)->thread, NULL);
	}
	vec_for_each(worker, &loader->workers)
		free(*worker);
	vec_free(&loader->workers);
	vec_free(&loader->sleepers);
	hashmap_deinit_and_free(&loader->queues);
	cleanup_close(&loader->event_fd);
	free(loader);
	return true;
}

void loader_post(struct loader *loader, enum lane lane, const void *key, struct job *job)
{
	LOCKED(&loader->lock);
	struct queue *queue = queue_of(loader, lane, key);

	loader->unfinished++;
	job->lane = lane;
	queue->arrivals += lane == LANE_ARRIVALS;
	STAILQ_INSERT_TAIL(&queue->jobs, job, link);
	update_queue(loader, queue);
}

void loader_pause(struct loader *loader, const void *key)
{
	LOCKED(&loader->lock);

	queue_of(loader, LANE_PROCESSES, key)->paused = true;
}

void loader_resume(struct loader *loader, const void *key)
{
	LOCKED(&loader->lock);
	struct queue *queue = queue_of(loader, LANE_PROCESSES, key);

	queue->paused = false;
	update_queue(loader, queue);
}

static int count_up_to_two(const struct loader *loader, enum lane lane)
{
	const struct queue *first = TAILQ_FIRST(&loader->ready[lane]);

	return !first ? 0 : TAILQ_NEXT(first, link) ? 2 : 1;
}

int loader_dispatch(struct loader *loader)
{
	struct worker *worker;
	bool others_wait;

	if (!loader->unfinished)
		return INT_MAX;
	pthread_mutex_lock(&loader->lock);
	worker = choose_worker(loader, clock_now());
	others_wait =
		count_up_to_two(loader, LANE_ARRIVALS) + count_up_to_two(loader, LANE_PROCESSES) >
		(loader->waking ? 1 : 0);
	unlock_and_wake(loader, worker);
	return others_wait ? RECHECK_MS : INT_MAX;
}

static void take_ended(struct loader *loader, struct job_list *out)
{
	LOCKED(&loader->lock);

	STAILQ_CONCAT(out, &loader->ended);
	if (loader->signalled)
		eventfd_read(loader->event_fd, &(eventfd_t){ 0 });
	loader->signalled = false;
}

void loader_collect(struct loader *loader)
{
	struct job_list ended = STAILQ_HEAD_INITIALIZER(ended);

	if (!loader->unfinished)
		return;
	take_ended(loader, &ended);
	for (struct job *job = STAILQ_FIRST(&ended), *next; job; job = next) {
		next = STAILQ_NEXT(job, link);
		job->finish(job);
		loader->unfinished--;
	}
}

bool loader_is_idle(const struct loader *loader)
{
	return !loader->unfinished;
}

int loader_fd(const struct loader *loader)
{
	return loader->event_fd;
}

bool loader_hurry(struct loader *loader, bool hurry)
{
	LOCKED(&loader->lock);
	bool before = loader->hurry;

	loader->hurry = hurry;
	if (hurry && !loader->signalled && !STAILQ_EMPTY(&loader->ended)) {
		loader->signalled = true;
		eventfd_write(loader->event_fd, 1);
	}
	return before;
}

void loader_wait(struct loader *loader, int timeout_ms)
{
	bool hurried = loader_hurry(loader, true);
	int recheck_ms = loader_dispatch(loader);

	if (loader->unfinished)
		poll(&(struct pollfd){ .fd = loader->event_fd, .events = POLLIN }, 1,
		     MIN(timeout_ms, recheck_ms));
	loader_hurry(loader, hurried);
	loader_collect(loader);
}
