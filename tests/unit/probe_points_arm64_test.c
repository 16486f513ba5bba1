/* Where a probe may stand in arm64 code, and what a USDT operand means. The assembler encodes. */
#include "unit.h"

#include "arch/arm64/branch_condition.h"
#include "arch/probe_points.h"
#include "base/util.h"
#include "script/machine_operand.h"

/* The bytes of some instructions and their count, as two arguments. */
#define CODE(text) ASSEMBLED(text, "1b"), (size_t)(ASSEMBLED(text, "2b - 1b"))
#define ASSEMBLED(text, value)                                                                     \
	({                                                                                         \
		const u8 *result;                                                                  \
		__asm__(".arch armv8.8-a\n"                                                        \
			".pushsection .rodata.code, \"a\"\n"                                       \
			".balign 4\n"                                                              \
			"1: " text "\n"                                                            \
			"2:\n"                                                                     \
			".section .data.rel.ro.code, \"aw\"\n"                                     \
			".balign 8\n"                                                              \
			"3: .quad " value "\n"                                                     \
			".popsection\n"                                                            \
			"adrp %0, 3b\n"                                                            \
			"ldr %0, [%0, :lo12:3b]"                                                   \
			: "=r"(result));                                                           \
		result;                                                                            \
	})
#define FITNESS(text) arch_probe_fitness(CODE(text), false)

TEST(what_the_kernel_simulates_or_steps_fits)
{
	assert_true(arch_probe_is_emulated(CODE("ret")));
	assert_true(arch_probe_is_emulated(CODE("tbnz w3, 7, .")));
	assert_true(arch_probe_is_emulated(CODE("adr x0, .")));
	assert_false(arch_probe_is_emulated(CODE("nop")));
	assert_int_equal(FITNESS("blr x8"), PROBE_FITS);
	assert_int_equal(FITNESS("paciasp"), PROBE_FITS);
	assert_int_equal(FITNESS("bti jc"), PROBE_FITS);
	assert_int_equal(FITNESS("mrs x0, tpidr_el0"), PROBE_FITS);
	assert_int_equal(FITNESS("ldar x0, [x1]"), PROBE_FITS);
	assert_int_equal(FITNESS("casal x0, x1, [x2]"), PROBE_FITS);
}

TEST(what_the_kernel_declines_or_mishandles_is_known)
{
	assert_int_equal(FITNESS("autiasp"), PROBE_IS_DECLINED);
	assert_int_equal(FITNESS("retaa"), PROBE_IS_DECLINED);
	assert_int_equal(FITNESS("yield"), PROBE_IS_DECLINED);
	assert_int_equal(FITNESS("svc 0"), PROBE_IS_DECLINED);
	assert_int_equal(FITNESS("msr fpcr, x0"), PROBE_IS_DECLINED);
	assert_int_equal(FITNESS("stlxr w0, x1, [x2]"), PROBE_IS_DECLINED);
	assert_int_equal(FITNESS("ldr q0, ."), PROBE_DOES_HARM);
	assert_int_equal(FITNESS("bc.eq ."), PROBE_DOES_HARM);
	assert_int_equal(FITNESS("setp [x0]!, x1!, x2; setm [x0]!, x1!, x2; sete [x0]!, x1!, x2"),
			 PROBE_DOES_HARM);
}

TEST(an_atomic_sequence_lasts_from_its_load_to_its_store)
{
	assert_true(arch_ends_in_atomic_sequence(CODE("ldaxr w0, [x1]; cmp w0, w2; b.ne .")));
	assert_false(arch_ends_in_atomic_sequence(CODE("ldaxr w0, [x1]; stlxr w3, w2, [x1]")));
	assert_false(arch_ends_in_atomic_sequence(CODE("ldaxr w0, [x1]; ret")));
	assert_false(arch_ends_in_atomic_sequence(CODE("caspa x0, x1, x2, x3, [x4]")));
}

TEST(a_branch_tells_what_it_tests)
{
	assert_int_equal(arch_branch_condition(CODE("b.le .")),
			 BRANCH_CONDITION(BRANCH_IF_FLAGS, 0, 1, 6));
	assert_int_equal(arch_branch_condition(CODE("cbnz w19, .")),
			 BRANCH_CONDITION(BRANCH_IF_WORD_ZERO, 0, 1, 19));
	assert_int_equal(arch_branch_condition(CODE("tbz x2, 63, .")),
			 BRANCH_CONDITION(BRANCH_IF_BIT_CLEAR, 63, 0, 2));
}

/* adrp x1, the next page. The assembler would leave that to the linker. */
#define ADRP_X1 ".inst 0xb0000001;"

TEST(a_jump_goes_through_a_slot_only_if_its_register_still_holds_that)
{
	u64 jump;

	assert_int_equal(arch_slot_sequence(CODE(ADRP_X1 "ldr x1, [x1, 24]; mov x16, x1; br x16"),
					    0x5004, &jump),
			 0x6018);
	assert_int_equal(jump, 0x5010);
	assert_int_equal(arch_slot_sequence(CODE(ADRP_X1 "ldr x1, [x1, 24]; ldr x1, [x1]; br x1"),
					    0x5004, &jump),
			 0x6018);
	assert_int_equal(jump, 0);
}

static bool parse(const char *operand, struct location *out)
{
	*out = (struct location){ 0 };
	return machine_parse_operand(operand, NULL, 0, out);
}

TEST(operands_are_read_as_gcc_and_clang_write_them)
{
	struct location at;

	assert_true(parse("w21", &at) && at.kind == LOCATION_CONTEXT && at.offset == 21 * 8);
	assert_true(parse("-12", &at) && at.kind == LOCATION_CONSTANT && at.displacement == -12);
	assert_true(parse("xzr", &at) && at.kind == LOCATION_CONSTANT && !at.displacement);
	assert_true(parse("[sp, 16]", &at) && at.offset == 31 * 8 && at.displacement == 16);
	assert_true(parse("[x29, #-8]", &at) && at.offset == 29 * 8 && at.displacement == -8);
	assert_true(parse("[x0, x1]", &at) && at.index_offset == 8 && at.scale == 1);
	assert_true(parse("[x0, x2, lsl 3]", &at) && at.scale == 8 && !at.index_is_32_bits);
	assert_true(parse("[x0, w2, sxtw #2]", &at) && at.scale == 4 && at.index_is_32_bits &&
		    at.index_is_signed);
}

TEST(other_operands_are_refused)
{
	static const char *const operands[] = {
		"",
		"d0",
		"x31",
		"%rax",
		"[x0",
		"[x0, 8]!",
		"[x0], 8",
		"[x0, x1, lsl 64]",
		"[x0, #:lo12:.LANCHOR1]",
	};
	struct location at;

	for (size_t i = 0; i < ARRAY_SIZE(operands); i++)
		assert_false(parse(operands[i], &at));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_the_kernel_simulates_or_steps_fits),
		cmocka_unit_test(what_the_kernel_declines_or_mishandles_is_known),
		cmocka_unit_test(an_atomic_sequence_lasts_from_its_load_to_its_store),
		cmocka_unit_test(a_branch_tells_what_it_tests),
		cmocka_unit_test(a_jump_goes_through_a_slot_only_if_its_register_still_holds_that),
		cmocka_unit_test(operands_are_read_as_gcc_and_clang_write_them),
		cmocka_unit_test(other_operands_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
