/* Code objects that die and are replaced, in a heap laid out as that of CPython 3.11. */
#include <errno.h>

#include "runtime/cpython/heap.h"
#include "runtime/cpython/layout.h"
#include "runtime/cpython/lines.h"
#include "unit.h"

/* Addresses in the heap. */
enum {
	CODE_TYPE = 256,
	STR_TYPE = 512,
	CODE = 1024,
	NAME = 2048,
	HEAP_SIZE = 4096
};

struct fake {
	u8 bytes[HEAP_SIZE];
	struct memory memory;
	struct reader reader;
	struct cpython_build build;
	struct cpython_heap heap;
};

static int read_fake(void *arg, u64 address, void *out, size_t size)
{
	const struct fake *fake = arg;

	if (address > HEAP_SIZE || size > HEAP_SIZE - address)
		return -EFAULT;
	memcpy(out, fake->bytes + address, size);
	return 0;
}

static void put(struct fake *fake, u64 address, u64 word)
{
	memcpy(fake->bytes + address, &word, sizeof(word));
}

static void put_object(struct fake *fake, u64 object, u64 type)
{
	put(fake, object + fake->build.layout.at.object_type, type);
}

static void put_name(struct fake *fake, u64 address, const void *text, u64 length, u32 width)
{
	const struct cpython_offsets *at = &fake->build.layout.at;
	u64 state = width | CPYTHON_STRING_COMPACT | (width == 1 ? CPYTHON_STRING_ASCII : 0);

	put_object(fake, address, STR_TYPE);
	put(fake, address + at->string_length, length);
	put(fake, address + at->string_state, state << at->string_kind_bit);
	memcpy(fake->bytes + address + (width == 1 ? at->string_ascii_data : at->string_wide_data),
	       text, length * width);
	put(fake, CODE + at->code_name, address);
}

static int set_up(void **state)
{
	static const u8 no_table[CPYTHON_TABLE_SIZE];
	struct fake *fake = xcalloc(1, sizeof(*fake));
	char *why;

	*state = fake;
	fake->memory = (struct memory){ .fd = -1, .source = read_fake, .arg = fake };
	fake->reader.memory = &fake->memory;
	fake->heap = (struct cpython_heap){ &fake->reader,
					    &fake->build.layout,
					    { .code = CODE_TYPE, .string = STR_TYPE } };
	assert_int_equal(cpython_resolve_build(0x030b02f0, no_table, &fake->build, &why), 0);
	put_object(fake, CODE, CODE_TYPE);
	return 0;
}

static int tear_down(void **state)
{
	free(*state);
	return 0;
}

/* The frame that the step would push now. */
static struct frame sample(const struct fake *fake, u64 name)
{
	const struct cpython_offsets *at = &fake->build.layout.at;
	u64 hash = cpython_hash_code(at, (const u64 *)(fake->bytes + CODE));

	hash = cpython_hash_name(at, (const u64 *)(fake->bytes + name), hash);
	return (struct frame){ .address = CODE, .identity = cpython_identity(hash) };
}

static void another_name_at_the_same_addresses_is_noticed(void **state)
{
	char name[CPYTHON_NAME_BYTES];

	memset(name, 'a', sizeof(name));
	for (size_t length = 1; length <= sizeof(name); length++) {
		struct fake *fake = *state;
		struct frame frame;

		put_name(fake, NAME, name, length, 1);
		frame = sample(fake, NAME);
		for (size_t changed = 0; changed < length; changed++) {
			assert_true(cpython_code_unchanged(&fake->heap, &frame));
			fake->bytes[NAME + fake->build.layout.at.string_ascii_data + changed]++;
			assert_false(cpython_code_unchanged(&fake->heap, &frame));
			put_name(fake, NAME, name, length, 1);
		}
	}
}

static void a_names_neighbour_and_reference_count_may_change(void **state)
{
	struct fake *fake = *state;
	struct frame frame;

	put_name(fake, NAME, "parse", 5, 1);
	frame = sample(fake, NAME);
	put(fake, NAME, 7);
	memset(fake->bytes + NAME + fake->build.layout.at.string_ascii_data + 5, 0xff, 100);
	assert_true(cpython_code_unchanged(&fake->heap, &frame));
}

static void a_name_at_the_end_of_memory_is_read(void **state)
{
	struct fake *fake = *state;
	struct frame frame;

	put_name(fake, HEAP_SIZE - 64, "parse", 5, 1);
	frame = sample(fake, HEAP_SIZE - 64);
	assert_true(cpython_code_unchanged(&fake->heap, &frame));
}

static void a_name_whose_memory_holds_another_type_is_not_given(void **state)
{
	struct fake *fake = *state;

	put_name(fake, NAME, "parse", 5, 1);
	put_object(fake, NAME, CODE_TYPE);
	assert_null(cpython_code_create(&fake->heap, CODE));
}

static void code_points_that_are_no_text_become_question_marks(void **state)
{
	static const u32 points[] = { 0xe9, 0, 0xdc80, 0x110000, 0x1f40d };
	struct fake *fake = *state;
	AUTO_FREE char *text = NULL;

	put_name(fake, NAME, points, ARRAY_SIZE(points), 4);
	text = cpython_read_string(&fake->heap, NAME);
	assert_string_equal(text, "\u00e9???\U0001f40d");
}

static void a_table_with_impossible_offsets_is_refuted(void **state UNUSED)
{
	u8 table[CPYTHON_TABLE_SIZE] = "xdebugpy";
	struct cpython_build build;
	char *why;

	memset(table + 24, 0x7f, sizeof(table) - 24);
	assert_int_equal(cpython_resolve_build(0x030d00f0, table, &build, &why), 0);
	assert_int_equal(build.layout.trust, CPYTHON_REFUTED);
}

static void an_instruction_past_its_table_has_no_line(void **state UNUSED)
{
	/* Two words, three lines on. */
	static const u8 ranges[] = { 4, 3 }, locations[] = { 0x80 | 13 << 3 | 1, 3 << 1 };

	assert_int_equal(cpython_line_at(10, cursor_over(ranges, 2), 10, 1), 13);
	assert_int_equal(cpython_line_at(10, cursor_over(ranges, 2), 10, 2), 0);
	assert_int_equal(cpython_line_at(11, cursor_over(locations, 2), 10, 2), 13);
	assert_int_equal(cpython_line_at(11, cursor_over(locations, 2), 10, 4), 0);
	assert_int_equal(cpython_line_at(11, cursor_over(locations, 1), 10, 0), 0);
}

#define HEAP_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		HEAP_TEST(another_name_at_the_same_addresses_is_noticed),
		HEAP_TEST(a_names_neighbour_and_reference_count_may_change),
		HEAP_TEST(a_name_at_the_end_of_memory_is_read),
		HEAP_TEST(a_name_whose_memory_holds_another_type_is_not_given),
		HEAP_TEST(code_points_that_are_no_text_become_question_marks),
		cmocka_unit_test(a_table_with_impossible_offsets_is_refuted),
		cmocka_unit_test(an_instruction_past_its_table_has_no_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
