/* The agent's windows and top's history, fed by a stand-in for the engine. */
#include <poll.h>
#include <zlib.h>

#include "agent/memory_limits.h"
#include "agent/window.h"
#include "base/threads.h"
#include "tui/history.h"
#include "unit.h"

#define MIB (1 << 20)
#define QUIET_PID 1
#define FLOODING_PID 2
#define LEAK_EVENT 1

struct engine {
	struct profile *profile;
	int watched;
	u64 oldest_waiting;
	size_t charged;
	VEC(struct profile_sample) held;
	struct windows *windows;
};

struct profile *engine_profile(struct engine *engine)
{
	return engine->profile;
}

struct profile *engine_renew_profile(struct engine *engine)
{
	struct profile *old = engine->profile;

	engine->profile = profile_create();
	strcpy(profile_info(engine->profile)->event, "cpu-clock");
	return old;
}

struct engine_stats engine_stats(struct engine *engine UNUSED)
{
	return (struct engine_stats){ .memory_limit = 1024 * MIB };
}

u64 engine_oldest_waiting(const struct engine *engine)
{
	return engine->oldest_waiting;
}

void engine_charge(struct engine *engine, size_t bytes)
{
	engine->charged = bytes;
}

int engine_watch(struct engine *engine, int fd)
{
	engine->watched = fd;
	return 0;
}

void engine_each_held(struct engine *engine,
		      void (*visit)(void *arg, const struct profile_sample *sample), void *arg)
{
	vec_for_each(block, &engine->held)
		visit(arg, block);
}

void engine_stop(struct engine *engine)
{
	vec_for_each(block, &engine->held)
		windows_add(engine->windows, block);
	vec_free(&engine->held);
}

static void engine_deinit(struct engine *engine)
{
	vec_free(&engine->held);
	profile_destroy(engine->profile);
}

/* A sample with a stack that was never seen. Those of the flooding process have 4 KB names. */
static struct profile_sample new_sample(struct engine *engine, u32 pid, u64 time)
{
	static u32 serial;
	struct profile *profile = engine->profile;
	AUTO_FREE char *name = xformat("%*u", pid == FLOODING_PID ? 4000 : 8, serial++);
	u32 frame = profile_add_frame(profile, &(struct symbol){ .name = name });

	return (struct profile_sample){
		.time = time,
		.stack = profile_add_stack(profile, 0, frame),
		.context = profile_add_context(profile, &(struct profile_context){ .pid = pid }),
	};
}

static void add_sample(struct windows *windows, struct engine *engine, u32 pid, u64 time)
{
	struct profile_sample sample = new_sample(engine, pid, time);

	windows_add(windows, &sample);
}

static size_t count_samples(const struct profile *profile, u32 pid, bool complete)
{
	size_t count, found = 0;
	const struct profile_sample *samples = profile_samples(profile, &count);

	for (size_t i = 0; i < count; i++)
		found += profile_context(profile, samples[i].context).pid == pid &&
			 !profile_stack_truncation(profile, samples[i].stack) == complete;
	return found;
}

static struct windows *begin(struct engine *engine)
{
	struct windows *windows = windows_create();

	engine_renew_profile(engine);
	windows_begin(windows, engine);
	return windows;
}

struct pull {
	struct windows *windows;
	u32 event;
	u64 duration;
	pthread_t thread;
	struct pulled *answer;
};

static void *run_pull(void *arg)
{
	struct pull *pull = arg;

	pull->answer = windows_pull(pull->windows, pull->event, pull->duration);
	return NULL;
}

/* Returns when the pull waits to be opened by windows_serve(). */
static void start_pull(struct pull *pull, struct engine *engine)
{
	assert_int_equal(thread_start(&pull->thread, run_pull, pull), 0);
	poll(&(struct pollfd){ engine->watched, POLLIN, 0 }, 1, -1);
}

/* A pprof's comment is its summary line, which comes among its first strings. */
static void assert_answer_says(struct pull *pull, const char *text)
{
	u8 plain[256];
	z_stream zlib = { .next_out = plain, .avail_out = sizeof(plain) };

	pthread_join(pull->thread, NULL);
	zlib.next_in = pull->answer->pprof;
	zlib.avail_in = pull->answer->size;
	inflateInit2(&zlib, MAX_WBITS + 16);
	inflate(&zlib, Z_SYNC_FLUSH);
	assert_non_null(memmem(plain, zlib.total_out, text, strlen(text)));
	inflateEnd(&zlib);
	pulled_destroy(pull->answer);
}

