/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * HotSpot's registers and frames on x86-64 (src/hotspot/cpu/x86/frame_x86.hpp):
 *
 *   compiled, from rsp            interpreted, from rbp
 *   size - 8   return address     + 8   return address
 *   size - 16  caller's rbp         0   caller's rbp
 *                                 - 8   caller's rsp, from before its arguments were rearranged
 *                                 - 16  last sp
 *                                 - 24  Method
 *                                 - 32  class mirror, from JDK 9 on
 */
#pragma once

#include "arch.h"

#define HOTSPOT_THREAD_REGISTER REG_15 /* the JavaThread, in all generated code */
#define HOTSPOT_BCP_REGISTER REG_13    /* the interpreter's pointer into the bytecodes */

/* In words from an interpreter frame's frame pointer. */
#define HOTSPOT_CALLER_SP_SLOT (-1)
#define HOTSPOT_LAST_SP_SLOT (-2)
#define HOTSPOT_METHOD_SLOT (-3)
#define HOTSPOT_MIRROR_SLOT (-4)
#define HOTSPOT_LOCALS_SLOT (-7)
#define HOTSPOT_JDK_8_LOCALS_SLOT (-6)
#define HOTSPOT_PROFILE_SLOT(locals_slot) ((locals_slot) + 2)
/* In words from the call stub's frame pointer. */
#define HOTSPOT_CALL_WRAPPER_SLOT (-6)

/* A method handle's linker pops an argument, so the caller's sp can be a little below its own. */
#define HOTSPOT_SP_SLACK 16
/* The interpreter's expression stack ends at sp, so a callee's frame lies wholly below that. */
#define HOTSPOT_FRAMES_OVERLAP false
/* The interpreter keeps its frame pointer while it calls the barriers of a collector. */
#define HOTSPOT_NESTS_RECORDS false

/*
 * The address in a reference of generational ZGC. One of bits 12 to 15 is set, and the address
 * begins right above it (zAddress_x86.hpp). Bits 13 to 15 therefore read 0, 1, 2 or 4, and choose a
 * hexadecimal digit of 0x30210, which is 0, 1, 2 or 3: how far that bit lies above bit 12.
 */
INLINE u64 hotspot_uncolour(u64 stored)
{
	return stored >> (13 + (0x30210U >> (stored >> 13 & 7) * 4 & 3));
}
