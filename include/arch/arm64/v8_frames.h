/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What V8's code and frames have only on arm64. */
#pragma once

#include "arch.h"

/* The interpreter calls a bytecode's handler with `ldr x2, [x21, x1]; blr x2`, read as one number.
 */
#define V8_DISPATCH 0xd63f0040f8616aa2ULL
#define V8_DISPATCH_SIZE 8

#define V8_IS_BL(instruction) ((u32)(instruction) >> 26 == 0x25)
#define V8_IS_BLR(instruction) (((instruction)&0xfffffc1f) == 0xd63f0000)

/* Whether these eight bytes end in a call. */
INLINE bool v8_follows_call(u64 before)
{
	return V8_IS_BL(before >> 32) || V8_IS_BLR(before >> 32);
}

/*
 * JSEntry saves x19 to x28 above its frame record (builtins-arm64.cc). V8_ENTRY_SAVED(i) is the
 * offset of SAVED_REGISTER(i) from x29, for i from 1 on. Its marker is the first word below.
 */
#define V8_ENTRY_FRAME_SIZE 8
#define V8_ENTRY_SAVED(i) (FRAME_RECORD_SIZE + 8 * (SAVED_REGISTER(i) - REG_X(19)))
