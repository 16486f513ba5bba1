#include "hostwalk/reader.h"

#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/threads.h"
#include "hostwalk/sample_walk.h"

#define THREAD_NAME "unspool-reader"
#define SHORTEST_SLICE (MILLISECOND / 10) /* that the scheduler grants */
/*
 * A reader that gets the CPU later than this after a sample has not displaced the thread, but
 * waited its turn. A real-time one has no turn to wait for. On a slow machine all takes longer, and
 * waking may take some times as long as the quickest walk.
 */
#define LONGEST_WAKING (MILLISECOND / 2)
#define LONGEST_REAL_TIME_WAKING (10 * MILLISECOND)
#define WALKS_PER_WAKING 4

struct reader {
	struct stack_ring ring;
	struct reader_commons *commons;
	pthread_t thread;
	_Atomic u64 last_time; /* of the newest sample that it is done with */
	u64 found_empty_at;    /* the drain's */

	struct batch *batch; /* it is large, so a CPU that the target never uses has none */
	struct sampled_threads threads;
	u64 throttled_at;
	bool is_real_time;
	u64 quickest_walk; /* 0 before the first */
};

/* The first version of the kernel's struct sched_attr. Its header clashes with libc's. */
struct scheduling {
	u32 size, policy;
	u64 flags;
	s32 nice;
	u32 priority;
	u64 slice, deadline, period;
};

static void stay_on(int cpu)
{
	cpu_set_t *only = CPU_ALLOC(cpu + 1);
	size_t size = CPU_ALLOC_SIZE(cpu + 1);

	if (!only)
		abort();
	CPU_ZERO_S(size, only);
	CPU_SET_S(cpu, size, only);
	sched_setaffinity(0, size, only);
	CPU_FREE(only);
}

/*
 * A real-time thread always displaces an ordinary one when it wakes. Since Linux 6.12 one with a
 * short slice mostly does, and before 6.6 any that sleeps much. If it does not, samples are late.
 * Returns whether it has become a real-time thread.
 */
static bool ask_to_come_first(bool as_real_time)
{
	struct scheduling real_time = { .size = sizeof(real_time),
					.policy = SCHED_FIFO,
					.priority = 1 };
	struct scheduling brief = { .size = sizeof(brief),
				    .policy = sched_getscheduler(0),
				    .nice = getpriority(PRIO_PROCESS, 0),
				    .slice = SHORTEST_SLICE };

	if (as_real_time && !syscall(SYS_sched_setattr, 0, &real_time, 0))
		return true;
	syscall(SYS_sched_setattr, 0, &brief, 0);
	return false;
}

static bool has_displaced_thread(const struct reader *reader, u64 waking)
{
	u64 longest = reader->is_real_time ? LONGEST_REAL_TIME_WAKING : LONGEST_WAKING;

	return sched_getcpu() == reader->ring.cpu &&
	       waking < MAX(longest, WALKS_PER_WAKING * reader->quickest_walk);
}

static void take_sample(struct reader *reader, const struct stack_sample *sample, bool is_last)
{
	struct reader_commons *commons = reader->commons;
	struct control *control = commons->queue.control;
	u64 start = clock_now();
	int cpu = is_last && has_displaced_thread(reader, start - sample->time) ? reader->ring.cpu
										: -1;
	struct sampled_thread *thread;

	/* The idle task, and those outside our pid namespace, have the pid 0. */
	if (sample->pid <= 0 || sample->time > control->deadline)
		return;
	thread = sampled_threads_find(&reader->threads, sample);
	if (commons->may_sample_twice && sampled_thread_has_other_event(thread, sample))
		return;
	if (!reader->batch)
		reader->batch = batch_create(control, commons->store);
	reader->batch->has_room = sample_queue_has_room_for_copy(&commons->queue);
	commons->late_samples +=
		sample_walk(reader->batch, sample, thread, &commons->published, cpu);
	sample_queue_add(&commons->queue, reader->batch);
	reader->quickest_walk = MIN(reader->quickest_walk ?: -1ULL, clock_now() - start);
}

