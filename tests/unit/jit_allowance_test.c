/* The whole JIT runtime, attached to this process, with more descriptions than it may keep. */
#include "jit_test.h"

#include <malloc.h>

#include "../workloads/jit/formats.h"
#include "base/log.h"
#include "runtime/registry.h"

#define ALLOWANCE (4UL << 20)
#define COUNT 40000
#define SPACING 64
#define FUNCTION_SIZE 32
#define ADDRESS_OF(index) (0x200000000000ULL + (u64)(index)*SPACING)

/* The program does not export it, so it has to be found in the symbol table. */
volatile struct gdb_descriptor __jit_debug_descriptor = { .version = 1 };

static struct listed {
	struct gdb_entry entry;
	struct symfile file;
} * listed;
static size_t listed_count;

static const struct runtime_ops *ops;
static const char *source;
static struct store *store;
static struct file_cache *files;
static struct process *process;
static void *jit, *executable;
static FILE *file;
static char *path;
static int warnings;
static size_t heap_at_start;

static void count_warning(void *arg UNUSED, enum log_level level, const char *text)
{
	warnings += level == LOG_LEVEL_WARNING && strstr(text, "--memory");
}

static size_t heap_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

static void describe(const char *name, u64 start)
{
	static const u8 bytes[FUNCTION_SIZE];

	if (!strcmp(source, "perf-map")) {
		fprintf(file, "%llx %x %s\n", start, FUNCTION_SIZE, name);
	} else if (!strcmp(source, "jitdump")) {
		dump_lines(file, start, "a.js", 7, start, start + 4);
		dump_unwinding(file, FUNCTION_SIZE, 8);
		dump_load(file, clock_now(), name, start, bytes, FUNCTION_SIZE);
	} else {
		struct listed *new = &listed[listed_count++];

		make_symfile(&new->file, name, start, FUNCTION_SIZE, 8);
		new->entry = (struct gdb_entry){ __jit_debug_descriptor.first, NULL, &new->file,
						 sizeof(new->file) };
		if (new->entry.next)
			new->entry.next->previous = &new->entry;
		__jit_debug_descriptor.first = &new->entry;
	}
}

static void describe_many(int first, int count)
{
	for (int i = first; i < first + count; i++) {
		char name[64];

		snprintf(name, sizeof(name), "%-60d.", i);
		describe(name, ADDRESS_OF(i));
	}
	fflush(file);
}

static int start(void **state)
{
	bool is_dump = !strcmp(*state, "jitdump");
	AUTO_FREE char *why = NULL;

	source = *state;
	path = xformat(is_dump ? "/tmp/jit-%d.dump" : "/tmp/perf-%d.map", getpid());
	file = fopen(path, "w+");
	assert_non_null(file);
	if (is_dump)
		dump_header(file, 0);
	fflush(file);
	executable =
		mmap(NULL, 1, PROT_EXEC | PROT_READ, MAP_PRIVATE | (is_dump ? 0 : MAP_ANONYMOUS),
		     is_dump ? fileno(file) : -1, 0);
	listed = xcalloc(COUNT + 2, sizeof(*listed));
	listed_count = warnings = 0;
	__jit_debug_descriptor.first = NULL;
	log_redirect(count_warning, NULL);

	store = store_create(NULL, NULL, 4UL * SLAB_SIZE);
	files = file_cache_create(store, SLAB_SIZE);
	process = process_create(getpid(), files);
	process->allowance = ALLOWANCE;
	process_read_mappings(process);
	process_open(process);
	ops = runtime_of(OWNER_JIT);
	heap_at_start = heap_in_use();
	return ops->attach(process, NULL, NULL, &jit, &why);
}

static int finish(void **state UNUSED)
{
	ops->destroy(jit);
	process_destroy(process);
	assert_int_equal(store_used(store), 0);
	file_cache_destroy(files);
	store_destroy(store);
	munmap(executable, 1);
	unlink(path);
	free(path);
	free(listed);
	return fclose(file);
}

