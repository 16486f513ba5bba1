/* What looking ahead says at each instruction of the sequences that V8 emits for arm64. */
#include "unit.h"

#include "unwind/arch/arm64/v8_look_ahead.h"

#define START 0x40000
#define SP 0x8000
#define STEP_LIMIT 256

#define PUSH_RECORD 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */
#define POP_RECORD 0xa8c17bfd  /* ldp x29, x30, [sp], #16 */
#define SET_FP 0x910003fd      /* mov x29, sp */
#define RESET_SP 0x910003bf    /* mov sp, x29 */
#define PUSH_LINK 0xa9bf7ffe   /* stp x30, xzr, [sp, #-16]! */
#define POP_LINK 0xa8c17ffe    /* ldp x30, xzr, [sp], #16 */
#define PUSH_PAIR 0xa9bf17e1   /* stp x1, x5, [sp, #-16]! */
#define POP_PAIR 0xa8c117e1    /* ldp x1, x5, [sp], #16 */
#define DROP_32 0x910083ff     /* add sp, sp, #32 */
#define NOP 0xd503201f
#define PACIBSP 0xd503237f
#define AUTIBSP 0xd50323ff
#define RET 0xd65f03c0
#define BRK 0xd4200000
#define BL 0x94001000
#define B(instructions) (0x14000000 | ((instructions)&0x3ffffff))
#define CBZ(instructions) (0xb4000000 | (instructions) << 5)

static struct v8_look look_from(enum v8_range range, const u32 *code, size_t count, size_t first)
{
	struct v8_look look = { .pc = START + first * sizeof(*code), .sp = SP, .range = range };

	for (u64 turn = 0; turn < STEP_LIMIT && !look.verdict; turn++) {
		size_t at = (look.pc - START) / sizeof(*code);

		assert_true(at < count);
		v8_look_at(&look, code[at], turn);
	}
	return look;
}

#define LOOK(range, code, first) look_from(V8_RANGE_##range, code, ARRAY_SIZE(code), first)

TEST(a_function_has_its_frame_from_setting_x29_to_restoring_it)
{
	static const u32 code[] = { PACIBSP,	PUSH_RECORD, SET_FP,  BL, RESET_SP,
				    POP_RECORD, AUTIBSP,     DROP_32, RET };

	for (size_t i = 0; i < ARRAY_SIZE(code); i++)
		assert_int_equal(LOOK(GENERATED, code, i).verdict, i < 3   ? V8_WILL_BUILD
								   : i < 6 ? V8_HAS_FRAME
									   : V8_RETURNS_BY_LINK);
	assert_int_equal(LOOK(GENERATED, code, 0).sp, SP - FRAME_RECORD_SIZE);
	assert_int_equal(LOOK(GENERATED, code, 2).sp, SP);
	assert_int_equal(LOOK(GENERATED, code, 6).sp, SP + 32);
}

TEST(a_link_register_that_is_pushed_around_a_call_is_found)
{
	static const u32 code[] = { PUSH_LINK, PUSH_PAIR, BL, POP_PAIR, POP_LINK, RET };

	assert_int_equal(LOOK(BUILTINS, code, 0).verdict, V8_RETURNS_BY_LINK);
	for (size_t i = 1; i < 5; i++) {
		assert_int_equal(LOOK(BUILTINS, code, i).verdict, V8_HAS_PUSHED_LINK);
		assert_int_equal(LOOK(BUILTINS, code, i).slot, i == 2 || i == 3 ? SP + 16 : SP);
	}
}

TEST(the_path_gets_out_of_a_loop)
{
	static const u32 code[] = { NOP, CBZ(3), NOP, B(-3), RET };

	for (size_t i = 0; i < ARRAY_SIZE(code); i++)
		assert_int_equal(LOOK(WASM, code, i).verdict, V8_RETURNS_BY_LINK);
}

TEST(a_call_that_throws_does_not_count_as_a_frame)
{
	static const u32 code[] = { CBZ(3), BL, BRK, RET };

	assert_int_equal(LOOK(BUILTINS, code, 0).verdict, V8_RETURNS_BY_LINK);
}

TEST(only_a_builtins_tail_call_shows_that_it_has_no_frame)
{
	static const u32 code[] = { CBZ(2), V8_TAIL_CALL, PUSH_RECORD, SET_FP };

	assert_int_equal(LOOK(BUILTINS, code, 1).verdict, V8_RETURNS_BY_LINK);
	assert_int_equal(LOOK(GENERATED, code, 1).verdict, V8_IS_LOST);
	assert_int_equal(LOOK(GENERATED, code, 0).verdict, V8_WILL_BUILD);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_has_its_frame_from_setting_x29_to_restoring_it),
		cmocka_unit_test(a_link_register_that_is_pushed_around_a_call_is_found),
		cmocka_unit_test(the_path_gets_out_of_a_loop),
		cmocka_unit_test(a_call_that_throws_does_not_count_as_a_frame),
		cmocka_unit_test(only_a_builtins_tail_call_shows_that_it_has_no_frame),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
