/* The fields that arm64's instructions share, and the few instructions that are known by name. */
#pragma once

#include <string.h>

#include "arch/instruction.h"

#define A64_SIZE 4

#define A64_NOP 0xd503201f
#define A64_PACIASP 0xd503233f
#define A64_PACIBSP 0xd503237f
#define A64_BTI_C 0xd503245f
#define A64_BTI_JC 0xd50324df
#define A64_AUTIA1716 0xd503219f
#define A64_AUTIB1716 0xd50321df

/* The instruction at `index`, or 0, which is none, if the code ends before it. */
static inline u32 a64_word(const u8 *code, size_t size, size_t index)
{
	u32 word = 0;

	if (index < size / A64_SIZE)
		memcpy(&word, code + index * A64_SIZE, sizeof(word));
	return word;
}

static inline u32 a64_bits(u32 word, int lowest, int count)
{
	return word >> lowest & ((1U << count) - 1);
}

static inline s64 a64_signed_bits(u32 word, int lowest, int count)
{
	return (s32)(word << (32 - lowest - count)) >> (32 - count);
}

/* The register fields. The number 31 means sp in some instructions, and zero in others. */
#define A64_RD(word) a64_bits(word, 0, 5)
#define A64_RN(word) a64_bits(word, 5, 5)
#define A64_RT2(word) a64_bits(word, 10, 5)
#define A64_RM(word) a64_bits(word, 16, 5)

static inline bool a64_is_adr(u32 word)
{
	return (word & 0x9f000000) == 0x10000000;
}

static inline bool a64_is_adrp(u32 word)
{
	return (word & 0x9f000000) == 0x90000000;
}

/* What an adr or adrp at `address` puts in its register. */
static inline u64 a64_relative_address(u32 word, u64 address)
{
	s64 distance = a64_signed_bits(word, 5, 19) * 4 + a64_bits(word, 29, 2);

	return a64_is_adrp(word) ? (address & ~0xfffULL) + distance * 0x1000 : address + distance;
}

/* add xd, xn, #constant, with no shift. */
static inline bool a64_is_add_constant(u32 word)
{
	return (word & 0xffc00000) == 0x91000000;
}

/* Whether it marks the start of a function: it signs the return address, or is a call's target. */
static inline bool a64_marks_entry(u32 word)
{
	return word == A64_PACIASP || word == A64_PACIBSP || word == A64_BTI_C ||
	       word == A64_BTI_JC;
}

/* The bit of `writes` for a field in which 31 means the zero register. */
static inline u32 a64_written(u32 field)
{
	return 1U << field & ~(1U << REG_SP);
}

/* The register of such a field. */
static inline u8 a64_register_or_none(u32 field)
{
	return field == REG_SP ? NO_REGISTER : field;
}

static inline void instruction_set(struct instruction *out, enum operation operation, u8 to,
				   u8 from, s64 offset)
{
	out->operation = operation;
	out->to = to;
	out->from = from;
	out->offset = (s32)offset;
}

/* Fills in an instruction of the group of loads and stores. */
void a64_classify_memory(u32 word, struct instruction *out);
