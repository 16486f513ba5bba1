/* The rules of HotSpot's generated code on arm64. */
#include "hotspot_rows.h"

#define CODE(words) (const u8 *)(words), sizeof(words)
#define BEFORE(instruction) ((instruction) * sizeof(u32))

TEST(an_interpreter_entry_is_followed_from_the_link_register_to_its_frame)
{
	static const u32 entry[] = {
		0x927ced1f, /* and sp, x8, #-16 */
		0xd10183ff, /* sub sp, sp, #96 */
		0xa90333ff, /* stp xzr, x12, [sp, #48] */
		0xd503231f, /* paciaz */
		0xa9057bfd, /* stp x29, x30, [sp, #80] */
		0x910143fd, /* add x29, sp, #80 */
		0xa9044fff, /* stp xzr, x19, [sp, #64] */
		0xd61f0120, /* br x9 */
	};
	struct hotspot_rule early = rule_at(CODE(entry), ENTRY_METHOD, BEFORE(2));
	struct hotspot_rule built = rule_at(CODE(entry), ENTRY_METHOD, BEFORE(7));

	assert_place(early, HOTSPOT_RETURN_ADDRESS, HOTSPOT_IS | REG_LR, 0);
	assert_place(early, HOTSPOT_CALLER_SP, HOTSPOT_IS | REG_X(19), 0);
	assert_place(early, HOTSPOT_METHOD, HOTSPOT_IS | REG_X(12), 0);
	assert_true(hotspot_rule_is_built(&built));
}

TEST(an_interpreter_frame_is_found_through_the_record_of_a_barrier)
{
	static const u32 barrier[] = {
		0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
		0x910003fd, /* mov x29, sp */
		0xd10803ff, /* sub sp, sp, #512 */
		0xd63f0100, /* blr x8 */
		0x910003bf, /* mov sp, x29 */
		0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
		0xd61f0120, /* br x9 */
	};
	struct hotspot_row inside = row_at(CODE(barrier), ENTRY_INTERPRETER, BEFORE(4) - 1);
	struct hotspot_row after = row_at(CODE(barrier), ENTRY_INTERPRETER, BEFORE(6));

	assert_true(hotspot_rule_is_built(&inside.rule) && inside.start & HOTSPOT_ROW_NESTED);
	assert_true(hotspot_rule_is_built(&after.rule) && !(after.start & HOTSPOT_ROW_NESTED));
}

TEST(a_call_that_never_returns_does_not_spoil_the_frameless_code_after_it)
{
	static const u32 body[] = {
		0xb40000a0, /* cbz x0, 1f */
		0xa9417bfd, /* ldp x29, x30, [sp, #16] */
		0x910083ff, /* add sp, sp, #32 */
		0x54000068, /* b.hi 2f */
		0xd65f03c0, /* ret */
		0xd63f0100, /* 1: blr x8 */
		0xd61f0120, /* 2: br x9 */
	};
	struct hotspot_row poll = row_at(CODE(body), ENTRY_FRAME, BEFORE(6));

	assert_place(poll.rule, HOTSPOT_RETURN_ADDRESS, HOTSPOT_IS | REG_LR, 0);
	assert_place(poll.rule, HOTSPOT_CALLER_SP, HOTSPOT_IS | REG_SP, 0);
	assert_true(poll.start & HOTSPOT_ROW_PARTIAL);
}

TEST(sp_is_followed_through_a_push_of_vectors)
{
	static const u32 body[] = {
		0x0c882fe0, /* st1 {v0.1d-v3.1d}, [sp], x8 */
		0x4c882fe4, /* st1 {v4.2d-v7.2d}, [sp], x8 */
		0xd61f0120, /* br x9 */
	};

	assert_place(rule_at(CODE(body), ENTRY_FRAME, BEFORE(2)), HOTSPOT_RETURN_ADDRESS,
		     HOTSPOT_AT | REG_SP, 3 + 4 + 8);
}

TEST(the_address_of_a_message_is_not_taken_for_instructions)
{
	static const u32 body[] = {
		0xd4bbd5c1,		/* dcps1 #0xdeae */
		0xaa0003fd, 0x0000ffff, /* an address, which begins like mov x29, x0 */
		0xd4bbd5c1,		/* dcps1 #0xdeae, with none */
		0xaa0003fd,		/* mov x29, x0 */
		0xd61f0120,		/* br x9 */
	};
	struct instruction stop;

	machine_decode((const u8 *)body, 0, sizeof(body), &stop);
	assert_int_equal(stop.operation, OP_TRAP);
	assert_int_equal(stop.size, BEFORE(3));
	machine_decode((const u8 *)body, BEFORE(3), sizeof(body), &stop);
	assert_int_equal(stop.size, BEFORE(1));
}

TEST(a_stub_whose_returns_fit_no_start_has_no_rule)
{
	static const u32 stub[] = {
		0xd63f0100, /* blr x8 */
		0xd65f03c0, /* ret */
	};

	assert_int_equal(rule_at(CODE(stub), ENTRY_LOST, 0).how[HOTSPOT_RETURN_ADDRESS], 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			an_interpreter_entry_is_followed_from_the_link_register_to_its_frame),
		cmocka_unit_test(an_interpreter_frame_is_found_through_the_record_of_a_barrier),
		cmocka_unit_test(
			a_call_that_never_returns_does_not_spoil_the_frameless_code_after_it),
		cmocka_unit_test(sp_is_followed_through_a_push_of_vectors),
		cmocka_unit_test(the_address_of_a_message_is_not_taken_for_instructions),
		cmocka_unit_test(a_stub_whose_returns_fit_no_start_has_no_rule),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
