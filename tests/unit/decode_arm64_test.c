/* The decoder of arm64 instructions, against Capstone and against encodings from the assembler. */
#include <capstone/capstone.h>

#include "arch/arm64/encoding.h"
#include "base/util.h"
#include "unit.h"

#define ADDRESS 0x401000
#define DECODE(...)                                                                                \
	instruction_decode((const u8 *)(const u32[]){ __VA_ARGS__ },                               \
			   sizeof((const u32[]){ __VA_ARGS__ }), ADDRESS)
#define BIT(number) (1U << (number))

/* The number of the general register that a text begins with; REG_COUNT if it is none, or zero. */
static u32 register_named(const char *text)
{
	if (starts_with(text, "sp") || starts_with(text, "wsp"))
		return REG_SP;
	if (starts_with(text, "fp") || starts_with(text, "lr"))
		return text[0] == 'f' ? REG_FP : REG_LR;
	if ((text[0] != 'x' && text[0] != 'w') || text[1] < '0' || text[1] > '9')
		return REG_COUNT;
	return strtoul(text + 1, NULL, 10);
}

static bool is_one_of(const char *mnemonic, const char *const *starts)
{
	while (*starts && !starts_with(mnemonic, *starts))
		starts++;
	return *starts;
}

/* What an instruction writes, by its text. Capstone's own lists of registers have many errors. */
static u32 written_in_text(const cs_insn *in)
{
	static const char *const readers[] = { "st", "cmp", "cmn", "ccm", "tst", "cb",
					       "tb", "br",  "blr", "ret", NULL };
	static const char *const with_status[] = { "stx", "stlx", NULL };
	static const char *const pairs[] = { "ldp", "ldnp", "ldxp", "ldaxp", NULL };
	const char *base = strrchr(in->op_str, '[');
	u64 written = 0;

	if (!is_one_of(in->mnemonic, readers) || is_one_of(in->mnemonic, with_status))
		written |= 1ULL << register_named(in->op_str);
	if (is_one_of(in->mnemonic, pairs))
		written |= 1ULL << register_named(strchr(in->op_str, ' ') + 1);
	if (base && (strstr(base, "]!") || strstr(base, "], ")))
		written |= 1ULL << register_named(base + 1);
	return (u32)written;
}

TEST(written_registers_agree_with_capstone)
{
	u64 seed = 1, compared = 0;
	cs_insn *theirs;
	csh capstone;

	assert_int_equal(cs_open(CS_ARCH_ARM64, CS_MODE_ARM, &capstone), CS_ERR_OK);
	theirs = cs_malloc(capstone);
	for (int i = 0; i < 200000; i++) {
		u32 word = random_below(&seed, 1 << 16) << 16 | random_below(&seed, 1 << 16);
		struct instruction ours = DECODE(word);
		u32 written = instruction_written_registers(&ours);
		const u8 *at = (const u8 *)&word;
		uint64_t address = ADDRESS;
		size_t size = sizeof(word);

		if (!cs_disasm_iter(capstone, &at, &size, &address, theirs))
			continue;
		/* To add nothing to a base is to write nothing. */
		if ((ours.operation == OP_LOAD || ours.operation == OP_STORE) && !ours.advance &&
		    (strstr(theirs->op_str, "#0]!") || strstr(theirs->op_str, "], #0")))
			continue;
		if (ours.operation == OP_INVALID || written != written_in_text(theirs))
			fail_msg("%08x, %s %s, writes %#x", word, theirs->mnemonic, theirs->op_str,
				 written);
		compared++;
	}
	cs_free(theirs, 1);
	cs_close(&capstone);
	assert_true(compared > 50000);
}

static void assert_data(struct instruction in, enum operation operation, u8 to, u8 from, s32 offset)
{
	assert_int_equal(in.operation, operation);
	assert_int_equal(in.to, to);
	assert_int_equal(in.from, from);
	assert_int_equal(in.offset, offset);
}

TEST(pairs_move_their_base_before_or_after)
{
	/* stp x29, x30, [sp, #-48]! */
	struct instruction push = DECODE(0xa9bd7bfd);
	/* ldp x19, x20, [sp], #32 */
	struct instruction pop = DECODE(0xa8c253f3);

	assert_data(push, OP_STORE, REG_SP, REG_FP, -48);
	assert_true(push.is_pair && push.second == REG_LR && push.advance == -48);
	assert_data(pop, OP_LOAD, REG_X(19), REG_SP, 0);
	assert_true(pop.is_pair && pop.second == REG_X(20) && pop.advance == 32);
	/* stp q8, q9, [sp, #-64]! */
	assert_data(DECODE(0xadbe27e8), OP_SUM, REG_SP, REG_SP, -64);
	/* ld1 {v8.1d-v11.1d}, [sp], #32 */
	assert_data(DECODE(0x0cdf2fe8), OP_SUM, REG_SP, REG_SP, 32);
}

