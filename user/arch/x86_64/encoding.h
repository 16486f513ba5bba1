/* Splits an x86-64 instruction into the fields of its encoding. */
#pragma once

#include "arch/instruction.h"

/* The bytes that lead to an opcode: none, 0f, 0f 38 and 0f 3a. Vector prefixes name further maps.
 */
enum opcode_map {
	MAP_PLAIN,
	MAP_0F,
	MAP_0F38,
	MAP_0F3A
};

struct encoding {
	u8 size;
	u8 map, opcode;
	u8 group;  /* ModRM's reg field, for opcodes of which it is a part */
	u8 rex;	   /* also from a vector prefix; 0 for none */
	u8 repeat; /* the prefix f2 or f3, or 0 */
	char form; /* the opcode's letter in the tables of encoding.c */
	bool is_wide, has_short_operand, has_short_address, has_segment, is_vector;
	bool is_pc_relative; /* the memory operand is `displacement` from the next instruction */
	bool is_absolute;    /* it is at `displacement`, but for any index */
	/* Each of these is an enum arch_register or NO_REGISTER. */
	u8 reg;			/* the one in ModRM's reg field, or in the opcode */
	u8 rm;			/* the one in its r/m field, where that names no memory */
	u8 base;		/* where the memory operand is [base + displacement] and no more */
	u8 extra;		/* the one in a vector prefix */
	u8 index, indexed_base; /* where the memory operand has an index */
	s32 displacement;
	s64 immediate;
};

/* False for bytes that are no instruction. */
bool encoding_read(const u8 *code, size_t size, struct encoding *out);
/* A bit for each general register that the instruction overwrites. */
u32 encoding_written_registers(const struct encoding *encoding);
/* Whether it is one of the instructions that OP_SYSTEM stands for. */
bool encoding_is_system(const struct encoding *encoding);

/* The address that the instruction at `address` names relative to rip, or 0 if it names none. */
u64 encoding_pc_relative_operand(const u8 *code, size_t size, u64 address);
