/* The profile model, its copier, its recording and the output of a run. */
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "export/output.h"
#include "profile/recording.h"
#include "unit.h"

static u32 add_named(struct profile *profile, u32 caller, const char *name)
{
	return profile_add_stack(profile, caller,
				 profile_add_frame(profile, &(struct symbol){ .name = name }));
}

static u64 random_bits(void)
{
	return ((u64)mrand48() << 32 ^ lrand48()) >> lrand48() % 64;
}

static void add_random_sample(struct profile *profile)
{
	AUTO_FREE char *name = xformat("f%ld\xff", lrand48() % 50);
	struct label labels[] = { { "pod", name }, { name, "" } };
	struct profile_context who = { random_bits(), lrand48() % 3, name, "thread",
				       labels,	      lrand48() % 3, name };
	struct symbol symbol = { .name = name,
				 .file = "a.c",
				 .module = "/lib/a.so",
				 .address = random_bits(),
				 .line = random_bits(),
				 .language = lrand48() % LANGUAGE_COUNT,
				 .tier = lrand48() % TIER_COUNT,
				 .flags = lrand48() % 8 };
	u32 frame = profile_add_frame(profile, &symbol);
	struct profile_sample sample = { .time = random_bits(), .weight = random_bits() };
	struct sample_labels own = { 0 };

	if (lrand48() % 2)
		sample_labels_add_number(&own, SAMPLE_LABEL_VIRTUAL_THREAD, random_bits());
	if (lrand48() % 2)
		sample_labels_add_text(&own, "request", name);
	sample.labels = own.packed;
	sample.event = lrand48() % profile_event_count(profile);
	sample.stack =
		profile_add_stack(profile, lrand48() % (profile_stack_count(profile) + 1), frame);
	sample.context = profile_add_context(profile, &who);
	profile_add_sample(profile, &sample);
}

static void assert_same_stack(const struct profile *a, u32 left, const struct profile *b, u32 right)
{
	for (; left || right;
	     left = profile_stack_caller(a, left), right = profile_stack_caller(b, right)) {
		struct symbol x = profile_frame(a, profile_stack_frame(a, left));
		struct symbol y = profile_frame(b, profile_stack_frame(b, right));

		assert_string_equal(x.name, y.name);
		assert_string_equal(x.file, y.file);
		assert_string_equal(x.module, y.module);
		assert_true(x.address == y.address && x.line == y.line && x.flags == y.flags);
		assert_true(x.language == y.language && x.tier == y.tier);
	}
}

static void assert_same_sample(const struct profile *a, const struct profile_sample *left,
			       const struct profile *b, const struct profile_sample *right)
{
	struct profile_context x = profile_context(a, left->context);
	struct profile_context y = profile_context(b, right->context);

	assert_true(left->time == right->time && left->weight == right->weight);
	assert_true(left->event == right->event);
	assert_int_equal(sample_labels_compare(left->labels, right->labels), 0);
	assert_same_stack(a, left->stack, b, right->stack);
	assert_true(x.pid == y.pid && x.tid == y.tid && x.label_count == y.label_count);
	assert_string_equal(x.process, y.process);
	assert_string_equal(x.thread, y.thread);
	assert_string_equal(x.executable, y.executable);
	for (size_t i = 0; i < x.label_count; i++)
		assert_string_equal(x.labels[i].value, profile_label(&y, x.labels[i].key));
}

static size_t sample_count(const char *path)
{
	AUTO(profile) struct profile *profile = NULL;
	size_t count;

	assert_int_equal(recording_read(path, &profile), 0);
	profile_samples(profile, &count);
	return count;
}

