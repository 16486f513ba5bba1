/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the steps for native code need to know about arm64's calls and about its libgcc. */
#pragma once

#include "types.h"

#define LIBGCC_COLUMN_COUNT 98

#define UPROBE_BREAKPOINT 0xd42000a0 /* brk #5 */

/* bl, blr, or one of the forms of blr that check a signature. */
INLINE bool is_call_instruction(u32 word)
{
	return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000;
}

/*
 * code_lacks_call_before(), given the eight bytes before `pc`. No instruction has one byte, so a
 * running pc is never taken for a return address.
 */
INLINE bool arch_ends_without_call(u64 code, u64 pc, u64 only_after_return UNUSED)
{
	return pc % sizeof(u32) == 0 && !is_call_instruction(code >> 32) &&
	       code >> 32 != UPROBE_BREAKPOINT;
}