TEST(moves_of_whole_registers_are_followed)
{
	/* sub sp, sp, #2, lsl #12 */
	assert_data(DECODE(0xd1400bff), OP_SUM, REG_SP, REG_SP, -8192);
	/* mov x29, sp */
	assert_data(DECODE(0x910003fd), OP_SUM, REG_FP, REG_SP, 0);
	/* mov x15, x30 */
	assert_data(DECODE(0xaa1e03ef), OP_SUM, REG_X(15), REG_LR, 0);
	/* ldur x1, [x29, #-8] */
	assert_data(DECODE(0xf85f83a1), OP_LOAD, REG_X(1), REG_FP, -8);
	/* str xzr, [sp, #1024] */
	assert_data(DECODE(0xf90203ff), OP_STORE, REG_SP, NO_REGISTER, 1024);
	/* and sp, x9, #-64 */
	assert_data(DECODE(0x927ae53f), OP_MASK, REG_SP, REG_X(9), -64);
	/* sub sp, sp, x12 */
	assert_data(DECODE(0xcb2c63ff), OP_SUM_SCALED, REG_SP, REG_SP, -1);
	/* mov x12, #0x1fff0 */
	assert_data(DECODE(0xb27c33ec), OP_CONSTANT, REG_X(12), NO_REGISTER, 0x1fff0);
}

TEST(later_extensions_say_what_they_write)
{
	/* ldaddal x0, x19, [x1] */
	assert_int_equal(DECODE(0xf8e00033).writes, BIT(19));
	/* casp x20, x21, x2, x3, [x1] */
	assert_int_equal(DECODE(0x48347c22).writes, BIT(20) | BIT(21));
	/* ldapur x29, [x1, #8] */
	assert_int_equal(DECODE(0xd940803d).writes, BIT(REG_FP));
	/* addvl sp, sp, #-2 */
	assert_int_equal(DECODE(0x043f57df).writes, BIT(REG_SP));
	/* cntb x19 */
	assert_int_equal(DECODE(0x0420e3f3).writes, BIT(19));
	/* ld1b {z19.b}, p0/z, [x1] */
	assert_int_equal(DECODE(0xa400a033).writes, 0);
}

TEST(a_signature_leaves_an_address_what_it_is)
{
	assert_int_equal(DECODE(A64_PACIASP).writes, 0);
	/* autia x30, sp */
	assert_int_equal(DECODE(0xdac113fe).writes, 0);
	/* retaa */
	assert_data(DECODE(0xd65f0bff), OP_RETURN, NO_REGISTER, REG_LR, 0);
	/* blraa x1, x2 */
	assert_data(DECODE(0xd73f0822), OP_CALL, NO_REGISTER, REG_X(1), 0);
	/* brabz x16 */
	assert_data(DECODE(0xd61f0e1f), OP_JUMP_INDIRECT, NO_REGISTER, REG_X(16), 0);
}

TEST(targets_count_from_the_instruction_itself)
{
	const u32 adrp = 0xb0000001; /* adrp x1, the next page */
	/* add x1, x1, #0x30 */
	const u32 add = 0x9100c021;

	/* bl .+16 */
	assert_int_equal(DECODE(0x94000004).target, ADDRESS + 16);
	/* tbz w0, #3, .-8 */
	assert_int_equal(DECODE(0x361fffc0).target, ADDRESS - 8);
	/* adr x0, .+6 */
	assert_int_equal(DECODE(0x50000020).target, ADDRESS + 6);
	assert_int_equal(DECODE(adrp, A64_NOP, add).target, ADDRESS + 0x1030);
	assert_int_equal(DECODE(adrp, A64_NOP).target, 0);
}

TEST(an_instruction_that_is_cut_short_is_invalid)
{
	for (size_t size = 0; size < A64_SIZE; size++)
		assert_int_equal(
			instruction_decode((const u8 *)&(u32){ A64_NOP }, size, 0).operation,
			OP_INVALID);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(written_registers_agree_with_capstone),
		cmocka_unit_test(pairs_move_their_base_before_or_after),
		cmocka_unit_test(moves_of_whole_registers_are_followed),
		cmocka_unit_test(later_extensions_say_what_they_write),
		cmocka_unit_test(a_signature_leaves_an_address_what_it_is),
		cmocka_unit_test(targets_count_from_the_instruction_itself),
		cmocka_unit_test(an_instruction_that_is_cut_short_is_invalid),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
