#include "derived_test.h"

#define CALL "\x00\x00\x3f\xd6" /* blr x0 */
#define RET "\xc0\x03\x5f\xd6"

/* str x30, [sp, #-32]!; call; ldr x30, [sp], #32; ret */
#define FRAMELESS "\xfe\x0f\x1e\xf8" CALL "\xfe\x07\x42\xf8" RET
/* stp x29, x30, [sp, #-16]!; mov x29, sp; call; ldp x29, x30, [sp], #16; ret */
#define USUAL "\xfd\x7b\xbf\xa9\xfd\x03\x00\x91" CALL "\xfd\x7b\xc1\xa8" RET

TEST(a_record_that_the_code_never_makes_is_refuted_and_replaced)
{
	struct code *code = COMPILE(FRAMELESS);

	assert_false(refutes(code, 12, NATIVE_GUESSED, frame_base(REG_SP, 0)));
	assert_int_equal(map.extents.count, 0);
	assert_true(refutes(code, 4, NATIVE_GUESSED, BY_POINTER));
	assert_int_equal(map.extents.count, 1);
	assert_false(refutes(code, 4, NATIVE_DERIVED, frame_base(REG_SP, 32)));
}

TEST(the_usual_frame_and_code_that_is_no_function_refute_nothing)
{
	assert_false(refutes(COMPILE(USUAL), 8, NATIVE_GUESSED, BY_POINTER));
	/* It is entered in another's frame, which it pops. */
	assert_false(refutes(COMPILE("\xfd\x7b\xc1\xa8" RET), 0, NATIVE_GUESSED, BY_POINTER));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_record_that_the_code_never_makes_is_refuted_and_replaced),
		CASE(the_usual_frame_and_code_that_is_no_function_refute_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
