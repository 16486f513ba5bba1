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

INLINE bool v8_is_dispatch(u64 code)
{
	return code == V8_DISPATCH;
}

/* A late walk needs no more of the running code than the words on both sides of its pc. */
#define V8_CODE_PIECE 0
#define V8_LINK_REGISTER REG_SP /* there is none */

/* The first bytes of the calls that V8 emits, likewise. */
#define V8_CALL 0xe8
#define V8_CALL_REGISTER 0xd0ff	 /* with the register in bits 8 to 10 */
#define V8_CALL_MEMORY 0x10ff	 /* call [REGISTER], likewise */
#define V8_CALL_TABLE 0x94ff	 /* call [REGISTER + INDEX * 8 + DISP32] */
#define V8_CALL_R13_SHORT 0x55ff /* call [r13 + DISP8] */
#define V8_CALL_R13_LONG 0x95ff	 /* call [r13 + DISP32] */

/* Whether these eight bytes end in one. */
INLINE bool v8_follows_call(u64 before)
{
	return (u8)(before >> 24) == V8_CALL || (before >> 48 & 0xf8ff) == V8_CALL_REGISTER ||
	       (before >> 48 & 0xf8ff) == V8_CALL_MEMORY ||
	       (u16)(before >> 40) == V8_CALL_R13_SHORT ||
	       (u16)(before >> 16) == V8_CALL_R13_LONG || (u16)(before >> 8) == V8_CALL_TABLE;
}

/*
 * JSEntry pushes its marker, a context, r12 to r15, and rbx (builtins-x64.cc). V8_ENTRY_SAVED(i) is
 * the offset of SAVED_REGISTER(i) from rbp, for i from 1 on.
 */
#define V8_ENTRY_FRAME_SIZE 56
#define V8_ENTRY_SAVED(i)                                                                          \
	(SAVED_REGISTER(i) == REG_BX ? -56 : -24 - 8 * (SAVED_REGISTER(i) - REG_12))
/* Neither JSEntry nor a regular expression keeps anything above its frame record. */
#define V8_ENTRY_ABOVE_RECORD 0
#define V8_REGEXP_ABOVE_RECORD 0

#define V8_MAY_HAVE_LARGE_PAGES false
