/* Reduces x86-64 instructions to what they do to the stack and to the flow of control. */
#pragma once

#include "arch.h"
#include "base/vec.h"

#define NO_REGISTER 0xff

enum operation {
	OP_OTHER, /* `value` is a constant that it loads, or 0 */
	OP_PADDING,
	OP_PUSH,  /* `from`, which may be NO_REGISTER */
	OP_POP,	  /* `to`, likewise */
	OP_SUM,	  /* to = from + value: mov, lea, add and sub */
	OP_LOAD,  /* to = *(from + value) */
	OP_STORE, /* *(to + value) = from */
	OP_ALIGN_STACK,
	OP_CLEAR_FP,
	OP_LEAVE,
	OP_SIGRETURN, /* loads the number of that system call */
	OP_SYSCALL,
	OP_CALL,   /* `value`, or 0 if it is indirect */
	OP_BRANCH, /* to `value`, or not at all */
	/* Control never reaches the instruction after these. */
	OP_JUMP,
	OP_JUMP_INDIRECT,
	OP_JUMP_IMPORT, /* through a fixed slot, as in a PLT */
	OP_RETURN,
	OP_TRAP,
	OP_INVALID,
};

struct instruction {
	u64 address;
	s64 value;
	u16 writes; /* the general registers that it changes, beyond what `operation` says */
	u8 size;
	u8 operation;
	u8 to, from;
};

struct decoder;

/* NULL if Capstone lacks x86. */
struct decoder *decoder_create(void);
void decoder_destroy(struct decoder *decoder);

/* The instruction at the start of `code`. Bytes that are none give an OP_INVALID of size 1. */
struct instruction decoder_read(struct decoder *decoder, const u8 *code, size_t size, u64 address);

static inline bool instruction_falls_through(const struct instruction *instruction)
{
	return instruction->operation < OP_JUMP;
}
