/* The arm64 instructions that the Ruby runtime looks for. */
#include "arch/arm64/encoding.h"
#include "runtime/ruby/machine.h"

#define STP_FRAME_RECORD 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */
#define MOV_FP_SP 0x910003fd	    /* mov x29, sp */
#define PUSH_X19 0xf81f0ff3	    /* str x19, [sp, #-16]! */

/* ldr, ldrh or ldrb with a constant offset. */
static bool is_load(u32 word)
{
	return (word & 0x3fc00000) == 0x39400000;
}

static u32 load_size(u32 word)
{
	return 1U << a64_bits(word, 30, 2);
}

static u32 load_offset(u32 word)
{
	return a64_bits(word, 10, 12) * load_size(word);
}

/* ubfx or lsr. */
static bool extracts_bits(u32 word)
{
	return (word & 0x7f800000) == 0x53000000;
}

/*
 * An address is built in steps: adrp gives its page, and an addition or a load the rest. `held` has
 * the address in each register, or 0. Gives the address that this instruction completes, or 0.
 */
static u64 follow_address(u64 held[REG_COUNT], u32 word, const struct instruction *in)
{
	u64 base = held[A64_RN(word)];
	u32 written = instruction_written_registers(in);

	for (int reg = 0; reg < REG_COUNT; reg++) {
		if (written >> reg & 1)
			held[reg] = 0;
	}
	if (a64_is_adrp(word) || a64_is_adr(word)) {
		held[A64_RD(word)] = a64_relative_address(word, in->address);
		return a64_is_adr(word) ? held[A64_RD(word)] : 0;
	}
	if (base && a64_is_add_constant(word))
		return held[A64_RD(word)] = base + a64_bits(word, 10, 12);
	return base && is_load(word) ? base + load_offset(word) : 0;
}

void ruby_find_operands(const u8 *code, size_t size, u64 address, ruby_addresses *calls,
			ruby_addresses *variables)
{
	u64 held[REG_COUNT] = { 0 };

	for (size_t at = 0; at < size; at += A64_SIZE) {
		struct instruction in = instruction_decode(code + at, size - at, address + at);
		u64 variable = follow_address(held, a64_word(code, size, at / A64_SIZE), &in);

		if (variable && variable % 8 == 0)
			vec_push(variables, variable);
		if ((in.operation == OP_CALL || in.operation == OP_JUMP) && in.target)
			vec_push(calls, in.target);
	}
}

struct ruby_getter ruby_read_getter(const u8 *code, size_t size, u64 address)
{
	struct ruby_getter getter = { 0 };
	u64 held[REG_COUNT] = { 0 };
	u32 earlier_word = 0;

	for (size_t at = 0; at < size; at += A64_SIZE) {
		struct instruction in = instruction_decode(code + at, size - at, address + at);
		u32 word = a64_word(code, size, at / A64_SIZE);
		u64 variable = follow_address(held, word, &in);

		if (in.operation == OP_RETURN)
			return getter;
		if (!instruction_falls_through(&in))
			break;
		if (is_load(word) && variable) {
			getter.variable = getter.variable ?: variable;
		} else if (is_load(word) && A64_RN(word) != REG_SP && A64_RN(word) != REG_FP) {
			earlier_word = getter.word;
			*(load_size(word) == sizeof(u64) ? &getter.word : &getter.byte) =
				load_offset(word);
		} else if (extracts_bits(word) && !getter.byte) {
			/* GCC loads the whole word that holds a bit field. */
			getter.byte = getter.word + a64_bits(word, 16, 6) / 8;
			getter.word = earlier_word;
		}
	}
	return (struct ruby_getter){ 0 };
}

/*
 * It begins with an entry, which makes a frame record and then saves x19, x20 and x21. A build with
 * assertions leaves one word empty before that.
 */
bool ruby_is_yjit_start(const u8 code[RUBY_YJIT_START_BYTES])
{
	static const u32 entry[] = { STP_FRAME_RECORD, MOV_FP_SP, PUSH_X19 };

	return memmem(code, RUBY_YJIT_START_BYTES, entry, sizeof(entry));
}
