#include "unit.h"

#include "base/clock.h"
#include "target/process.h"

#define PAGE 4096ULL
#define PAGES 200

struct fixture {
	struct store *store;
	struct file_cache *files;
	struct process *process;
};

static void fixture_init(struct fixture *f, size_t table_limit)
{
	f->store = store_create(NULL, NULL, 4ULL * SLAB_SIZE);
	f->files = file_cache_create(f->store, table_limit);
	f->process = process_create(getpid(), f->files);
}

static void fixture_deinit(struct fixture *f)
{
	process_destroy(f->process);
	file_cache_destroy(f->files);
	assert_int_equal(store_used(f->store), 0);
	store_destroy(f->store);
}

static void map(struct process *process, u64 first, u64 count, u64 inode, u64 time)
{
	struct proc_mapping mapping = {
		.start = first * PAGE,
		.end = (first + count) * PAGE,
		.offset = first * PAGE,
		.inode = inode,
		.path = inode ? "/lib" : "//anon",
	};

	process_map(process, &mapping, time);
}

static const struct code_range *range_at(const struct process *process, u64 address)
{
	const struct code_range *ranges = store_at(process->store, process->tables.ranges);

	for (u32 i = 0; i < process->tables.range_count; i++) {
		assert_true(ranges[i].start < ranges[i].end);
		assert_true(!i || ranges[i - 1].end <= ranges[i].start);
		if (address >= ranges[i].start && address < ranges[i].end)
			return &ranges[i];
	}
	return NULL;
}

TEST(blocks_never_overlap_and_small_ones_stay_in_one_slab)
{
	AUTO(store) struct store *store = store_create(NULL, NULL, 4ULL * SLAB_SIZE);
	struct {
		table_ref ref;
		size_t size;
	} blocks[4000] = { 0 };
	u64 seed = 3;

	for (int turn = 0; turn < 12000; turn++) {
		size_t i = random_below(&seed, ARRAY_SIZE(blocks));
		size_t size = 1 + random_below(&seed, turn % 200 ? TABLE_SPAN : 100000);

		if (blocks[i].ref) {
			const u8 *bytes = store_at(store, blocks[i].ref);

			assert_true(bytes[0] == (u8)i && bytes[blocks[i].size - 1] == (u8)i);
		}
		store_free(store, blocks[i].ref);
		if (turn % 100 == 0)
			store_collect(store, clock_now() + 10 * SECOND);
		blocks[i].ref = store_alloc(store, size);
		blocks[i].size = size;
		assert_true(blocks[i].ref && blocks[i].ref % 32 == 0);
		assert_true(size > TABLE_SPAN || blocks[i].ref % SLAB_SIZE + size <= SLAB_SIZE);
		memset(store_at(store, blocks[i].ref), (int)i, size);
	}
}

TEST(freed_space_is_reused_only_later)
{
	AUTO(store) struct store *store = store_create(NULL, NULL, SLAB_SIZE);
	u64 before = clock_now();
	table_ref ref = store_alloc(store, SLAB_SIZE / 2 + 1);

	store_free(store, ref);
	store_collect(store, before);
	assert_int_equal(store_alloc(store, SLAB_SIZE / 2 + 1), 0);
	store_collect(store, clock_now() + 10 * SECOND);
	assert_int_equal(store_alloc(store, SLAB_SIZE / 2 + 1), ref);
}

TEST(an_address_has_the_mapping_of_its_time)
{
	static s8 model[100][PAGES];
	struct fixture f;
	u64 seed = 4;

	fixture_init(&f, SLAB_SIZE);
	memset(model, -1, sizeof(model));
	for (u64 time = 1; time < ARRAY_SIZE(model); time++) {
		u64 first = 1 + random_below(&seed, PAGES - 20),
		    count = 1 + random_below(&seed, 18);
		u64 inode = random_below(&seed, 3);

		map(f.process, first, count, inode, time);
		memcpy(model[time], model[time - 1], PAGES);
		memset(&model[time][first], (int)inode, count);
	}
	for (u64 time = 1; time < ARRAY_SIZE(model); time++) {
		for (u64 page = 0; page < PAGES; page++) {
			const struct mapping *found =
				process_find_mapping(f.process, page * PAGE, time);

			if (model[time][page] >= 0)
				assert_true(found && found->inode == (u64)model[time][page]);
			if (model[ARRAY_SIZE(model) - 1][page] < 0)
				assert_null(found);
		}
	}
	fixture_deinit(&f);
}

TEST(the_claim_of_the_highest_rank_owns_an_address)
{
	u8 model[PAGES] = { 0 };
	struct fixture f;
	u64 seed = 5;

	fixture_init(&f, SLAB_SIZE);
	map(f.process, 50, 100, 0, 1);
	/* The ranks run against the owners' numbers, which must not matter. */
	for (enum claim_rank rank = 0; rank < RANK_COUNT; rank++) {
		int owner = RANK_COUNT - rank;
		struct code_range claims[10];

		f.process->traits[owner].rank = rank;
		for (u64 i = 0; i < ARRAY_SIZE(claims); i++) {
			u64 first = (9 - i) * 20 + random_below(&seed, 10),
			    count = 1 + random_below(&seed, 10);

			claims[i] = (struct code_range){ .start = first * PAGE,
							 .end = (first + count) * PAGE };
			memset(&model[first], owner, count);
		}
		process_claim(f.process, owner, claims, ARRAY_SIZE(claims));
	}
	assert_true(process_update_tables(f.process));
	assert_false(process_update_tables(f.process));
	for (u64 page = 0; page < PAGES; page++) {
		const struct code_range *range = range_at(f.process, page * PAGE);

		assert_int_equal(range != NULL, model[page] || (page >= 50 && page < 150));
		assert_int_equal(range ? range->owner : 0, model[page]);
	}
	fixture_deinit(&f);
}

TEST(tables_past_the_cap_are_evicted_and_come_back_on_demand)
{
	const u64 in_libc = (u64)getpid, in_test = (u64)fixture_init;
	size_t sizes = 0;
	struct fixture f;

	for (int round = 0; round < 2; round++) {
		fixture_init(&f, round ? sizes - 1 : SLAB_SIZE);
		process_read_mappings(f.process);
		process_open(f.process);
		for (int i = 0; i < 3; i++) {
			u64 wanted = i % 2 ? in_test : in_libc, other = i % 2 ? in_libc : in_test;
			const struct cfi_table *table;

			process_load_table(f.process, wanted);
			process_update_tables(f.process);
			table = store_at(f.store, range_at(f.process, wanted)->table);
			assert_true(range_at(f.process, wanted)->table && table->row_count);
			assert_int_equal(range_at(f.process, other)->flags,
					 round || !i ? RANGE_PENDING : 0);
			sizes += !round && i < 2 ? table->size : 0;
		}
		fixture_deinit(&f);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(blocks_never_overlap_and_small_ones_stay_in_one_slab),
		cmocka_unit_test(freed_space_is_reused_only_later),
		cmocka_unit_test(an_address_has_the_mapping_of_its_time),
		cmocka_unit_test(the_claim_of_the_highest_rank_owns_an_address),
		cmocka_unit_test(tables_past_the_cap_are_evicted_and_come_back_on_demand),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
