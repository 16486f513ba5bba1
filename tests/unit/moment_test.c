/* A walk is told whether all that it read is of one moment. */
#include "unit.h"

#include "os/thread_sample.h"
#include "unwind/moment.h"

static volatile u64 blocks[2][READ_BLOCK_SIZE / sizeof(u64)]
	__attribute__((aligned(READ_BLOCK_SIZE)));

/* The first block stands for the stack, and the second for the heap. Both change after the copy. */
static void copy_and_change(struct moment *moment, struct thread_copy *copy)
{
	blocks[0][0] = blocks[1][0] = 1;
	moment_choose_blocks(moment, copy);
	thread_copy_from_outside(copy, getpid(), (u64)blocks[0]);
	moment_begin(moment, copy);
	blocks[0][0] = blocks[1][0] = 2;
}

TEST(a_block_that_was_read_late_is_in_the_next_copy)
{
	AUTO_FREE struct thread_copy *copy = xcalloc(1, sizeof(*copy));
	CLEANUP(moment_deinit) struct moment moment;
	struct process process = { 0 };

	assert_int_equal(memory_init(&process.memory, getpid()), 0);
	moment_init(&moment, &process);
	copy_and_change(&moment, copy);
	assert_int_equal(memory_u64(&moment.memory, (u64)blocks[0]), 1);
	assert_int_equal(memory_u64(&moment.memory, 0), 0);
	assert_false(moment.read_later);
	assert_int_equal(memory_u64(&moment.memory, (u64)blocks[1]), 2);
	assert_true(moment.read_later);

	copy_and_change(&moment, copy);
	assert_int_equal(memory_u64(&moment.memory, (u64)blocks[1]), 1);
	assert_false(moment.read_later);
	memory_deinit(&process.memory);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_block_that_was_read_late_is_in_the_next_copy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
