/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What V8's code and frames have only on x86-64. */
#pragma once

#include "arch.h"

/*
 * The interpreter calls a bytecode's handler with `mov rcx, [r15 + r10 * 8]; call rcx`. These are
 * the bytes 4b 8b 0c d7 ff d1, read as one number.
 */
#define V8_DISPATCH 0xd1ffd70c8b4bULL
#define V8_DISPATCH_SIZE 6

/*
 * JSEntry pushes its marker, a context, r12 to r15, and rbx (builtins-x64.cc). V8_ENTRY_SAVED(i) is
 * the offset of SAVED_REGISTER(i) from rbp, for i from 1 on.
 */
#define V8_ENTRY_FRAME_SIZE 56
#define V8_ENTRY_SAVED(i)                                                                          \
	(SAVED_REGISTER(i) == REG_BX ? -56 : -24 - 8 * (SAVED_REGISTER(i) - REG_12))
