#include "unit.h"

#include <semaphore.h>

#include "engine/loader.h"

#define JOB_COUNT 400
#define KEY_COUNT 5
/* The most threads that LANE_PROCESSES has. */
#define PROCESS_THREADS 64
/* Only a hang reaches this. */
#define WAIT_LIMIT_MS 60000

/* What the jobs of one test note of their order. */
struct trace {
	_Atomic int started;
	_Atomic int running[KEY_COUNT];
	_Atomic bool overlapped;
};

struct test_job {
	struct job job;
	struct trace *trace;
	int key, place; /* `place` is how many jobs started before this one */
	sem_t *gate;	/* if not NULL, the job is stuck until this is posted */
	_Atomic bool entered;
	bool finished;
};

static bool run(struct job *base)
{
	struct test_job *job = (struct test_job *)base;

	if (job->trace->running[job->key]++)
		job->trace->overlapped = true;
	job->place = job->trace->started++;
	job->entered = true;
	if (job->gate)
		sem_wait(job->gate);
	job->trace->running[job->key]--;
	return true;
}

static void finish(struct job *base)
{
	((struct test_job *)base)->finished = true;
}

static void post(struct loader *loader, enum lane lane, struct test_job *job)
{
	job->job.run = run;
	job->job.finish = finish;
	loader_post(loader, lane, &job->trace->running[job->key], &job->job);
}

#define wait_until(loader, condition)                                                              \
	for (int waited = 0; !(condition); waited++) {                                             \
		assert_true(waited < WAIT_LIMIT_MS);                                               \
		loader_wait(loader, 1);                                                            \
	}

static struct loader *create_loader(void)
{
	struct loader *loader;

	assert_int_equal(loader_create(&loader), 0);
	return loader;
}

static void destroy_when_idle(struct loader *loader)
{
	wait_until(loader, loader_is_idle(loader));
	assert_true(loader_destroy(loader));
}

TEST(the_jobs_of_one_key_run_in_order_and_one_at_a_time)
{
	struct loader *loader = create_loader();
	struct test_job jobs[JOB_COUNT];
	struct trace trace = { 0 };
	int last[KEY_COUNT] = { 0 };
	u64 seed = 1;

	for (int i = 0; i < JOB_COUNT; i++) {
		jobs[i] = (struct test_job){ .trace = &trace,
					     .key = (int)random_below(&seed, KEY_COUNT) };
		post(loader, LANE_PROCESSES, &jobs[i]);
		loader_dispatch(loader);
	}
	destroy_when_idle(loader);
	assert_false(trace.overlapped);
	for (int i = 0; i < JOB_COUNT; i++) {
		assert_true(jobs[i].finished);
		assert_true(jobs[i].place >= last[jobs[i].key]);
		last[jobs[i].key] = jobs[i].place;
	}
}

TEST(stuck_jobs_hold_up_only_their_own_keys)
{
	for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
		struct loader *loader = create_loader();
		struct trace trace = { 0 };
		struct test_job stuck[3], behind = { .trace = &trace, .key = 0 };
		struct test_job other = { .trace = &trace, .key = KEY_COUNT - 1 };
		sem_t gate;

		sem_init(&gate, 0, 0);
		for (int i = 0; i < (int)ARRAY_SIZE(stuck); i++) {
			stuck[i] = (struct test_job){ .trace = &trace, .key = i, .gate = &gate };
			post(loader, lane, &stuck[i]);
			wait_until(loader, stuck[i].entered);
		}
		post(loader, lane, &behind);
		post(loader, lane, &other);
		wait_until(loader, other.finished);
		assert_false(behind.entered);
		assert_false(loader_destroy(loader));
		for (size_t i = 0; i < ARRAY_SIZE(stuck); i++)
			sem_post(&gate);
		destroy_when_idle(loader);
		assert_true(behind.finished);
	}
}

/* Each job is stuck, so the next one starts only when the loader has chosen it among those left. */
TEST(a_process_that_has_had_no_turn_goes_before_one_that_has)
{
	struct loader *loader = create_loader();
	struct loader_client greedy = { 0 }, modest = { 0 };
	struct trace trace = { 0 };
	struct test_job jobs[KEY_COUNT], *late = &jobs[KEY_COUNT - 1];
	sem_t gate;

	sem_init(&gate, 0, 0);
	for (int i = 0; i < KEY_COUNT; i++) {
		jobs[i] = (struct test_job){ .trace = &trace, .key = i, .gate = &gate };
		jobs[i].job.client = &jobs[i] == late ? &modest : &greedy;
		post(loader, LANE_NAMES, &jobs[i]);
		wait_until(loader, jobs[0].entered);
	}
	wait_until(loader, trace.started == KEY_COUNT);
	assert_true(modest.served_at[LANE_NAMES] < greedy.served_at[LANE_NAMES]);
	for (int i = 0; i < KEY_COUNT; i++)
		sem_post(&gate);
	destroy_when_idle(loader);
}

TEST(an_arrival_is_looked_at_while_every_thread_for_processes_is_stuck)
{
	struct loader *loader = create_loader();
	struct trace trace = { 0 }, others[PROCESS_THREADS] = { 0 };
	struct test_job stuck[PROCESS_THREADS];
	struct test_job before = { .trace = &trace }, arrival = before, after = before;
	sem_t gate;

	sem_init(&gate, 0, 0);
	for (int i = 0; i < PROCESS_THREADS; i++) {
		stuck[i] = (struct test_job){ .trace = &others[i], .gate = &gate };
		post(loader, LANE_PROCESSES, &stuck[i]);
		wait_until(loader, stuck[i].entered);
	}
	post(loader, LANE_PROCESSES, &before);
	post(loader, LANE_ARRIVALS, &arrival);
	post(loader, LANE_PROCESSES, &after);
	wait_until(loader, arrival.finished);
	assert_true(before.finished && before.place < arrival.place);
	assert_false(after.entered);
	for (int i = 0; i < PROCESS_THREADS; i++)
		sem_post(&gate);
	destroy_when_idle(loader);
	assert_true(after.finished);
}

TEST(a_paused_key_runs_only_once_it_is_resumed)
{
	struct loader *loader = create_loader();
	struct trace trace = { 0 };
	struct test_job held = { .trace = &trace, .key = 0 }, other = { .trace = &trace, .key = 1 };

	loader_pause(loader, &trace.running[0]);
	post(loader, LANE_PROCESSES, &held);
	post(loader, LANE_PROCESSES, &other);
	wait_until(loader, other.finished);
	assert_false(held.entered);
	loader_resume(loader, &trace.running[0]);
	destroy_when_idle(loader);
	assert_true(held.finished);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_jobs_of_one_key_run_in_order_and_one_at_a_time),
		cmocka_unit_test(stuck_jobs_hold_up_only_their_own_keys),
		cmocka_unit_test(a_process_that_has_had_no_turn_goes_before_one_that_has),
		cmocka_unit_test(an_arrival_is_looked_at_while_every_thread_for_processes_is_stuck),
		cmocka_unit_test(a_paused_key_runs_only_once_it_is_resumed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