static void a_flood_of_stacks_costs_an_interval_only_that_process_s_names(void **state UNUSED)
{
	CLEANUP(engine_deinit) struct engine engine = { 0 };
	struct windows *windows = begin(&engine);
	AUTO(profile) struct profile *interval = NULL;
	u64 cut;

	for (int i = 0; i < 5000; i++) {
		add_sample(windows, &engine, FLOODING_PID, 1);
		if (i % 5 == 0) /* which keeps it under an eighth of the interval */
			add_sample(windows, &engine, QUIET_PID, 1);
	}
	assert_true(windows_interval_is_full(windows));
	assert_in_range(windows_memory(windows), INTERVAL_MEMORY_LIMIT / 2, INTERVAL_MEMORY_LIMIT);
	cut = windows_interval(windows)->dropped_stacks;
	interval = windows_rotate(windows);
	assert_false(windows_interval_is_full(windows));
	assert_int_equal(count_samples(interval, QUIET_PID, true), 1000);
	assert_int_equal(count_samples(interval, FLOODING_PID, false), cut);
	assert_int_equal(count_samples(interval, FLOODING_PID, true), 5000 - cut);
	assert_in_range(5000 - cut, 500, 1000); /* half of the limit, in names of 4 KB */
	windows_destroy(windows);
}

static void samples_that_do_not_fit_are_counted_as_lost(void **state UNUSED)
{
	CLEANUP(engine_deinit) struct engine engine = { 0 };
	struct windows *windows = begin(&engine);
	struct profile_sample sample = new_sample(&engine, FLOODING_PID, 1);
	AUTO(profile) struct profile *interval = NULL;
	u64 dropped;

	for (int i = 0; i < 1000000; i++)
		windows_add(windows, &sample);
	add_sample(windows, &engine, QUIET_PID, 1);
	assert_in_range(windows_memory(windows), 0, INTERVAL_MEMORY_LIMIT);
	dropped = windows_interval(windows)->dropped_samples;
	interval = windows_rotate(windows);
	assert_int_equal(count_samples(interval, QUIET_PID, true), 1);
	assert_int_equal(count_samples(interval, FLOODING_PID, true) + dropped, 1000000);
	assert_int_equal(profile_run(interval)->lost, dropped);
	windows_destroy(windows);
}

static void all_pulls_share_one_limit(void **state UNUSED)
{
	CLEANUP(engine_deinit) struct engine engine = { 0 };
	struct windows *windows = begin(&engine);
	struct pull pulls[8];

	for (size_t i = 0; i < ARRAY_SIZE(pulls); i++) {
		pulls[i] = (struct pull){ .windows = windows, .duration = 3600 * SECOND };
		start_pull(&pulls[i], &engine);
		windows_serve(windows, 0);
	}
	for (int i = 0; i < 4000; i++)
		add_sample(windows, &engine, FLOODING_PID, clock_now());
	profile_destroy(windows_rotate(windows));
	windows_renew_engine(windows);
	assert_in_range(windows_memory(windows), PULLS_MEMORY_LIMIT / 2, PULLS_MEMORY_LIMIT);
	windows_end(windows);
	for (size_t i = 0; i < ARRAY_SIZE(pulls); i++)
		assert_answer_says(&pulls[i], "4000 samples");
	assert_in_range(windows_memory(windows), 0, 4096);
	windows_destroy(windows);
}

static void a_pull_waits_for_its_late_samples_and_an_interval_takes_all(void **state UNUSED)
{
	CLEANUP(engine_deinit) struct engine engine = { 0 };
	struct windows *windows = begin(&engine);
	struct pull pull = { .windows = windows, .duration = 200 * MILLISECOND };
	AUTO(profile) struct profile *interval = NULL;
	u64 before = clock_now(), during;

	start_pull(&pull, &engine);
	engine.oldest_waiting = before;
	windows_serve(windows, 0);
	during = clock_now();
	while (clock_now() <= during + pull.duration)
		poll(NULL, 0, 50);
	windows_serve(windows, 0);
	profile_destroy(windows_rotate(windows));

	add_sample(windows, &engine, QUIET_PID, clock_now());
	add_sample(windows, &engine, QUIET_PID, during);
	add_sample(windows, &engine, QUIET_PID, before);
	engine.oldest_waiting = 0;
	windows_serve(windows, 0);
	assert_answer_says(&pull, "1 sample of");
	interval = windows_rotate(windows);
	assert_int_equal(count_samples(interval, QUIET_PID, true), 3);
	windows_destroy(windows);
}

