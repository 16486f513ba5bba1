#include "unit.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/hashmap.h"
#include "base/text.h"
#include "unwind/pieces.h"

TEST(a_hashmap_agrees_with_an_array)
{
	CLEANUP(hashmap_deinit) struct hashmap map = { 0 };
	u64 model[500] = { 0 }, seed = 1, count = 0;

	for (u64 turn = 1; turn < 50000; turn++) {
		u64 key = random_below(&seed, ARRAY_SIZE(model));
		const struct hashmap_entry *found = hashmap_find(&map, key << 12);

		assert_int_equal(found ? found->value : 0, model[key]);
		count -= model[key] != 0;
		model[key] = random_below(&seed, 2) ? turn : 0;
		count += model[key] != 0;
		if (model[key])
			hashmap_put(&map, key << 12)->value = turn;
		else
			hashmap_remove(&map, key << 12);
		assert_int_equal(map.count, count);
	}
}

TEST(pieces_agree_with_flat_memory)
{
	CLEANUP(pieces_deinit) struct pieces pieces = { 0 };
	u8 model[4200] = { 0 }, bytes[64];
	u64 seed = 2;

	for (int turn = 1; turn < 250; turn++) {
		u64 at = random_below(&seed, 4096), size = 1 + random_below(&seed, sizeof(bytes));

		memset(bytes, turn, size);
		memset(model + at, turn, size);
		pieces_add(&pieces, at, bytes, size);
		for (int probe = 0; probe < 50; probe++) {
			const void *found;

			at = random_below(&seed, 4096);
			size = 1 + random_below(&seed, sizeof(bytes));
			found = pieces_find(&pieces, at, size);
			assert_int_equal(found != NULL, memchr(model + at, 0, size) == NULL);
			if (found)
				assert_memory_equal(found, model + at, size);
		}
	}
}

TEST(a_cursor_fails_for_good_at_the_read_that_overran)
{
	struct cursor c = cursor_over("\xe5\x8e\x26\x7f\x01\x02\x03", 7);

	assert_int_equal(cursor_uleb(&c), 624485);
	assert_int_equal(cursor_sleb(&c), -1);
	assert_int_equal(cursor_u32(&c), 0);
	assert_int_equal(cursor_u8(&c), 0);
	assert_true(c.failed);
	assert_int_equal(c.at, 4);

	c = cursor_over("abc", 3);
	assert_string_equal(cursor_string(&c), "");
	assert_true(c.failed);
}

TEST(names_keep_their_letters_and_lose_their_controls)
{
	char text[] = "na\xc3\xafve \xe6\x97\xa5\033[2J\n\xff\xc2\x9b\xe2\x80\xae.\xe6\x97";

	assert_string_equal(text_sanitize(text), "na\xc3\xafve \xe6\x97\xa5?[2J???????.??");
}

TEST(a_runtime_s_strings_become_utf_8)
{
	static const u16 wide[] = { 0x65e5, 0xd83d, 0xde00, 0xd83d, 'a', 0, 0xd83d };
	AUTO_FREE char *latin = text_from_units("na\xefve", 5, 1);
	AUTO_FREE char *paired = text_from_units(wide, ARRAY_SIZE(wide), 2);
	AUTO_FREE char *whole = text_from_units((u32[]){ 0x1f600, 0x110000 }, 2, 4);

	assert_string_equal(latin, "naïve");
	assert_string_equal(paired, "日😀?a??");
	assert_string_equal(whole, "😀?");
}

TEST(times_are_read_as_people_type_them)
{
	static const char *const wrong[] = { "", "s", "-1", "1e3", "10 s", "0x10", "nan", "1d" };
	u64 time;

	assert_true(text_to_duration("10", &time) && time == 10 * SECOND);
	assert_true(text_to_duration("1.5S", &time) && time == 1500 * MILLISECOND);
	assert_true(text_to_duration("500ms", &time) && time == 500 * MILLISECOND);
	assert_true(text_to_duration("2m", &time) && time == 120 * SECOND);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_false(text_to_duration(wrong[i], &time));
}

TEST(the_nearest_name_comes_first)
{
	static const char *const names[] = { "java.util.HashMap.put", "main",
					     "java.util.HashMap.get", "main" };
	AUTO_FREE char *nearest = text_nearest("hashmap.gte", names, ARRAY_SIZE(names));

	assert_string_equal(nearest, "java.util.HashMap.get, java.util.HashMap.put, main");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_hashmap_agrees_with_an_array),
		cmocka_unit_test(pieces_agree_with_flat_memory),
		cmocka_unit_test(a_cursor_fails_for_good_at_the_read_that_overran),
		cmocka_unit_test(names_keep_their_letters_and_lose_their_controls),
		cmocka_unit_test(a_runtime_s_strings_become_utf_8),
		cmocka_unit_test(times_are_read_as_people_type_them),
		cmocka_unit_test(the_nearest_name_comes_first),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