static void catch_up(void)
{
	do {
		ops->refresh(jit, 0);
		assert_in_range(ops->memory(jit) + store_used(store), 0, process->allowance);
	} while (ops->is_behind(jit));
}

/* The name's first word, or else "later" or "none". */
static const char *name_for(u64 address, u64 time, bool last_try)
{
	struct frame_query query = { { address, .flags = FRAME_EXACT }, time, last_try };
	struct symbol_list names = { 0 };
	enum naming naming = ops->symbolize(jit, &query, &names);
	static char name[64];

	if (naming != NAMING_FOR_NOW)
		return naming == NAMING_LATER ? "later" : "none";
	sscanf(names.symbols.items[0].name, "%63s", name);
	symbol_list_deinit(&names);
	return name;
}

TEST(it_stays_under_its_allowance_and_keeps_the_newest_names)
{
	describe_many(0, COUNT);
	catch_up();
	assert_string_equal(name_for(ADDRESS_OF(COUNT - 1), clock_now(), true), "39999");
	assert_string_equal(name_for(ADDRESS_OF(0), clock_now(), true), "none");
	assert_true(process->names_dropped);
	assert_int_equal(warnings, 1);
}

TEST(a_name_that_a_sample_has_hit_outlives_newer_ones)
{
	describe_many(0, 2);
	catch_up();
	assert_string_equal(name_for(ADDRESS_OF(0), clock_now(), true), "0");
	describe_many(2, COUNT - 2);
	catch_up();
	assert_string_equal(name_for(ADDRESS_OF(0), clock_now(), true), "0");
	assert_string_equal(name_for(ADDRESS_OF(1), clock_now(), true), "none");
}

TEST(a_name_that_the_unread_part_changes_waits_and_is_never_the_old_one)
{
	u64 time;

	process->allowance = SIZE_MAX;
	describe("old", ADDRESS_OF(0));
	fflush(file);
	catch_up();
	describe_many(1, COUNT / 2);
	describe("new", ADDRESS_OF(0));
	fflush(file);
	/* A file's time is a guess within one tick of the clock. */
	time = clock_now() + 20 * MILLISECOND;
	while (clock_now() < time)
		usleep(1000);
	do {
		const char *name = name_for(ADDRESS_OF(0), time, pick(2));

		assert_true(
			!strcmp(name, "new") ||
			(ops->is_behind(jit) && (!strcmp(name, "later") || !strcmp(name, "none"))));
		ops->refresh(jit, 0);
	} while (ops->is_behind(jit));
	assert_string_equal(name_for(ADDRESS_OF(0), time, false), "new");
}

TEST(its_memory_is_what_malloc_says_and_falls_with_the_allowance)
{
	process->allowance = 64 << 20;
	describe_many(0, COUNT / 2);
	catch_up();
	assert_int_equal(process->names_dropped, 0);
	for (int i = 0; i < 1000; i++)
		name_for(ADDRESS_OF(i), clock_now(), true);
	if (heap_in_use() == heap_at_start)
		skip(); /* A sanitizer has replaced malloc. */
	assert_in_range(ops->memory(jit) * 100 / (heap_in_use() - heap_at_start), 80, 120);

	process->allowance = 1 << 20;
	do {
		ops->shrink(jit);
		ops->refresh(jit, 0);
	} while (ops->is_behind(jit));
	assert_in_range(ops->memory(jit), 0, process->allowance);
}

#define WITH(test, source)                                                                         \
	{                                                                                          \
#test " " source, test, start, finish, source                                      \
	}
#define WITH_EACH(test) WITH(test, "perf-map"), WITH(test, "jitdump"), WITH(test, "gdb")

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_EACH(it_stays_under_its_allowance_and_keeps_the_newest_names),
		WITH(a_name_that_a_sample_has_hit_outlives_newer_ones, "perf-map"),
		WITH(a_name_that_a_sample_has_hit_outlives_newer_ones, "jitdump"),
		WITH_EACH(a_name_that_the_unread_part_changes_waits_and_is_never_the_old_one),
		WITH_EACH(its_memory_is_what_malloc_says_and_falls_with_the_allowance),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