static void a_pull_answers_although_a_sample_never_comes(void **state UNUSED)
{
	CLEANUP(engine_deinit) struct engine engine = { .oldest_waiting = 1 };
	struct windows *windows = begin(&engine);
	struct pull pull = { .windows = windows, .duration = 1 };
	int rounds = 0;

	start_pull(&pull, &engine);
	for (; windows_serve(windows, ~0ULL) != ~0ULL; rounds++)
		poll(NULL, 0, 100);
	assert_in_range(rounds, 0, 9); /* each takes at least 100 ms */
	assert_answer_says(&pull, "0 samples");
	windows_destroy(windows);
}

static struct windows *begin_with_leak(struct engine *engine)
{
	engine->windows = windows_create();
	engine_renew_profile(engine);
	profile_set_event(engine->profile, LEAK_EVENT,
			  &(struct profile_event){ .name = "leak", .unit = "bytes" });
	windows_begin(engine->windows, engine);
	return engine->windows;
}

/* Blocks of one new stack, allocated a millisecond apart. */
static void hold_blocks(struct engine *engine, u32 pid, u64 count, u64 weight)
{
	struct profile_sample block = new_sample(engine, pid, 1);

	block.event = LEAK_EVENT;
	block.weight = weight;
	for (; count--; block.time += MILLISECOND)
		vec_push(&engine->held, block);
}

static u64 held_bytes(const struct profile *profile, u32 pid)
{
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);
	u64 bytes = 0;

	for (size_t i = 0; i < count; i++) {
		if (samples[i].event == LEAK_EVENT &&
		    profile_context(profile, samples[i].context).pid == pid &&
		    !profile_stack_truncation(profile, samples[i].stack))
			bytes += samples[i].weight;
	}
	return bytes;
}

static struct profile *rotate_with_held(struct windows *windows)
{
	windows_add_held(windows);
	return windows_rotate(windows);
}

static void each_interval_has_what_is_held_at_its_end(void **state UNUSED)
{
	CLEANUP(engine_deinit) struct engine engine = { 0 };
	struct windows *windows = begin_with_leak(&engine);
	struct profile *intervals[4];

	hold_blocks(&engine, QUIET_PID, 10, 100);
	intervals[0] = rotate_with_held(windows);
	intervals[1] = windows_rotate(windows);
	engine.held.count = 7;
	intervals[2] = rotate_with_held(windows);
	engine.held.count = 3;
	windows_stop_engine(windows);
	intervals[3] = rotate_with_held(windows);
	assert_int_equal(held_bytes(intervals[0], QUIET_PID), 1000);
	assert_true(profile_find_event(intervals[1], "leak") < 0); /* it ended early */
	assert_int_equal(held_bytes(intervals[2], QUIET_PID), 700);
	assert_int_equal(held_bytes(intervals[3], QUIET_PID), 300);
	assert_int_equal(windows_counts(windows).held_bytes, 300);
	for (size_t i = 0; i < ARRAY_SIZE(intervals); i++)
		profile_destroy(intervals[i]);
	windows_destroy(windows);
}

static void many_held_blocks_are_merged_and_keep_their_bytes(void **state UNUSED)
{
	CLEANUP(engine_deinit) struct engine engine = { 0 };
	struct windows *windows = begin_with_leak(&engine);
	AUTO(profile) struct profile *interval = NULL;

	hold_blocks(&engine, FLOODING_PID, 200000, 64);
	hold_blocks(&engine, QUIET_PID, 3, 8);
	interval = rotate_with_held(windows);
	assert_int_equal(held_bytes(interval, FLOODING_PID), 200000 * 64);
	assert_int_equal(held_bytes(interval, QUIET_PID), 3 * 8);
	assert_in_range(count_samples(interval, FLOODING_PID, true), 1000, 8192);
	assert_int_equal(profile_event(interval, LEAK_EVENT).lost, 0);
	windows_destroy(windows);
}

