#include "derived_test.h"

#define CALL "\xff\xd0" /* call *%rax */

/* sub $24, %rsp; call; add $24, %rsp; ret */
#define FRAMELESS "\x48\x83\xec\x18" CALL "\x48\x83\xc4\x18\xc3"
/* .NET's frame: push %rbp; push %rbx; push %rax; lea 16(%rsp), %rbp; call; and the same back. */
#define LATE_POINTER "\x55\x53\x50\x48\x8d\x6c\x24\x10" CALL "\x48\x83\xc4\x08\x5b\x5d\xc3"
#define USUAL "\x55\x48\x89\xe5" CALL "\x5d\xc3"

TEST(a_frame_pointer_that_the_code_never_sets_is_refuted_and_replaced)
{
	struct code *code = COMPILE(FRAMELESS);

	assert_false(refutes(code, 4, NATIVE_DESCRIBED, 0));
	assert_false(refutes(code, 10, NATIVE_GUESSED, frame_base(REG_SP, 8)));
	assert_int_equal(map.extents.count, 0);
	assert_true(refutes(code, 4, NATIVE_GUESSED, BY_POINTER));
	assert_true(refutes(code, 0, NATIVE_GUESSED, BY_POINTER));
	assert_int_equal(map.extents.count, 1);
	assert_false(refutes(code, 4, NATIVE_DERIVED, frame_base(REG_SP, 32)));
}

TEST(a_frame_pointer_holds_only_once_it_is_set)
{
	struct code *code = COMPILE(LATE_POINTER);

	assert_false(refutes(code, 8, NATIVE_GUESSED, BY_POINTER));
	assert_true(refutes(code, 2, NATIVE_GUESSED, BY_POINTER));
	assert_false(refutes(code, 2, NATIVE_DERIVED, frame_base(REG_SP, 24)));
}

TEST(code_that_is_not_proven_a_function_refutes_nothing)
{
	/* As in V8's baseline code, whose frame a callee builds and a jump takes down. */
	assert_false(refutes(COMPILE(CALL "\x90\xff\xe1"), 2, NATIVE_GUESSED, BY_POINTER));
	/* Entered in another's frame, which it pops. */
	assert_false(refutes(COMPILE("\x90\x5d\xc3"), 0, NATIVE_GUESSED, BY_POINTER));
	/* xor %ebx, %ebx; ret */
	assert_false(refutes(COMPILE("\x31\xdb\xc3"), 0, NATIVE_GUESSED, BY_POINTER));
	assert_false(refutes(COMPILE("\xcc\xcc"), 0, NATIVE_GUESSED, BY_POINTER));
}

TEST(a_layout_does_not_outlive_its_code)
{
	struct code *old = COMPILE(FRAMELESS), *now;

	assert_true(refutes(old, 4, NATIVE_GUESSED, BY_POINTER));
	derived_retire_replaced(&map);
	assert_false(old->derived->died);

	now = COMPILE(USUAL);
	assert_true(refutes(now, 4, NATIVE_DERIVED, frame_base(REG_SP, 32)));
	assert_false(refutes(now, 4, NATIVE_GUESSED, BY_POINTER));
	derived_retire_replaced(&map);
	assert_true(old->derived->died);
}

TEST(old_code_is_not_judged_by_the_bytes_of_its_successor)
{
	struct code *old = COMPILE(USUAL);

	COMPILE("\x90\x90\x90\x90\x90\xc3");
	assert_false(refutes(old, 4, NATIVE_GUESSED, BY_POINTER));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(a_frame_pointer_that_the_code_never_sets_is_refuted_and_replaced),
		CASE(a_frame_pointer_holds_only_once_it_is_set),
		CASE(code_that_is_not_proven_a_function_refutes_nothing),
		CASE(a_layout_does_not_outlive_its_code),
		CASE(old_code_is_not_judged_by_the_bytes_of_its_successor),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
