/* Amounts of bytes, the growth of held blocks, and a summary that outlasts its profile. */
#include "base/clock.h"
#include "export/digest.h"
#include "export/growth.h"
#include "export/output.h"
#include "unit.h"

static const struct profile_info run = { .start = 100 * SECOND, .end = 110 * SECOND };

TEST(bytes_get_three_digits_and_a_binary_unit)
{
	assert_string_equal(measure_amount(MEASURE_BYTES, 0).text, "0 B");
	assert_string_equal(measure_amount(MEASURE_BYTES, 1023).text, "1023 B");
	assert_string_equal(measure_amount(MEASURE_BYTES, 1536).text, "1.5 KiB");
	assert_string_equal(measure_amount(MEASURE_BYTES, (100 << 20) - 1).text, "100 MiB");
	assert_string_equal(measure_amount(MEASURE_BYTES, ~0ULL).text, "16.0 EiB");
}

/* Adds `count` blocks of 1 KiB, evenly from one second of the run to another. */
static void add_blocks(struct growth *growth, int count, double from, double to)
{
	for (int i = 0; i < count; i++)
		growth_add(growth, &run,
			   run.start + (u64)((from + (to - from) * i / count) * SECOND), 1024);
}

static void assert_growth(const struct growth *growth, const char *curve, const char *word)
{
	AUTO_FREE char *its_curve = growth_curve(growth, 4);
	AUTO_FREE char *its_word = growth_word(growth, 10);

	assert_string_equal(its_curve, curve);
	assert_string_equal(its_word, word);
}

TEST(a_few_blocks_in_use_do_not_make_a_cache_a_leak)
{
	struct growth growth = { 0 };

	add_blocks(&growth, 95, 0, 1);
	add_blocks(&growth, 5, 9.9, 10);
	assert_growth(&growth, "████", "level");
}

TEST(a_leak_that_begins_after_a_cache_has_its_own_rate)
{
	struct growth growth = { 0 };

	add_blocks(&growth, 100, 0, 1);
	add_blocks(&growth, 100, 5, 10);
	assert_growth(&growth, "▄▄▆█", "+20.0 KiB/s");
}

TEST(a_late_pause_in_few_samples_is_no_sign_that_growth_has_ended)
{
	struct growth growth = { 0 };

	add_blocks(&growth, 8, 0, 7);
	assert_growth(&growth, "▃▆██", "");
	add_blocks(&growth, 80, 0, 7);
	assert_growth(&growth, "▃▆██", "level");
}

TEST(blocks_from_outside_the_run_count_at_its_ends)
{
	struct growth growth = { 0 };

	assert_growth(&growth, "____", "");
	growth_add(&growth, &run, 0, 1024);
	growth_add(&growth, &run, ~0ULL, 1024);
	assert_growth(&growth, "▄▄▄█", "");
}

/* A profile of CPU time and allocations, in which ids depend on `padding`. */
static struct profile *profile_with(const char *padding)
{
	struct profile *profile = profile_create();

	*profile_info(profile) = run;
	profile_set_event(profile, 0, &(struct profile_event){ "cpu-clock", "nanoseconds", 99, 0 });
	profile_set_event(profile, 1, &(struct profile_event){ "alloc", "bytes", 0, 3 });
	if (padding)
		profile_add_stack(profile, 0,
				  profile_add_frame(profile, &(struct symbol){ .name = padding }));
	return profile;
}

static void add_array(struct digest *digest, struct profile *profile, u64 bytes)
{
	const struct symbol frames[] = { { .name = "fill" },
					 { .name = "long[]", .language = LANGUAGE_NONE } };
	struct profile_context who = { .process = "app", .thread = "main" };
	struct profile_sample sample = { .weight = bytes,
					 .event = 1,
					 .context = profile_add_context(profile, &who) };

	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		sample.stack = profile_add_stack(profile, sample.stack,
						 profile_add_frame(profile, &frames[i]));
	digest_add(digest, profile, &sample);
}

TEST(the_summary_of_a_later_event_adds_up_across_profiles)
{
	CLEANUP(digest_deinit) struct digest digest = { .event = 1 };
	AUTO(profile) struct profile *second = profile_with("other");
	struct profile *first = profile_with(NULL);
	AUTO_FREE char *line = NULL;
	AUTO_FREE char *text = NULL;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	add_array(&digest, first, 1024);
	digest_fold(&digest, first);
	digest_release(&digest);
	profile_destroy(first);
	add_array(&digest, second, 2048);
	digest_fold(&digest, second);

	line = summary_line(&digest.summary);
	assert_string_equal(line,
			    "2 samples of alloc (3.0 KiB) in 10.0 s, 100.0% complete, 3 lost");
	hottest_print(&digest.hottest, digest.summary.profile, file);
	fclose(file);
	assert_non_null(strstr(text, "100.0%    3.0 KiB  fill: long[]\n"));
	assert_non_null(strstr(text, "100.0%  long[]\n          fill\n          in app\n"));
}

static void add_megabytes_of_names(struct profile *profile, int megabytes)
{
	for (int i = 0; i < megabytes << 10; i++) {
		AUTO_FREE char *name = xformat("%01000u", profile_frame_count(profile));

		profile_add_frame(profile, &(struct symbol){ .name = name });
	}
	profile_info(profile)->end += 3600 * SECOND;
}

/* That is so for `-e leak`, whose samples come at the end of the run. */
TEST(a_report_lets_go_of_old_names_until_it_has_a_sample)
{
	AUTO(profile) struct profile *first = profile_with(NULL);
	AUTO(profile) struct profile *second = profile_with(NULL);
	AUTO(output) struct output *output = NULL;

	assert_int_equal(output_open_as("/dev/null", export_format_named("html"), first, &output),
			 0);
	add_megabytes_of_names(first, 3);
	assert_true(output_wants_new_profile(output));

	add_megabytes_of_names(second, 3); /* those of the blocks that are held */
	output_change_profile(output, second);
	add_megabytes_of_names(second, 0);
	assert_false(output_wants_new_profile(output));
	add_megabytes_of_names(second, 8);
	assert_true(output_wants_new_profile(output));
	output_add(output, &(struct profile_sample){ .weight = 1 });
	assert_false(output_wants_new_profile(output));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bytes_get_three_digits_and_a_binary_unit),
		cmocka_unit_test(a_few_blocks_in_use_do_not_make_a_cache_a_leak),
		cmocka_unit_test(a_leak_that_begins_after_a_cache_has_its_own_rate),
		cmocka_unit_test(a_late_pause_in_few_samples_is_no_sign_that_growth_has_ended),
		cmocka_unit_test(blocks_from_outside_the_run_count_at_its_ends),
		cmocka_unit_test(the_summary_of_a_later_event_adds_up_across_profiles),
		cmocka_unit_test(a_report_lets_go_of_old_names_until_it_has_a_sample),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
