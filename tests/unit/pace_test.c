/* How long the drain lets samples wait. */
#include "base/clock.h"
#include "engine/pace.h"
#include "unit.h"

#define START (1000 * SECOND)

/* The pace after a second with this many new stacks, which ends `age` after the last urge. */
static struct pace pace_after(u64 age, u64 stacks)
{
	struct pace pace = { 0 };

	pace_urge(&pace, START);
	pace_update(&pace, START + age - SECOND, 0);
	pace_update(&pace, START + age, stacks);
	return pace;
}

TEST(each_new_stack_wakes_the_drain_soon_after_an_urge)
{
	assert_true(pace_after(100 * MILLISECOND, 500).wakes_for_stacks);
}

TEST(a_flood_of_new_stacks_is_polled_each_millisecond)
{
	struct pace pace = pace_after(100 * MILLISECOND, 10000);

	assert_false(pace.wakes_for_stacks);
	assert_int_equal(pace.wait_ms, 1);
}

TEST(no_sample_waits_for_more_than_a_two_hundredth_of_the_time_since_the_urge)
{
	for (u64 age = SECOND; age < 1000 * SECOND; age *= 2) {
		for (u64 stacks = 1; stacks < 100000; stacks *= 10) {
			struct pace pace = pace_after(age, stacks);

			if (!pace.wakes_for_stacks)
				assert_in_range(pace.wait_ms, 1, age / 200 / MILLISECOND);
			assert_in_range(pace.wait_ms, 1, 100);
		}
	}
}

TEST(a_new_urge_ends_the_patience_and_a_late_one_does_not_bring_it_back)
{
	struct pace pace = pace_after(60 * SECOND, 500);

	assert_false(pace.wakes_for_stacks);
	pace_urge(&pace, START + 60 * SECOND);
	pace_urge(&pace, START);
	pace_update(&pace, START + 60 * SECOND + 100 * MILLISECOND, 550);
	assert_true(pace.wakes_for_stacks);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_new_stack_wakes_the_drain_soon_after_an_urge),
		cmocka_unit_test(a_flood_of_new_stacks_is_polled_each_millisecond),
		cmocka_unit_test(
			no_sample_waits_for_more_than_a_two_hundredth_of_the_time_since_the_urge),
		cmocka_unit_test(
			a_new_urge_ends_the_patience_and_a_late_one_does_not_bring_it_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
