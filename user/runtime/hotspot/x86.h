/*
 * Decodes x86-64 as far as following a stack needs: an instruction's length, what it does to the
 * stack and the flow of control, and which general registers it overwrites. Capstone 4 stops at
 * many of the AVX-512 instructions that HotSpot emits, and is too slow to run on every hot method.
 */
#pragma once

#include "arch.h"

#define X86_NONE (-1)

enum x86_operation {
	X86_OTHER,
	X86_MOVE,     /* reg = base + value, with all 64 bits: mov, lea, add and sub */
	X86_LOAD,     /* reg = [base + value] */
	X86_STORE,    /* [base + value] = reg, which may be X86_NONE */
	X86_EXCHANGE, /* reg and base */
	X86_ALIGN,    /* reg &= value */
	X86_PUSH,     /* reg, which may be X86_NONE */
	X86_POP,
	X86_LEAVE,
	X86_CALL,   /* `value` counts from the next instruction, as in the next two; or is 1 */
	X86_BRANCH, /* conditional */
	X86_JUMP,
	X86_JUMP_INDIRECT,
	X86_RETURN,
	X86_HALT,
};

struct x86_instruction {
	u8 size;
	u8 operation;
	s8 reg, base;  /* enum arch_register */
	u16 clobbered; /* a bit for each register that gets a value that is not told above */
	s32 value;
};

/* False for bytes that are no instruction, or one that HotSpot has no use for. */
bool x86_decode(const u8 *code, size_t size, struct x86_instruction *out);
