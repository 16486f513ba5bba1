/* The decoder of x86-64 instructions, against Capstone and against encodings from the manuals. */
#include <capstone/capstone.h>
#include <string.h>

#include "arch/probe_points.h"
#include "arch/x86_64/encoding.h"
#include "unit.h"

#define ADDRESS 0x1000
#define DECODE(text) instruction_decode((const u8 *)(text), sizeof(text) - 1, ADDRESS)

TEST(instruction_sizes_agree_with_capstone)
{
	u64 seed = 1, compared = 0;
	cs_insn *theirs;
	csh capstone;

	assert_int_equal(cs_open(CS_ARCH_X86, CS_MODE_64, &capstone), CS_ERR_OK);
	theirs = cs_malloc(capstone);
	for (int i = 0; i < 200000; i++) {
		static const char *const leads[] = {
			"",	    "\x48",	    "\x0f",	    "\x4d\x0f",
			"\xc5\xf9", "\x66\x0f\x38", "\x66\x0f\x3a", "\xc4\xe3\x79"
		};
		const char *lead = leads[random_below(&seed, ARRAY_SIZE(leads))];
		struct instruction ours;
		size_t size = 15;
		uint64_t address = 0;
		u8 code[15];
		const u8 *at = code;

		for (size_t j = 0; j < size; j++)
			code[j] = j < strlen(lead) ? (u8)lead[j] : random_below(&seed, 256);
		/* Capstone differs from the manuals on some forms with a size prefix. */
		if (memchr(code + strlen(lead), 0x66, 3) || memchr(code, 0x67, 4))
			continue;
		ours = instruction_decode(code, size, 0);
		if (ours.operation == OP_INVALID ||
		    !cs_disasm_iter(capstone, &at, &size, &address, theirs))
			continue;
		/* Capstone leaves out the ModRM byte of ud1. */
		if (ours.size != theirs->size && theirs->id != X86_INS_UD2B)
			fail_msg("%s %s has %d bytes, not %d", theirs->mnemonic, theirs->op_str,
				 theirs->size, ours.size);
		compared++;
	}
	cs_free(theirs, 1);
	cs_close(&capstone);
	assert_true(compared > 50000);
}

TEST(avx_512_instructions_have_their_size_and_registers)
{
	/* vpternlogd zmm1, zmm2, [rsp + 0x40], 0x96 */
	assert_int_equal(DECODE("\x62\xf3\x6d\x48\x25\x4c\x24\x01\x96").size, 9);
	/* kmovq rbp, k1 */
	assert_int_equal(DECODE("\xc4\xe1\xfb\x93\xe9").writes, 1U << REG_FP);
}

static void assert_data(struct instruction in, enum operation operation, u8 to, u8 from, s32 offset)
{
	assert_int_equal(in.operation, operation);
	assert_int_equal(in.to, to);
	assert_int_equal(in.from, from);
	assert_int_equal(in.offset, offset);
}

TEST(moves_of_whole_registers_are_followed)
{
	assert_data(DECODE("\x48\x83\xec\x18"), OP_SUM, REG_SP, REG_SP, -24); /* sub rsp, 24 */
	assert_data(DECODE("\x48\x8d\x65\xf0"), OP_SUM, REG_SP, REG_FP, -16); /* lea */
	assert_data(DECODE("\x4c\x8b\x64\x24\x08"), OP_LOAD, REG_12, REG_SP, 8);
	assert_data(DECODE("\x49\x89\x5d\x00"), OP_STORE, REG_13, REG_BX, 0);
	assert_data(DECODE("\x48\x83\xe4\xe0"), OP_MASK, REG_SP, REG_SP, -32);
	assert_data(DECODE("\x41\x57"), OP_PUSH, NO_REGISTER, REG_15, 0);
}

TEST(a_write_to_part_of_a_register_overwrites_it)
{
	assert_int_equal(DECODE("\x89\xc5").writes, 1U << REG_FP);     /* mov ebp, eax */
	assert_int_equal(DECODE("\x40\x88\xc5").writes, 1U << REG_FP); /* mov bpl, al */
	assert_int_equal(DECODE("\x88\xc5").writes, 1U << REG_CX);     /* mov ch, al */
	assert_int_equal(DECODE("\x83\xfd\x01").writes, 0);	       /* cmp ebp, 1 */
}

TEST(targets_count_from_the_next_instruction)
{
	assert_int_equal(DECODE("\xe8\x10\x00\x00\x00").target, ADDRESS + 5 + 16);
	assert_int_equal(DECODE("\x75\xfe").target, ADDRESS);
	assert_int_equal(DECODE("\x48\x8d\x05\x10\x00\x00\x00").target, ADDRESS + 7 + 16);
	assert_int_equal(DECODE("\xff\xd0").target, 0); /* call rax */
}

TEST(an_operand_relative_to_rip_counts_from_after_the_immediate)
{
	static const u8 compare[] = { 0x48, 0x83, 0x3d, 0x10, 0, 0, 0, 0 }; /* cmp [rip + 16], 0 */
	static const u8 load[] = { 0x48, 0x8b, 0x45, 0x10 }; /* mov rax, [rbp + 16] */

	assert_int_equal(encoding_pc_relative_operand(compare, sizeof(compare), ADDRESS),
			 ADDRESS + 8 + 16);
	assert_int_equal(encoding_pc_relative_operand(load, sizeof(load), ADDRESS), 0);
}

TEST(an_instruction_that_is_cut_short_is_invalid)
{
	static const u8 code[] = { 0x48, 0xc7, 0x84, 0x24, 1, 2, 3, 4, 5, 6, 7, 8 };

	assert_int_equal(instruction_decode(code, sizeof(code), 0).size, sizeof(code));
	for (size_t size = 0; size < sizeof(code); size++)
		assert_int_equal(instruction_decode(code, size, 0).operation, OP_INVALID);
}

TEST(a_probe_may_stand_only_where_the_kernel_runs_the_instruction_rightly)
{
	static const struct {
		const char *code;
		enum probe_fitness fitness;
	} cases[] = {
		{ "\xf3\xc3", PROBE_FITS },		 /* rep ret */
		{ "\xf0\xff\x0f", PROBE_IS_DECLINED },	 /* lock decl (%rdi) */
		{ "\x3e\xff\xe0", PROBE_IS_DECLINED },	 /* notrack jmp *%rax */
		{ "\xc5\xfa\x7f\x07", PROBE_DOES_HARM }, /* vmovdqu %xmm0, (%rdi) */
		{ "\x0f\x05", PROBE_DOES_HARM },	 /* syscall */
		{ "\x06", PROBE_DOES_HARM },		 /* no instruction */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(
			arch_probe_fitness((const u8 *)cases[i].code, strlen(cases[i].code), false),
			cases[i].fitness);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(instruction_sizes_agree_with_capstone),
		cmocka_unit_test(avx_512_instructions_have_their_size_and_registers),
		cmocka_unit_test(moves_of_whole_registers_are_followed),
		cmocka_unit_test(a_write_to_part_of_a_register_overwrites_it),
		cmocka_unit_test(targets_count_from_the_next_instruction),
		cmocka_unit_test(an_operand_relative_to_rip_counts_from_after_the_immediate),
		cmocka_unit_test(an_instruction_that_is_cut_short_is_invalid),
		cmocka_unit_test(
			a_probe_may_stand_only_where_the_kernel_runs_the_instruction_rightly),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
