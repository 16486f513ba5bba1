#include <errno.h>

#include "base/cleanup.h"
#include "os/files.h"
#include "runtime/openj9/ddr.h"
#include "unit.h"

#define WORD_SIZE_AT 5
#define FIELD_NAME_AT 40

/* struct Point of 8 bytes, with `y` at 4 and the constant LIMIT. */
static char *point(size_t *size)
{
	char *blob;

	assert_int_equal(file_read_path("tests/fuzz/seeds/openj9_ddr/point", 1024, &blob, size), 0);
	return blob;
}

static void gives_sizes_offsets_and_constants(void **state UNUSED)
{
	CLEANUP(ddr_deinit) struct ddr ddr;
	size_t size;
	AUTO_FREE char *blob = point(&size);
	u64 value = 0;

	assert_int_equal(ddr_parse(&ddr, blob, size), 0);
	assert_true(ddr_size(&ddr, "Point", &value) && value == 8);
	assert_true(ddr_offset(&ddr, "Point", "y", &value) && value == 4);
	assert_true(ddr_constant(&ddr, "LIMIT", &value) && value == 1ULL << 40);
	assert_false(ddr_offset(&ddr, "Point", "x", &value));
	assert_false(ddr_offset(&ddr, "Line", "y", &value));
	assert_false(ddr_constant(&ddr, "Point", &value));
}

static void refuses_a_blob_that_is_cut_anywhere(void **state UNUSED)
{
	struct ddr ddr;
	size_t size;
	AUTO_FREE char *blob = point(&size);

	while (size--)
		assert_int_equal(ddr_parse(&ddr, blob, size), -EBADMSG);
}

static void refuses_a_name_outside_the_strings(void **state UNUSED)
{
	struct ddr ddr;
	size_t size;
	AUTO_FREE char *blob = point(&size);

	blob[FIELD_NAME_AT] = 100;
	assert_int_equal(ddr_parse(&ddr, blob, size), -EBADMSG);
}

static void refuses_a_32_bit_vm(void **state UNUSED)
{
	struct ddr ddr;
	size_t size;
	AUTO_FREE char *blob = point(&size);

	blob[WORD_SIZE_AT] = 4;
	assert_int_equal(ddr_parse(&ddr, blob, size), -EOPNOTSUPP);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gives_sizes_offsets_and_constants),
		cmocka_unit_test(refuses_a_blob_that_is_cut_anywhere),
		cmocka_unit_test(refuses_a_name_outside_the_strings),
		cmocka_unit_test(refuses_a_32_bit_vm),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