static void equal_content_gets_one_id(void **state UNUSED)
{
	AUTO(profile) struct profile *profile = profile_create();
	u32 root = add_named(profile, 0, "main");

	for (int pass = 0; pass < 2; pass++) {
		for (u32 i = 0; i < 1000; i++) {
			AUTO_FREE char *name = xformat("f%u", i);

			assert_int_equal(add_named(profile, root, name), i + 2);
		}
	}
	assert_int_equal(profile_add_frame(profile, &(struct symbol){ "main", .file = "" }), 1);
	assert_int_not_equal(profile_add_frame(profile, &(struct symbol){ "main", .line = 1 }), 1);
}

static void a_copy_has_the_same_content_under_new_ids(void **state UNUSED)
{
	AUTO(profile) struct profile *from = profile_create();
	AUTO(profile) struct profile *to = profile_create();
	AUTO(profile_copier) struct profile_copier *copier = profile_copier_create(to, from);

	srand48(1);
	add_named(to, 0, "already here");
	for (int i = 0; i < 2000; i++) {
		const struct profile_sample *sample;
		struct profile_sample copy;
		size_t count;

		add_random_sample(from);
		sample = profile_samples(from, &count) + lrand48() % (i + 1);
		copy = profile_copy_sample(copier, sample);
		assert_same_sample(from, sample, to, &copy);
	}
}

static void a_recording_carries_all_of_a_profile(void **state UNUSED)
{
	AUTO(profile) struct profile *written = profile_create();
	AUTO(profile) struct profile *read = NULL;
	AUTO_CLOSE int fd = memfd_create("recording", 0);
	AUTO_FREE char *path = xformat("/proc/self/fd/%d", fd);
	const struct profile_sample *before, *after;
	const struct profile_code *code;
	size_t count, read_count;

	srand48(2);
	*profile_info(written) = (struct profile_info){
		.event = "wall",
		.unit = "nanoseconds",
		.target = "-p 1",
		.frequency = 99,
		.start = 5,
		.end = ~0ULL,
		.start_wall = 7,
		.lost = 8,
		.later_event_count = 2,
		.later_events = { { "alloc", "bytes", 0, 9 }, { "cycles", "count", 49, 0 } },
	};
	for (int i = 0; i < 40000; i++) /* several chunks */
		add_random_sample(written);
	profile_add_code(written, &(struct profile_code){ 3, 0x1000, 3, (const u8 *)"\x90\0\xc3" });
	assert_int_equal(recording_write(fd, written), 0);
	assert_int_equal(recording_read(path, &read), 0);

	assert_memory_equal(profile_run(written), profile_run(read), sizeof(struct profile_info));
	before = profile_samples(written, &count);
	after = profile_samples(read, &read_count);
	assert_int_equal(read_count, count);
	for (size_t i = 0; i < count; i++)
		assert_same_sample(written, &before[i], read, &after[i]);
	code = profile_codes(read, &count);
	assert_true(count == 1 && code->frame == 3 && code->start == 0x1000 && code->size == 3);
	assert_memory_equal(code->bytes, "\x90\0\xc3", 3);
}

static void a_sample_has_its_own_labels_after_those_of_its_context(void **state UNUSED)
{
	static const struct label expected[] = {
		{ "pod", "web" },
		{ "virtual_thread", "18446744073709551615" },
		{ "trace_id", "000102030405060708090a0b0c0d0eff" },
		{ "gil", "held" },
	};
	AUTO(profile) struct profile *profile = profile_create();
	u32 context = profile_add_context(
		profile, &(struct profile_context){ .labels = expected, .label_count = 1 });
	const u8 trace[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 255 };
	struct sample_labels labels = { 0 };
	struct context_buffer buffer;
	struct profile_context who;

	sample_labels_add_number(&labels, SAMPLE_LABEL_VIRTUAL_THREAD, ~0ULL);
	sample_labels_add_text(&labels, "pod", "loses to the context's");
	sample_labels_add_bytes(&labels, 200, "of a later writer", 17);
	sample_labels_add_bytes(&labels, SAMPLE_LABEL_TRACE_ID, trace, sizeof(trace));
	sample_labels_add_text(&labels, "gil", "held");
	who = profile_sample_context(profile, context, labels.packed, &buffer);
	assert_int_equal(who.label_count, ARRAY_SIZE(expected));
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		assert_string_equal(who.labels[i].key, expected[i].key);
		assert_string_equal(who.labels[i].value, expected[i].value);
	}
}

