#include "jit_test.h"

#include "runtime/jit/claims.h"
#include "runtime/jit/sweep.h"

static struct code_unit *add(struct code_map *map, enum code_source source, u64 start, u64 size,
			     u64 born, const char *name)
{
	struct code_unit *unit = source == SOURCE_PERF_MAP ? NULL : code_unit_create(source);

	code_map_add(map, unit, start, size, born, name, SIZE_MAX);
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
	sweep_begin_expiry(&map, 4990);
	sweep_continue(&map);
	assert_int_equal(map.count, 12);
	assert_string_equal(name_at(&map, 0x1000, 4990), "needed");
	assert_string_equal(name_at(&map, 0x1100, NOW), "neighbour");
	code_map_deinit(&map);
}

static void sweep_all(struct code_map *map)
{
	map->turn = (struct turn){ 0 };
	sweep_continue(map);
	assert_true(code_map_memory(map) < map->limit);
}

static void history_goes_first_and_leaves_its_samples_no_wrong_name(void **state UNUSED)
{
	struct code_map map = { 0 };

	add(&map, SOURCE_PERF_MAP, 0x1000, 0x100, 1, "long gone");
	for (u64 time = 2; time <= 5000; time++)
		add(&map, SOURCE_PERF_MAP, 0x1080, 0x10, time, time < 5000 ? "gone" : "current");
	map.limit = code_map_memory(&map);
	sweep_all(&map);
	assert_int_equal(map.names_dropped, 0);
	assert_string_equal(name_at(&map, 0x1080, NOW), "current");
	assert_string_equal(name_at(&map, 0x1080, 100), "");
	code_map_deinit(&map);
}

static void lines_go_before_names_and_sampled_names_last(void **state UNUSED)
{
	struct code_map map = { 0 };

	for (u64 i = 0; i < 5000; i++) {
		struct code_unit *unit = code_unit_create(SOURCE_JITDUMP);

		vec_extend(&unit->lines, 100);
		code_unit_charge(&map, unit, 0);
		code_map_add(&map, unit, i * 0x100, 0x100, 1, "name", SIZE_MAX);
		code_unit_release(&map, unit);
	}
	code_map_note_sample(&map, code_map_find(&map, 0, NOW));
	map.limit = code_map_memory(&map) / 2;
	sweep_all(&map);
	assert_int_equal(map.count, 5000);
	assert_int_equal(code_map_find(&map, 0, NOW)->unit->lines.count, 100);
	assert_int_equal(code_map_find(&map, 0x100, NOW)->unit->lines.count, 0);

	map.limit = code_map_memory(&map) / 2;
	sweep_all(&map);
	assert_int_equal(map.names_dropped, 5000 - map.count);
	assert_string_equal(name_at(&map, 0, NOW), "name");
	assert_string_equal(name_at(&map, 0x100, NOW), "");
	assert_string_equal(name_at(&map, 4999ULL * 0x100, NOW), "name");
	code_map_deinit(&map);
	assert_int_equal(map.memory, 0);
}

/* The truth is a second map with no limit. Lookups come between the steps of the sweeps. */
static void a_map_that_drops_code_gives_the_true_name_or_none(void **state UNUSED)
{
	struct code_map small = { .limit = 128 << 10 }, whole = { 0 };
	u64 named = 0, unnamed = 0;

	for (u64 time = 1; time <= 20000; time++) {
		enum code_source source = pick(4) ? SOURCE_JITDUMP : SOURCE_PERF_MAP;
		u64 start = pick(1 << 12) * 64, size = 1 + pick(1U << pick(time % 200 ? 9 : 15));
		AUTO_FREE char *name = xformat("%llu", time);
		u64 address = pick(1 << 18), asked = time - pick(MIN(time, 50));
		struct code_unit *unit = source ? code_unit_create(source) : NULL;
		struct code *found;

		code_map_add(&small, unit, start, size, time, name, SIZE_MAX);
		code_unit_release(&small, unit);
		add(&whole, source, start, size, time, name);
		small.turn = SPENT_TURN;
		for (int steps = 0; steps < 4 || code_map_needs_room(&small); steps++)
			sweep_continue(&small);

		found = code_map_find(&small, address, asked);
		named += found != NULL;
		unnamed += !found && code_map_find(&whole, address, asked);
		if (found)
			assert_string_equal(found->name, name_at(&whole, address, asked));
		if (found && !pick(8))
			code_map_note_sample(&small, found);
	}
	assert_true(named > 1000 && unnamed > 1000 && small.names_dropped > 1000);
	code_map_deinit(&small);
	code_map_deinit(&whole);
}

