/* The runtimes' reader of target memory, on pages of this process. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/util.h"
#include "runtime/common/reader.h"
#include "unit.h"

/* The mapped size, which is a multiple of every architecture's page size. */
#define SIZE (128 << 10)

struct target {
	u8 *bytes;
	u64 start, end; /* nothing is mapped at `end` */
	struct memory memory;
	struct reader reader;
	u32 reads;
};

static void count_read(void *arg, u64 address UNUSED, const void *bytes UNUSED, size_t size UNUSED)
{
	((struct target *)arg)->reads++;
}

static int create_target(void **state)
{
	struct target *target = xcalloc(1, sizeof(*target));

	*state = target;
	target->bytes = mmap(NULL, (size_t)2 * SIZE, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (target->bytes == MAP_FAILED || munmap(target->bytes + SIZE, SIZE) ||
	    memory_init(&target->memory, getpid()))
		return -1;
	target->start = (u64)target->bytes;
	target->end = target->start + SIZE;
	target->memory.observer = count_read;
	target->memory.arg = target;
	target->reader.memory = &target->memory;
	return 0;
}

static int destroy_target(void **state)
{
	struct target *target = *state;

	memory_deinit(&target->memory);
	munmap(target->bytes, SIZE);
	free(target);
	return 0;
}

static void check_zero_and_failure(struct target *target)
{
	assert_int_equal(reader_u64(&target->reader, target->end - 8), 0);
	assert_false(target->reader.failed);
	assert_int_equal(reader_u64(&target->reader, target->end - 4), 0);
	assert_true(target->reader.failed);
	reader_u64(&target->reader, target->start);
	assert_true(target->reader.failed);
}

static void a_failed_read_is_not_a_zero(void **state)
{
	struct target *target = *state;

	check_zero_and_failure(target);
	READER_CACHE_PAGES(&target->reader);
	check_zero_and_failure(target);
}

static void a_page_is_read_once(void **state)
{
	struct target *target = *state;

	READER_CACHE_PAGES(&target->reader);
	for (u64 at = 0; at < (u64)READER_PAGE_COUNT * READER_PAGE_SIZE; at += 8)
		reader_u64(&target->reader, target->start + at);
	reader_u64(&target->reader, target->start);
	assert_int_equal(target->reads, READER_PAGE_COUNT);
}

static void a_change_is_seen_once_pages_are_forgotten(void **state)
{
	struct target *target = *state;

	{
		READER_CACHE_PAGES(&target->reader);
		assert_int_equal(reader_u8(&target->reader, target->start), 0);
		target->bytes[0] = 1;
		assert_int_equal(reader_u8(&target->reader, target->start), 0);
		reader_forget_pages(&target->reader);
		assert_int_equal(reader_u8(&target->reader, target->start), 1);
	}
	target->bytes[0] = 2;
	assert_int_equal(reader_u8(&target->reader, target->start), 2);
}

static void reads_of_any_place_and_size_agree_with_memory(void **state)
{
	struct target *target = *state;
	u8 copy[3 * READER_PAGE_SIZE];
	u64 seed = 1;

	for (size_t i = 0; i < SIZE; i++)
		target->bytes[i] = random_below(&seed, 256);
	READER_CACHE_PAGES(&target->reader);
	for (int i = 0; i < 20000; i++) {
		u64 at = random_below(&seed, SIZE + sizeof(copy));
		u64 size = 1 + random_below(&seed, i % 4 ? 16 : sizeof(copy));
		int err = reader_read(&target->reader, target->start + at, copy, size);

		assert_int_equal(err != 0, at + size > SIZE);
		if (!err)
			assert_memory_equal(copy, target->bytes + at, size);
	}
}

static void a_string_may_end_where_memory_does(void **state)
{
	struct target *target = *state;
	char text[64];

	memcpy(target->bytes + SIZE - 5, "last", 5);
	READER_CACHE_PAGES(&target->reader);
	assert_int_equal(reader_string(&target->reader, target->end - 5, text, sizeof(text)), 0);
	assert_string_equal(text, "last");
	assert_int_not_equal(reader_string(&target->reader, target->end, text, sizeof(text)), 0);
	assert_string_equal(text, "");
}

#define TARGET_TEST(name) cmocka_unit_test_setup_teardown(name, create_target, destroy_target)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TARGET_TEST(a_failed_read_is_not_a_zero),
		TARGET_TEST(a_page_is_read_once),
		TARGET_TEST(a_change_is_seen_once_pages_are_forgotten),
		TARGET_TEST(reads_of_any_place_and_size_agree_with_memory),
		TARGET_TEST(a_string_may_end_where_memory_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