static void labels_past_the_limits_are_dropped(void **state UNUSED)
{
	AUTO_FREE char *value = xformat("%*s", SAMPLE_LABELS_SIZE - 5, "");
	struct sample_labels large = { 0 }, many = { 0 };

	assert_false(sample_labels_add_text(&large, "kk", value));
	assert_true(sample_labels_add_text(&large, "k", value));
	assert_false(sample_labels_add_number(&large, SAMPLE_LABEL_VIRTUAL_THREAD, 0));
	assert_int_equal(sample_labels_size(large.packed), SAMPLE_LABELS_SIZE);
	for (int i = 0; i < SAMPLE_LABEL_LIMIT; i++)
		assert_true(sample_labels_add_text(&many, "k", "v"));
	assert_false(sample_labels_add_text(&many, "k", "v"));
}

static bool is_recent(void *arg UNUSED, const struct profile_sample *sample)
{
	return sample->time == 1000000;
}

static void a_million_label_values_add_nothing_but_their_own_bytes(void **state UNUSED)
{
	AUTO(profile) struct profile *profile = profile_create(), *read = NULL;
	AUTO(output) struct output *output = NULL;
	AUTO_CLOSE int fd = memfd_create("recording", 0);
	AUTO_FREE char *path = xformat("/proc/self/fd/%d", fd);
	struct profile_sample sample = {
		.stack = add_named(profile, 0, "f"),
		.context = profile_add_context(profile, &(struct profile_context){ .pid = 1 }),
	};
	size_t empty = profile_memory(profile), count, full;
	struct context_buffer buffer;
	struct profile_context who;

	assert_int_equal(output_open(path, profile, &output), 0);
	for (sample.time = 1; sample.time <= 1000000; sample.time++) {
		struct sample_labels labels = { 0 };

		sample_labels_add_number(&labels, SAMPLE_LABEL_VIRTUAL_THREAD, sample.time);
		sample.labels = labels.packed;
		output_add(output, &sample);
		output_flush(output, sample.time * MILLISECOND);
	}
	assert_int_equal(output_finish(output), 0);
	assert_int_equal(profile_memory(profile), empty);

	assert_int_equal(recording_read(path, &read), 0);
	assert_true(profile_context_count(read) == 1 && profile_stack_count(read) == 1);
	full = profile_memory(read);
	assert_in_range(full, 0, (1 << 20) * (sizeof(sample) + 8));

	profile_keep_samples(read, is_recent, NULL);
	assert_in_range(profile_memory(read), 0, full - 5000000); /* the labels went too */
	who = profile_sample_context(read, 1, profile_samples(read, &count)->labels, &buffer);
	assert_string_equal(profile_label(&who, "virtual_thread"), "1000000");
}

static void a_run_that_never_finishes_lacks_only_its_last_second(void **state UNUSED)
{
	AUTO(profile) struct profile *profile = profile_create();
	AUTO(output) struct output *output = NULL;
	AUTO_CLOSE int fd = memfd_create("recording", 0);
	AUTO_FREE char *path = xformat("/proc/self/fd/%d", fd);

	assert_int_equal(output_open(path, profile, &output), 0);
	for (size_t tenths = 1; tenths <= 55; tenths++) {
		u64 now = tenths * SECOND / 10;

		output_add(output,
			   &(struct profile_sample){ now, 1, .stack = add_named(profile, 0, "f") });
		assert_int_equal(output_flush(output, now), 0);
		assert_in_range(tenths - sample_count(path), 0, 10);
	}
}

