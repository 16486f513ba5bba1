/* The rules of HotSpot's generated code on x86-64. */
#include "hotspot_rows.h"

#define CODE(text) (const u8 *)(text), sizeof(text) - 1

TEST(an_interpreter_entry_is_followed_while_it_moves_its_return_address)
{
	/* pop rax; push 0; push rax; push rbp; mov rbp, rsp; push r13; push 0; push rbx; jmp rax */
	static const char entry[] = "\x58\x6a\x00\x50\x55\x48\x8b\xec\x41\x55\x6a\x00\x53\xff\xe0";
	struct hotspot_rule moving = rule_at(CODE(entry), ENTRY_METHOD, 3);
	struct hotspot_rule built = rule_at(CODE(entry), ENTRY_METHOD, 13);

	assert_place(moving, HOTSPOT_RETURN_ADDRESS, HOTSPOT_IS | REG_AX, 0);
	assert_place(moving, HOTSPOT_CALLER_SP, HOTSPOT_IS | REG_13, 0);
	assert_place(moving, HOTSPOT_METHOD, HOTSPOT_IS | REG_BX, 0);
	assert_place(built, HOTSPOT_RETURN_ADDRESS, HOTSPOT_AT | REG_FP, 1);
	assert_place(built, HOTSPOT_CALLER_SP, HOTSPOT_AT | REG_FP, -1);
	assert_place(built, HOTSPOT_METHOD, HOTSPOT_AT | REG_FP, -3);
}

TEST(a_stack_height_that_depends_on_the_path_is_not_counted_on)
{
	/* mov rcx, rsp; je over; sub rsp, 16; over: push rcx; xor ecx, ecx; pop rsp; hlt */
	static const char body[] = "\x48\x8b\xcc\x74\x04\x48\x83\xec\x10\x51\x33\xc9\x5c\xf4";

	assert_place(rule_at(CODE(body), ENTRY_FRAME, 9), HOTSPOT_RETURN_ADDRESS,
		     HOTSPOT_AT | REG_CX, 3);
	assert_place(rule_at(CODE(body), ENTRY_FRAME, 12), HOTSPOT_RETURN_ADDRESS,
		     HOTSPOT_AT | HOTSPOT_VIA_SLOT, 3);
	assert_place(rule_at(CODE(body), ENTRY_FRAME, 13), HOTSPOT_RETURN_ADDRESS,
		     HOTSPOT_AT | REG_SP, 3);
}

TEST(a_stack_height_that_two_branches_may_change_is_not_counted_on)
{
	/* mov rcx, rsp; je end; je next; sub rsp, 16; next: je end; sub rsp, 16; end: push rcx; hlt
	 */
	static const char body[] =
		"\x48\x8b\xcc\x74\x0c\x74\x04\x48\x83\xec\x10\x74\x04\x48\x83\xec"
		"\x10\x51\xf4";

	assert_place(rule_at(CODE(body), ENTRY_FRAME, 17), HOTSPOT_RETURN_ADDRESS,
		     HOTSPOT_AT | REG_CX, 3);
}

TEST(rbp_is_not_counted_on_in_a_loop_that_overwrites_it)
{
	/* push rbp; mov rbp, rsp; push rbp; again: nop; xor ebp, ebp; jne again; pop rbp; leave;
	 * ret */
	static const char stub[] = "\x55\x48\x8b\xec\x55\x90\x33\xed\x75\xfb\x5d\xc9\xc3";

	assert_place(rule_at(CODE(stub), ENTRY_LOST, 5), HOTSPOT_RETURN_ADDRESS,
		     HOTSPOT_AT | REG_SP, 2);
}

TEST(code_after_an_instruction_that_c1_has_yet_to_patch_is_followed)
{
	/* jmp stub over 7 bytes; push rax; hlt; the record; stub: call; jmp back */
	static const char body[] = "\xe9\x09\x00\x00\x00\x00\x00\x50\xf4\xb8\x00\x00\x00\x07"
				   "\xe8\x00\x10\x00\x00\xeb\xeb";

	assert_place(rule_at(CODE(body), ENTRY_FRAME, 8), HOTSPOT_RETURN_ADDRESS,
		     HOTSPOT_AT | REG_SP, 4);
}

TEST(a_stub_whose_returns_fit_no_start_has_no_rule)
{
	/* pop rax; pop rax; ret */
	assert_int_equal(rule_at(CODE("\x58\x58\xc3"), ENTRY_LOST, 0).how[HOTSPOT_RETURN_ADDRESS],
			 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			an_interpreter_entry_is_followed_while_it_moves_its_return_address),
		cmocka_unit_test(a_stack_height_that_depends_on_the_path_is_not_counted_on),
		cmocka_unit_test(a_stack_height_that_two_branches_may_change_is_not_counted_on),
		cmocka_unit_test(rbp_is_not_counted_on_in_a_loop_that_overwrites_it),
		cmocka_unit_test(code_after_an_instruction_that_c1_has_yet_to_patch_is_followed),
		cmocka_unit_test(a_stub_whose_returns_fit_no_start_has_no_rule),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
