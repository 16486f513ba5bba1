#include "jit_test.h"

#include "runtime/jit/claims.h"

static struct code_unit *add(struct code_map *map, enum code_source source, u64 start, u64 size,
			     u64 born, const char *name)
{
	struct code_unit *unit = source == SOURCE_PERF_MAP ? NULL : code_unit_create(source);

	code_map_add(map, unit, start, size, born, name, SIZE_MAX);
	if (unit)
		code_map_add_extent(map, unit, start, size, born);
	code_unit_release(map, unit);
	return unit;
}

static void later_samples_get_the_new_name_and_earlier_ones_keep_the_old(void **state UNUSED)
{
	struct code_map map = { 0 };

	add(&map, SOURCE_PERF_MAP, 0x1000, 0x100, 10, "old");
	add(&map, SOURCE_PERF_MAP, 0x1000, 0x80, 20, "new");
	assert_string_equal(name_at(&map, 0x1010, 19), "old");
	assert_string_equal(name_at(&map, 0x1010, 20), "new");
	assert_string_equal(name_at(&map, 0x1010, 5), "old");
	assert_string_equal(name_at(&map, 0x1100, 20), "");
	code_map_deinit(&map);
}

static void a_source_with_times_wins_until_its_code_is_gone(void **state UNUSED)
{
	struct code_map map = { 0 };
	struct code_unit *unit = add(&map, SOURCE_JITDUMP, 0x1000, 0x100, 10, "dumped");

	add(&map, SOURCE_PERF_MAP, 0x1000, 0x100, 20, "mapped");
	code_unit_retire(&map, unit, 40);
	assert_string_equal(name_at(&map, 0x1000, 39), "dumped");
	assert_string_equal(name_at(&map, 0x1000, 40), "mapped");
	code_map_deinit(&map);
	assert_int_equal(map.memory, 0);
}

static void lookups_agree_with_a_search_of_all_code(void **state UNUSED)
{
	struct {
		u64 start, size;
	} all[2000];
	struct code_map map = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		all[i].start = pick(1 << 22);
		all[i].size = 1 + pick(1U << pick(i % 100 ? 13 : 31));
		add(&map, SOURCE_PERF_MAP, all[i].start, all[i].size, i, "code");
	}
	for (int round = 0; round < 5000; round++) {
		size_t near = pick(ARRAY_SIZE(all)), time = pick(ARRAY_SIZE(all));
		u64 address = all[near].start + pick(2) * all[near].size - pick(2), wanted = NOW;
		const struct code *found = code_map_find(&map, address, time);

		for (size_t i = 0; i < ARRAY_SIZE(all) && (i <= time || wanted == NOW); i++) {
			if (address - all[i].start < all[i].size)
				wanted = i;
		}
		assert_int_equal(found ? found->born : NOW, wanted);
	}
	code_map_deinit(&map);
}

static void replaced_code_is_forgotten_once_no_sample_needs_it(void **state UNUSED)
{
	struct code_map map = { 0 };

	add(&map, SOURCE_PERF_MAP, 0x1100, 0x10, 0, "neighbour");
	for (u64 time = 1; time <= 5000; time++)
		add(&map, SOURCE_PERF_MAP, 0x1000, 0x100, time, time == 4990 ? "needed" : "other");
	code_map_expire(&map, 4990);
	assert_int_equal(map.count, 12);
	assert_string_equal(name_at(&map, 0x1000, 4990), "needed");
	assert_string_equal(name_at(&map, 0x1100, NOW), "neighbour");
	code_map_deinit(&map);
}

static void give_layout(struct code_unit *unit)
{
	unit->layout = xdup(&(struct cfi_table){ .size = sizeof(struct cfi_table) },
			    sizeof(struct cfi_table));
}

static void only_current_code_is_claimed_and_only_once_a_layout_is_known(void **state UNUSED)
{
	AUTO(store) struct store *store = store_create(NULL, NULL, SLAB_SIZE);
	struct process process = { .store = store };
	const range_list *claims = &process.claims[OWNER_JIT];
	struct code_map map = { 0 };

	add(&map, SOURCE_JITDUMP, 0x5000, 0x100, 1, "by frame pointer");
	assert_false(claims_update(&map, &process));
	give_layout(add(&map, SOURCE_JITDUMP, 0x1000, 0x100, 2, "old"));
	assert_true(claims_update(&map, &process));
	assert_int_equal(claims->count, 2);
	assert_true(claims->items[0].table && !claims->items[1].table);

	give_layout(add(&map, SOURCE_JITDUMP, 0x1080, 0x100, 3, "new"));
	claims_update(&map, &process);
	assert_int_equal(claims->count, 2);
	assert_int_equal(claims->items[0].start, 0x1080);
	assert_int_equal(store_used(store), sizeof(struct cfi_table));
	assert_string_equal(name_at(&map, 0x1000, 2), "old");
	assert_string_equal(name_at(&map, 0x1000, 3), "");

	claims_release(&map, &process);
	assert_int_equal(store_used(store), 0);
	code_map_deinit(&map);
	vec_free(&process.claims[OWNER_JIT]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(later_samples_get_the_new_name_and_earlier_ones_keep_the_old),
		cmocka_unit_test(a_source_with_times_wins_until_its_code_is_gone),
		cmocka_unit_test(lookups_agree_with_a_search_of_all_code),
		cmocka_unit_test(replaced_code_is_forgotten_once_no_sample_needs_it),
		cmocka_unit_test(only_current_code_is_claimed_and_only_once_a_layout_is_known),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
