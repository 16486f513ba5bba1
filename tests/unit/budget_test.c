/* What the file cache gives up when its budget is short. The files are copies of this program. */
#include "unit.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include "os/files.h"
#include "target/file_cache.h"

#define COPY_COUNT 3
#define SIZE_LIMIT (1U << 28)

struct fixture {
	struct store *store;
	struct file_cache *cache;
	struct budget *budget;
	struct shared_file *files[COPY_COUNT];
};

enum detail {
	NO_NAME,
	NAME,
	NAME_AND_LINE
};

static struct shared_file *open_copy(struct file_cache *cache, const char *bytes, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("copy", MFD_CLOEXEC);
	AUTO_FREE char *path = xformat("/proc/self/fd/%d", fd);

	assert_int_equal(file_write_all(fd, bytes, size), 0);
	return file_cache_open_path(cache, path);
}

static int set_up(void **state)
{
	struct fixture *f = *state = xcalloc(1, sizeof(*f));
	AUTO_FREE char *bytes = NULL;
	size_t size;

	f->store = store_create(NULL, NULL, 4ULL * SLAB_SIZE);
	f->cache = file_cache_create(f->store, SLAB_SIZE);
	f->budget = file_cache_budget(f->cache);
	assert_int_equal(file_read_path("/proc/self/exe", SIZE_LIMIT, &bytes, &size), 0);
	for (int i = 0; i < COPY_COUNT; i++)
		f->files[i] = open_copy(f->cache, bytes, size);
	return 0;
}

static int tear_down(void **state)
{
	AUTO_FREE struct fixture *f = *state;

	file_cache_destroy(f->cache);
	store_destroy(f->store);
	return 0;
}

/* What the cache can say now of a function in one of the copies. */
static enum detail detail_in(struct fixture *f, int copy)
{
	CLEANUP(symbol_list_deinit) struct symbol_list names = { 0 };
	const struct symbol *symbol;
	Dl_info program;

	assert_true(dladdr(set_up, &program));
	file_cache_symbolize(f->cache, f->files[copy], (u64)set_up - (u64)program.dli_fbase,
			     &names);
	assert_true(names.symbols.count);
	symbol = &names.symbols.items[names.symbols.count - 1];
	if (strcmp(symbol->name, "set_up") != 0)
		return NO_NAME;
	return symbol->line ? NAME_AND_LINE : NAME;
}

static void name_all(struct fixture *f)
{
	for (int i = 0; i < COPY_COUNT; i++)
		assert_int_equal(detail_in(f, i), NAME_AND_LINE);
}

static void all_lines_go_before_any_name_does(void **state)
{
	struct fixture *f = *state;
	struct budget *budget = f->budget;
	size_t symbols;

	name_all(f);
	symbols = budget->used[USE_SYMBOLS];
	assert_true(budget->used[USE_LINES] > symbols);
	assert_int_equal(budget->losses[LOSS_CACHES] + budget->losses[LOSS_LINES], 0);

	budget->limit = symbols + symbols / 4;
	file_cache_relieve(f->cache);
	assert_int_equal(budget->used[USE_LINES], 0);
	assert_int_equal(budget->used[USE_SYMBOLS], symbols);
	for (int i = 0; i < COPY_COUNT; i++)
		assert_int_equal(detail_in(f, i), NAME);
	assert_int_equal(budget->losses[LOSS_LINES], COPY_COUNT);
	assert_int_equal(budget->losses[LOSS_NAMES], 0);
}

static void a_frame_with_no_room_for_its_name_is_counted(void **state)
{
	struct fixture *f = *state;

	f->budget->limit = budget_used(f->budget) * 2;
	assert_int_equal(detail_in(f, 0), NO_NAME);
	assert_int_equal(f->budget->losses[LOSS_NAMES], 1);
	assert_true(budget_used(f->budget) <= f->budget->limit);
}

static void a_table_takes_the_room_of_lines(void **state)
{
	struct fixture *f = *state;
	size_t lines;

	name_all(f);
	lines = f->budget->used[USE_LINES];
	f->budget->limit = budget_used(f->budget);
	file_cache_load_table(f->cache, f->files[0]);
	assert_true(f->files[0]->table);
	assert_true(f->budget->used[USE_LINES] < lines);
	assert_int_equal(f->budget->losses[LOSS_TABLES], 0);
}

static void what_was_freed_is_read_again_when_there_is_room(void **state)
{
	struct fixture *f = *state;
	size_t limit = f->budget->limit, unnamed = budget_used(f->budget);

	name_all(f);
	f->budget->limit = unnamed;
	file_cache_relieve(f->cache);
	assert_true(budget_used(f->budget) <= unnamed);
	f->budget->limit = limit;
	name_all(f);
}

int main(void)
{
#define BUDGET_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
	const struct CMUnitTest tests[] = {
		BUDGET_TEST(all_lines_go_before_any_name_does),
		BUDGET_TEST(a_frame_with_no_room_for_its_name_is_counted),
		BUDGET_TEST(a_table_takes_the_room_of_lines),
		BUDGET_TEST(what_was_freed_is_read_again_when_there_is_room),
	};

	unsetenv("DEBUGINFOD_URLS");
	return cmocka_run_group_tests(tests, NULL, NULL);
}
