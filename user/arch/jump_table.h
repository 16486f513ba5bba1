/*
 * Tells the indirect jump of a switch from one through a function pointer, and finds its table. It
 * follows what the registers hold along one path to the jump.
 */
#pragma once

#include "arch/instruction.h"

enum origin_kind {
	ORIGIN_UNKNOWN,
	ORIGIN_CONSTANT, /* `address` itself */
	ORIGIN_SUM,   /* `address` plus something, such as an entry of a table of distances there */
	ORIGIN_ENTRY, /* an entry of the table of pointers at `address` */
};

/* Where a value comes from. */
struct origin {
	u64 address;
	enum origin_kind kind;
};

/* When it is all zero, nothing is known. */
struct origins {
	struct origin registers[REG_COUNT];
};

static inline struct origin origin_of_sum(struct origin left, struct origin right)
{
	if (left.kind == ORIGIN_CONSTANT)
		return (struct origin){ left.address, ORIGIN_SUM };
	if (right.kind == ORIGIN_CONSTANT)
		return (struct origin){ right.address, ORIGIN_SUM };
	return left.kind == ORIGIN_SUM	  ? left
	       : right.kind == ORIGIN_SUM ? right
					  : (struct origin){ 0 };
}

/* `code` holds the bytes of `instruction`. */
void origins_step(struct origins *origins, const struct instruction *instruction, const u8 *code);
/* The origin of the target of an OP_JUMP_INDIRECT. */
struct origin origins_of_jump(const struct origins *origins, const struct instruction *jump,
			      const u8 *code);
