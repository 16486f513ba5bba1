/* Signatures and tags are stripped at the address width of the machine that was sampled. */
#include "unit.h"

#include "unwind/host.h"
#include "unwind/step.h"

#define TAG (0x5aULL << 56)

TEST(a_return_address_loses_its_signature_at_each_width)
{
	static const int widths[] = { 36, 39, 42, 47, 48 };

	for (size_t i = 0; i < ARRAY_SIZE(widths); i++) {
		AUTO(host_walk) struct host_walk *host = host_walk_create();
		struct registers leaf = { .r[REG_SP] = 0x10000,
					  .unused_address_bits = ARCH_ADDRESS_BITS - widths[i] };
		u64 address = (1ULL << widths[i]) - 4,
		    signature = (1ULL << 55) - (1ULL << widths[i]);

		host_walk_start(host, &leaf, 1);
		walk_return(&host->walk, TAG | signature | address, TAG | 0x10020);
		assert_int_equal(host->walk.at.pc, address);
		assert_int_equal(walk_sp(&host->walk), 0x10020);
	}
}

TEST(only_running_code_may_have_its_callers_sp)
{
	AUTO(host_walk) struct host_walk *host = host_walk_create();

	host_walk_start(host, &(struct registers){ .r[REG_SP] = TAG | 0x10000 }, 1);
	walk_return(&host->walk, 0x4000, 0x10000);
	assert_int_equal(host->walk.at.stop, STOP_NONE);
	walk_return(&host->walk, 0x4000, TAG | 0x10000);
	assert_int_equal(host->walk.at.stop, STOP_NO_PROGRESS);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_return_address_loses_its_signature_at_each_width),
		cmocka_unit_test(only_running_code_may_have_its_callers_sp),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