static void a_recording_goes_on_through_new_profiles(void **state UNUSED)
{
	AUTO(profile) struct profile *profile = profile_create(), *read = NULL;
	AUTO(output) struct output *output = NULL;
	AUTO_CLOSE int fd = memfd_create("recording", 0);
	AUTO_FREE char *path = xformat("/proc/self/fd/%d", fd);
	const struct profile_sample *samples;
	size_t count, changes = 0;

	assert_int_equal(output_open(path, profile, &output), 0);
	for (u32 pid = 0; pid < 100000; pid++) {
		struct profile_sample sample = { .time = pid, .weight = 1 };

		sample.stack =
			add_named(profile, add_named(profile, 0, "main"), pid % 3 ? "a" : "b");
		sample.context =
			profile_add_context(profile, &(struct profile_context){ .pid = pid });
		profile_info(profile)->end = pid * 10 * MILLISECOND;
		output_add(output, &sample);
		if (output_wants_new_profile(output)) {
			struct profile *old = profile;

			profile = profile_create();
			output_change_profile(output, profile);
			profile_destroy(old);
			changes++;
		}
	}
	assert_int_equal(output_finish(output), 0);
	assert_in_range(changes, 2, 10);

	assert_int_equal(recording_read(path, &read), 0);
	samples = profile_samples(read, &count);
	assert_int_equal(count, 100000);
	assert_int_equal(profile_stack_count(read), 3);
	for (u32 pid = 0; pid < count; pid++) {
		assert_int_equal(profile_context(read, samples[pid].context).pid, pid);
		assert_int_equal(samples[pid].stack,
				 add_named(read, add_named(read, 0, "main"), pid % 3 ? "a" : "b"));
	}
}

static void a_run_that_fails_early_leaves_the_path_as_it_was(void **state UNUSED)
{
	AUTO(profile) struct profile *profile = profile_create();
	char path[] = "/tmp/unspool-test-XXXXXX";
	AUTO_CLOSE int fd = mkstemp(path);
	struct output *output;
	struct stat status;

	assert_int_equal(write(fd, "older", 5), 5);
	assert_int_equal(output_open(path, profile, &output), 0);
	assert_int_equal(output_flush(output, 5 * SECOND), 0);
	output_destroy(output);
	assert_true(stat(path, &status) == 0 && status.st_size == 5);

	unlink(path);
	assert_int_equal(output_open(path, profile, &output), 0);
	output_destroy(output);
	assert_int_equal(stat(path, &status), -1);
}

static void ignore(void *arg UNUSED, enum log_level level UNUSED, const char *text UNUSED)
{
}

static void a_stack_is_incomplete_also_below_the_key_of_a_map(void **state UNUSED)
{
	AUTO(profile) struct profile *profile = profile_create();
	u32 key = profile_add_frame(profile, &(struct symbol){ .name = "key" });
	u32 marker = profile_add_frame(profile, &(struct symbol){ .name = "[truncated: bad frame]",
								  .flags = SYMBOL_TRUNCATED });
	u32 whole = profile_add_stack(profile, 0, key);
	u32 cut = profile_add_stack(profile, profile_add_stack(profile, whole, marker), key);

	assert_int_equal(profile_stack_truncation(profile, whole), 0);
	assert_int_equal(profile_stack_truncation(profile, cut), marker);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_content_gets_one_id),
		cmocka_unit_test(a_stack_is_incomplete_also_below_the_key_of_a_map),
		cmocka_unit_test(a_copy_has_the_same_content_under_new_ids),
		cmocka_unit_test(a_recording_carries_all_of_a_profile),
		cmocka_unit_test(a_sample_has_its_own_labels_after_those_of_its_context),
		cmocka_unit_test(labels_past_the_limits_are_dropped),
		cmocka_unit_test(a_million_label_values_add_nothing_but_their_own_bytes),
		cmocka_unit_test(a_run_that_never_finishes_lacks_only_its_last_second),
		cmocka_unit_test(a_recording_goes_on_through_new_profiles),
		cmocka_unit_test(a_run_that_fails_early_leaves_the_path_as_it_was),
	};

	log_redirect(ignore, NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
