/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What V8's code and frames have only on arm64. */
#pragma once

#include "arch.h"

#define V8_INSTRUCTION_SIZE 4
#define V8_PADDING 0xcccccccc /* between builtins */

/* The interpreter calls a bytecode's handler with `ldr x2, [x21, x1]; blr x2`, read as a number. */
#define V8_DISPATCH 0xd63f0040f8616aa2ULL
#define V8_DISPATCH_SIZE 8
/* From V8 13, it resumes a deoptimised frame with `mov x17, x2; blr x17`. */
#define V8_RESUMING_DISPATCH 0xd63f0220aa0203f1ULL

INLINE bool v8_is_dispatch(u64 code)
{
	return code == V8_DISPATCH || code == V8_RESUMING_DISPATCH;
}

#define V8_IS_BL(word) ((u32)(word) >> 26 == 0x25)
#define V8_IS_BLR(word) (((word)&0xfffffc1f) == 0xd63f0000)

/* Whether these eight bytes end in a call. */
INLINE bool v8_follows_call(u64 before)
{
	return V8_IS_BL(before >> 32) || V8_IS_BLR(before >> 32);
}

#define V8_IS_B_COND(word) (((word)&0xff000010) == 0x54000000)
#define V8_IS_CBZ(word) (((word)&0x7e000000) == 0x34000000) /* or cbnz */
#define V8_IS_TBZ(word) (((word)&0x7e000000) == 0x36000000) /* or tbnz */

/* How far a conditional branch leads, in bytes. It is 0 for any other instruction. */
INLINE s64 v8_branch_distance(u32 word)
{
	if (V8_IS_B_COND(word) || V8_IS_CBZ(word))
		return (s64)((s32)(word << 8) >> 13) * V8_INSTRUCTION_SIZE;
	return V8_IS_TBZ(word) ? (s64)((s32)(word << 13) >> 18) * V8_INSTRUCTION_SIZE : 0;
}

/* A slot of WebAssembly's table of far jumps starts with these. */
#define V8_FAR_JUMP_LOAD 0x58000050 /* ldr x16, [pc + 8] */
#define V8_FAR_JUMP 0xd61f0200	    /* br x16 */

/* The step reads code in aligned pieces of this size. A late walk gets two from its first pc on. */
#define V8_CODE_PIECE 128
#define V8_LINK_REGISTER REG_LR

/*
 * C++ calls JSEntry and regular expressions. Both save x19 to x28 above their frame record, and
 * JSEntry d8 to d15 above those (builtins-arm64.cc, regexp-macro-assembler-arm64.cc).
 * V8_ENTRY_SAVED(i) is the offset of SAVED_REGISTER(i) from x29, for i from 1 on.
 */
#define V8_ENTRY_FRAME_SIZE 8
#define V8_ENTRY_SAVED(i) (FRAME_RECORD_SIZE + 8 * (SAVED_REGISTER(i) - REG_X(19)))
#define V8_REGEXP_ABOVE_RECORD 80
#define V8_ENTRY_ABOVE_RECORD 144

#define V8_MAY_HAVE_LARGE_PAGES true /* of 16 or 64 KiB */