static void add_dumped(struct code_map *map, u64 start, u64 born, const char *name, bool has_layout)
{
	struct code_unit *unit = add(map, SOURCE_JITDUMP, start, 0x100, born, name);
	struct cfi_table layout = { .size = sizeof(layout) };

	unit->layout = has_layout ? xdup(&layout, sizeof(layout)) : NULL;
	code_map_add_extent(map, unit, start, 0x100, born);
}

static void only_current_code_is_claimed_and_only_once_a_layout_is_known(void **state UNUSED)
{
	AUTO(store) struct store *store = store_create(NULL, NULL, SLAB_SIZE);
	struct process process = { .store = store };
	const range_list *claims = &process.claims[OWNER_JIT];
	struct code_map map = { 0 };

	add_dumped(&map, 0x5000, 1, "by frame pointer", false);
	assert_false(claims_update(&map, &process));
	add_dumped(&map, 0x1000, 2, "old", true);
	assert_true(claims_update(&map, &process));
	assert_int_equal(claims->count, 2);
	assert_true(claims->items[0].table && !claims->items[1].table);

	add_dumped(&map, 0x1080, 3, "new", true);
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

static void of_too_much_code_only_the_newest_and_what_walks_meet_is_claimed(void **state UNUSED)
{
	AUTO(store) struct store *store = store_create(NULL, NULL, SLAB_SIZE);
	struct process process = { .store = store };
	struct code_map map = { .limit = 1 << 20 };
	u64 end = 0x1000;

	for (int round = 0; round < 3; round++) {
		for (; !code_map_needs_room(&map); end += 0x100)
			add_dumped(&map, end, 1, "code", true);
		claims_update(&map, &process);
		assert_true(process.claims[OWNER_JIT].count <= code_map_extent_limit(&map) / 2);
		assert_int_equal(store_used(store), map.published);
		assert_true(claims_find(&process, end - 1)->table);
		assert_null(claims_find(&process, 0x1100));
		assert_int_equal(claims_find(&process, 0x1000) != NULL, round > 0);
		claims_note_walk(&map, code_map_find(&map, 0x1000, NOW));
	}
	claims_release(&map, &process);
	assert_int_equal(store_used(store), 0);
	code_map_deinit(&map);
	vec_free(&process.claims[OWNER_JIT]);
}

static void a_flood_publishes_few_layouts_until_it_is_over(void **state UNUSED)
{
	AUTO(store) struct store *store = store_create(NULL, NULL, SLAB_SIZE);
	struct process process = { .store = store };
	const range_list *claims = &process.claims[OWNER_JIT];
	struct code_map map = { .limit = 16 << 20 };
	u64 end = 0x1000;
	size_t kept;

	for (; !code_map_has_too_many_extents(&map); end += 0x100)
		add_dumped(&map, end, 1, "code", true);
	claims_update(&map, &process);
	kept = claims->count;
	for (int is_over = 0; is_over <= 1; is_over++) {
		for (int i = 0; i < 100; i++, end += 0x100)
			add_dumped(&map, end, 1, "code", true);
		claims_update(&map, &process);
		assert_int_equal(claims->count, kept + (is_over ? 100 : 0));
		assert_true(claims_find(&process, end - 1)->table);
		map.flooded = false;
	}
	claims_release(&map, &process);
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
		cmocka_unit_test(history_goes_first_and_leaves_its_samples_no_wrong_name),
		cmocka_unit_test(lines_go_before_names_and_sampled_names_last),
		cmocka_unit_test(a_map_that_drops_code_gives_the_true_name_or_none),
		cmocka_unit_test(a_flood_publishes_few_layouts_until_it_is_over),
		cmocka_unit_test(of_too_much_code_only_the_newest_and_what_walks_meet_is_claimed),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
