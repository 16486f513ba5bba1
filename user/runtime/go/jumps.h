/* Whether straight code may also be entered in its middle. */
#pragma once

#include "arch/instruction.h"

/* Whether the function at `address` has a jump to a place between `after` and `before`. */
static inline bool jumps_between(const u8 *code, size_t size, u64 address, u64 after, u64 before)
{
	struct instruction in;

	for (size_t at = 0; at < size; at += in.size) {
		in = instruction_decode(code + at, size - at, address + at);
		if ((in.operation == OP_JUMP || in.operation == OP_BRANCH) && in.target > after &&
		    in.target < before)
			return true;
	}
	return false;
}
