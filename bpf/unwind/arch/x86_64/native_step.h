/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the steps for native code need to know about x86-64's calls and about its libgcc. */
#pragma once

#include "unwind/step.h"

#define INSTRUCTION_ALIGNMENT 1
#define LIBGCC_COLUMN_COUNT 18

#define CALL_RELATIVE 0xe8
#define CALL_INDIRECT 0xff
#define BREAKPOINT 0xcc
#define RET 0xc3

/* Whether the last `size` bytes of `code` are a call whose ModRM byte has this mode. */
INLINE bool ends_in_indirect_call(u64 code, int size, u64 mode)
{
	return (code >> (64 - 8 * size) & 0xf8ff) == (CALL_INDIRECT | (mode << 6 | 2 << 3) << 8);
}

/* code_lacks_call_before(), given the eight bytes before `pc`. */
INLINE bool arch_ends_without_call(u64 code, u64 pc UNUSED, u64 only_after_return)
{
	if (only_after_return && code >> 56 != RET)
		return false;
	return (u8)(code >> 24) != CALL_RELATIVE && (u8)(code >> 24) != BREAKPOINT &&
	       !ends_in_indirect_call(code, 2, 3) && !ends_in_indirect_call(code, 2, 0) &&
	       !ends_in_indirect_call(code, 3, 0) && !ends_in_indirect_call(code, 3, 1) &&
	       !ends_in_indirect_call(code, 4, 1) && !ends_in_indirect_call(code, 6, 0) &&
	       !ends_in_indirect_call(code, 6, 2) && !ends_in_indirect_call(code, 7, 0) &&
	       !ends_in_indirect_call(code, 7, 2);
}

/* walk_jump() by a rule of the kind CFI_SWAP or CFI_LEAP, whose other register holds `context`. */
INLINE void arch_jump_to_context(struct walk *w, const struct cfi_rule *rule UNUSED,
				 u64 context UNUSED, u64 pc, u64 sp)
{
	walk_jump(w, pc, sp);
}

/* Whether code may keep its return address in this register while it calls. */
INLINE bool arch_outlasts_call(u32 reg UNUSED)
{
	return false;
}