/* A thread's event stays throttled while the thread is off the CPU, but loses nothing then. */
static void count_withheld(struct reader *reader, u64 time)
{
	struct control *control = reader->commons->queue.control;
	u64 withheld = MIN(time - reader->throttled_at, control->throttle_time);

	if (reader->throttled_at && control->tick_period)
		__atomic_fetch_add(&control->throttled_ticks, withheld / control->tick_period,
				   __ATOMIC_RELAXED);
	reader->throttled_at = 0;
}

static void take_record(struct reader *reader, const struct perf_event_header *header)
{
	const struct perf_ring *ring = reader->ring.ring;
	const u64 *words = (const u64 *)(header + 1);
	struct stack_sample sample;

	if (header->type == PERF_RECORD_SAMPLE && stack_sample_parse(header, &sample)) {
		take_sample(reader, &sample,
			    perf_ring_tail(ring) + header->size == perf_ring_head(ring));
		reader->last_time = sample.time;
	} else if (header->type == PERF_RECORD_LOST) {
		__atomic_fetch_add(&reader->commons->queue.control->lost_slot, words[1],
				   __ATOMIC_RELAXED);
	} else if (header->type == PERF_RECORD_THROTTLE) {
		reader->throttled_at = words[0];
	} else if (header->type == PERF_RECORD_UNTHROTTLE) {
		count_withheld(reader, words[0]);
	}
}

static void empty_ring(struct reader *reader)
{
	const struct perf_event_header *header;

	while ((header = perf_ring_oldest(reader->ring.ring))) {
		take_record(reader, header);
		perf_ring_drop(reader->ring.ring, header);
	}
}

/* The kernel tells of lost samples only before the next record that fits, so this causes one. */
static void ask_for_last_losses(struct reader *reader)
{
	struct perf_event_attr attr = perf_dummy_event();
	AUTO_CLOSE int fd = -1;

	attr.comm = true;
	fd = perf_ring_connect(reader->ring.ring, perf_open(&attr, 0, reader->ring.cpu));
	if (fd >= 0)
		prctl(PR_SET_NAME, THREAD_NAME);
	empty_ring(reader);
}

/* Where readers are sampled too, a high rate could leave them no time to sleep. */
static bool may_be_real_time(const struct reader_commons *commons)
{
	const struct control *control = commons->queue.control;

	return control->filter == FILTER_PIDS || control->tick_period >= MILLISECOND;
}

static void *run(void *arg)
{
	struct reader *reader = arg;
	struct pollfd waits[] = { { .fd = perf_ring_fd(reader->ring.ring), .events = POLLIN },
				  { .fd = reader->commons->stop_fd, .events = POLLIN } };

	prctl(PR_SET_NAME, THREAD_NAME);
	stay_on(reader->ring.cpu);
	reader->is_real_time = ask_to_come_first(may_be_real_time(reader->commons));
	while (!waits[1].revents) {
		poll(waits, ARRAY_SIZE(waits), -1);
		empty_ring(reader);
	}
	ask_for_last_losses(reader);
	reader->commons->cpu_time += clock_read(CLOCK_THREAD_CPUTIME_ID);
	return NULL;
}

int reader_start(const struct stack_ring *ring, struct reader_commons *commons, struct reader **out)
{
	AUTO_FREE struct reader *reader = xcalloc(1, sizeof(*reader));
	int err;

	reader->ring = *ring;
	reader->commons = commons;
	err = thread_start(&reader->thread, run, reader);
	if (!err)
		*out = TAKE(reader);
	return err;
}

bool reader_finish(struct reader *reader, u64 deadline)
{
	struct timespec end = { (time_t)(deadline / SECOND), (long)(deadline % SECOND) };

	if (pthread_clockjoin_np(reader->thread, NULL, CLOCK_MONOTONIC, &end))
		return false;
	if (reader->batch)
		batch_destroy(reader->batch);
	sampled_threads_deinit(&reader->threads);
	free(reader);
	return true;
}

u64 reader_done_until(struct reader *reader, u64 now)
{
	if (perf_ring_head(reader->ring.ring) == perf_ring_tail(reader->ring.ring))
		reader->found_empty_at = now;
	return MAX(reader->found_empty_at, reader->last_time);
}
