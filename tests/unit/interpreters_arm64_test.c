/* The arm64 code that the runtimes of CPython and Ruby read, in the shapes that compilers give it.
 */
#include "runtime/cpython/machine.h"
#include "runtime/ruby/machine.h"
#include "unit.h"

#define ADDRESS 0x10000 /* of each piece of code */
#define RET 0xd65f03c0

static struct ruby_getter getter_of(const u32 *code, size_t size)
{
	return ruby_read_getter((const u8 *)code, size, ADDRESS);
}

static void a_getter_gives_its_variable_and_its_last_member(void **state UNUSED)
{
	static const u32 code[] = {
		0xb0000000, /* adrp x0, . + 0x1000 */
		0xf9400800, /* ldr x0, [x0, #16] */
		0xf9401000, /* ldr x0, [x0, #32] */
		0xf9401800, /* ldr x0, [x0, #48] */
		RET,
	};
	struct ruby_getter getter = getter_of(code, sizeof(code));

	assert_int_equal(getter.variable, ADDRESS + 0x1000 + 16);
	assert_int_equal(getter.word, 48);
	assert_int_equal(getter.byte, 0);
	assert_int_equal(getter_of(code, sizeof(code) - sizeof(u32)).word, 0);
}

static void a_flag_is_found_in_a_byte_and_in_a_whole_word(void **state UNUSED)
{
	static const u32 loads[] = {
		0x39404000, /* ldrb w0, [x0, #16] */
		0xf9400800, /* ldr x0, [x0, #16] */
	};

	for (size_t i = 0; i < ARRAY_SIZE(loads); i++) {
		const u32 code[] = {
			0xf9401000, /* ldr x0, [x0, #32] */
			loads[i],
			0x53051400, /* ubfx w0, w0, #5, #1 */
			RET,
		};
		struct ruby_getter getter = getter_of(code, sizeof(code));

		assert_int_equal(getter.word, 32);
		assert_int_equal(getter.byte, 16);
	}
}

static void an_address_is_followed_until_its_register_is_overwritten(void **state UNUSED)
{
	static const u32 code[] = {
		0xb0000000, /* adrp x0, . + 0x1000 */
		0x91010000, /* add x0, x0, #64 */
		0xf9400800, /* ldr x0, [x0, #16] */
		0xf9401000, /* ldr x0, [x0, #32] */
		0x94000010, /* bl . + 64 */
	};
	AUTO_VEC ruby_addresses calls = { 0 };
	AUTO_VEC ruby_addresses variables = { 0 };

	ruby_find_operands((const u8 *)code, sizeof(code), ADDRESS, &calls, &variables);
	assert_int_equal(variables.count, 2);
	assert_int_equal(variables.items[0], ADDRESS + 0x1000 + 64);
	assert_int_equal(variables.items[1], ADDRESS + 0x1000 + 80);
	assert_int_equal(calls.count, 1);
	assert_int_equal(calls.items[0], ADDRESS + 16 + 64);
}

static void the_stub_of_a_trace_calls_what_follows_it(void **state UNUSED)
{
	u32 code[CPYTHON_STUB_LIMIT / sizeof(u32)] = {
		0x6dbd3bef, /* stp d15, d14, [sp, #-48]! */
		0xa9017bfd, /* stp x29, x30, [sp, #16] */
		0x910043fd, /* add x29, sp, #16 */
		0x94000004, /* bl . + 16 */
		0xa9417bfd, /* ldp x29, x30, [sp, #16] */
		0x6cc33bef, /* ldp d15, d14, [sp], #48 */
		RET,
	};
	struct cpython_jit jit = { 0 };

	assert_true(cpython_read_jit_stub((const u8 *)code, &jit));
	assert_int_equal(jit.stub_size, 28);
	assert_int_equal(jit.return_offset, 16);
	assert_int_equal(jit.frame_pointer_depth, 32);
	assert_int_equal(jit.heights[0], 0);
	assert_int_equal(jit.heights[20], 48);
	assert_int_equal(jit.heights[24], 0);

	code[3] = 0x94001000; /* bl . + 16384 */
	assert_false(cpython_read_jit_stub((const u8 *)code, &jit));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_getter_gives_its_variable_and_its_last_member),
		cmocka_unit_test(a_flag_is_found_in_a_byte_and_in_a_whole_word),
		cmocka_unit_test(an_address_is_followed_until_its_register_is_overwritten),
		cmocka_unit_test(the_stub_of_a_trace_calls_what_follows_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
