#include "engine/task_round.h"

#include "arch/thread_registers.h"
#include "base/clock.h"
#include "base/log.h"

/* A first walk may build a table. That must not leave a whole round to stand on one task. */
#define FEWEST_PLACES 64

struct reading {
	struct task_reader reader;
	const struct task_round *round;
	struct task_census census;
	u64 cpu_end;  /* on the thread's own clock */
	u64 check_at; /* the limit cannot be reached before this time */
};

const struct task_ops *task_ops_of(const struct subject *subject, enum owner owner)
{
	return subject->runtimes[owner].state ? runtime_of(owner)->tasks : NULL;
}

static struct walk *begin_walk(struct task_reader *reader, const struct registers *registers)
{
	struct host_walk *host = ((struct reading *)reader)->round->host;

	host->stack = host->heap = NULL;
	host->heap_is_later = false;
	host_walk_start(host, registers, 0);
	host->walk.at.unused_address_bits = arch_unused_address_bits();
	return &host->walk;
}

static void run_walk(struct task_reader *reader)
{
	const struct task_round *round = ((struct reading *)reader)->round;

	subject_walk(round->subject, round->host);
}

static void add_task(struct task_reader *reader, const struct parked_task *task)
{
	struct reading *reading = (struct reading *)reader;

	if (reader->wants_only_locks && !task->waits_for_lock)
		return;
	reading->census.tasks++;
	if (reading->round->visit)
		reading->round->visit(reading->round->arg, task);
}

/* The thread's own clock costs a system call, so it is read only when the wall clock says so. */
static bool is_over(struct reading *reading)
{
	u64 now = clock_now(), used;

	if (reading->round->ends_at_first && reading->census.tasks)
		return true;
	if (reading->census.places_read < FEWEST_PLACES)
		return false;
	if (reading->round->place_limit &&
	    reading->census.places_read >= reading->round->place_limit)
		return true;
	if (now < reading->check_at)
		return false;
	used = clock_read(CLOCK_THREAD_CPUTIME_ID);
	reading->check_at = now + reading->cpu_end - used;
	return used >= reading->cpu_end;
}

static bool have_common_divisor(size_t a, size_t b)
{
	return b ? have_common_divisor(b, a % b) : a != 1;
}

/* Steps of this length visit every place once, and those so far are spread over all of them. */
static size_t random_stride(size_t places)
{
	size_t stride = 1 + arc4random_uniform(places);

	while (have_common_divisor(stride, places))
		stride++;
	return stride;
}

struct task_census task_round_read(const struct task_round *round, enum owner owner)
{
	const struct task_ops *ops = task_ops_of(round->subject, owner);
	void *state = round->subject->runtimes[owner].state;
	struct reading reading = {
		.reader = { .wants_only_locks = round->only_locks,
			    .begin = begin_walk,
			    .run = run_walk,
			    .add = add_task },
		.round = round,
		.cpu_end = clock_read(CLOCK_THREAD_CPUTIME_ID) + round->cpu_limit,
		.check_at = clock_now() + round->cpu_limit,
	};
	struct task_census *census = &reading.census;
	size_t place, stride;

	census->places = ops->count_places(state, round->wants_all, &census->why);
	census->is_put_off = census->places == TASKS_LATER;
	census->places = census->is_put_off ? 0 : MIN(census->places, (u32)-1);
	if (!census->places)
		return *census;
	/* With a random beginning, every place is as likely to be read as any other. */
	place = arc4random_uniform(census->places);
	stride = round->expects_all ? 1 : random_stride(census->places);
	for (; census->places_read < census->places && !is_over(&reading); census->places_read++) {
		ops->read_place(state, place, &reading.reader);
		place = (place + stride) % census->places;
	}
	return *census;
}

void task_census_warn(const struct task_census *census, enum owner owner, pid_t pid)
{
	log_warning("the %s of process %d are left out: %s", runtime_of(owner)->tasks->plural, pid,
		    census->why);
}