static void of_too_many_holding_stacks_the_lightest_are_counted_as_lost(void **state UNUSED)
{
	CLEANUP(engine_deinit) struct engine engine = { 0 };
	struct windows *windows = begin_with_leak(&engine);
	AUTO(profile) struct profile *interval = NULL;
	size_t kept;

	for (int i = 0; i < 50000; i++)
		hold_blocks(&engine, QUIET_PID, 1, 1);
	hold_blocks(&engine, FLOODING_PID, 1, MIB);
	windows_add_held(windows);
	assert_in_range(windows_memory(windows), 0, INTERVAL_MEMORY_LIMIT);
	interval = windows_rotate(windows);
	profile_samples(interval, &kept);
	assert_int_equal(held_bytes(interval, FLOODING_PID), MIB);
	assert_in_range(kept, 8192, 32768);
	assert_int_equal(kept + profile_event(interval, LEAK_EVENT).lost, 50001);
	assert_int_equal(windows_counts(windows).held_bytes, MIB + 50000);
	windows_destroy(windows);
}

static void a_pull_takes_only_its_own_event(void **state UNUSED)
{
	CLEANUP(engine_deinit) struct engine engine = { 0 };
	struct windows *windows = begin_with_leak(&engine);
	struct pull of_cpu = { .windows = windows, .duration = 3600 * SECOND };
	struct pull of_leak = { .windows = windows, .event = LEAK_EVENT };

	hold_blocks(&engine, QUIET_PID, 5, 100);
	start_pull(&of_cpu, &engine);
	windows_serve(windows, 0);
	add_sample(windows, &engine, QUIET_PID, clock_now());
	start_pull(&of_leak, &engine);
	windows_serve(windows, 0);
	assert_answer_says(&of_leak, "5 samples");
	windows_stop_engine(windows);
	windows_end(windows);
	assert_answer_says(&of_cpu, "1 sample of");
	windows_destroy(windows);
}

static void top_keeps_late_samples_and_stays_bounded_in_a_flood(void **state UNUSED)
{
	CLEANUP(engine_deinit) struct engine engine = { 0 };
	CLEANUP(history_deinit) struct history history = { 0 };
	AUTO(profile) struct profile *shown = NULL;
	const struct span all = { 1, 40000 };

	engine_renew_profile(&engine);
	history_init(&history, &engine);
	for (u64 time = 1; time <= all.to; time++) {
		struct profile_sample sample = new_sample(&engine, FLOODING_PID, time);

		history_add(&history, &sample);
		sample = new_sample(&engine, QUIET_PID, all.to + 1 - time);
		history_add(&history, &sample);
		if (time % 10000 == 0)
			history_trim(&history, &engine, all.from, all);
	}
	assert_in_range(bounded_profile_memory(&history.samples), 0, 144 * MIB);
	assert_in_range(profile_memory(engine.profile), 0, 64 * MIB);
	assert_in_range(engine.charged, 128 * MIB, 144 * MIB);
	shown = history_extract(&history, profile_run(engine.profile), all, NULL, NULL);
	assert_int_equal(count_samples(shown, QUIET_PID, true), all.to);
	assert_int_not_equal(count_samples(shown, FLOODING_PID, false), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_flood_of_stacks_costs_an_interval_only_that_process_s_names),
		cmocka_unit_test(samples_that_do_not_fit_are_counted_as_lost),
		cmocka_unit_test(all_pulls_share_one_limit),
		cmocka_unit_test(a_pull_waits_for_its_late_samples_and_an_interval_takes_all),
		cmocka_unit_test(a_pull_answers_although_a_sample_never_comes),
		cmocka_unit_test(each_interval_has_what_is_held_at_its_end),
		cmocka_unit_test(many_held_blocks_are_merged_and_keep_their_bytes),
		cmocka_unit_test(of_too_many_holding_stacks_the_lightest_are_counted_as_lost),
		cmocka_unit_test(a_pull_takes_only_its_own_event),
		cmocka_unit_test(top_keeps_late_samples_and_stays_bounded_in_a_flood),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
