/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * HotSpot's registers and frames on arm64 (src/hotspot/cpu/aarch64/frame_aarch64.hpp):
 *
 *   compiled, from sp             interpreted, from x29
 *   size - 8   return address     + 8   return address
 *   size - 16  caller's x29         0   caller's x29
 *                                 - 8   caller's sp, from before its arguments were rearranged
 *                                 - 16  last top of the expression stack, which x20 points to
 *                                 - 24  Method
 *                                 - 32  method data pointer
 *                                 - 48  class mirror, from JDK 9 on
 */
#pragma once

#include "arch.h"

#define HOTSPOT_THREAD_REGISTER REG_X(28) /* the JavaThread, in all generated code */
#define HOTSPOT_BCP_REGISTER REG_X(22)	  /* the interpreter's pointer into the bytecodes */

/* In words from an interpreter frame's frame pointer. */
#define HOTSPOT_CALLER_SP_SLOT (-1)
#define HOTSPOT_LAST_SP_SLOT (-2)
#define HOTSPOT_METHOD_SLOT (-3)
#define HOTSPOT_MIRROR_SLOT (-6)
#define HOTSPOT_LOCALS_SLOT (-8)
#define HOTSPOT_JDK_8_LOCALS_SLOT (-6)
#define HOTSPOT_PROFILE_SLOT(locals_slot) (-4)
/* In words from the call stub's frame pointer. */
#define HOTSPOT_CALL_WRAPPER_SLOT (-8)

/* The interpreter's arguments are not at sp, so a method handle's linker leaves sp alone. */
#define HOTSPOT_SP_SLACK 0
/*
 * The interpreter keeps sp below the most that its expression stack can need. An interpreted callee
 * builds its frame in the unused part, so its caller's sp can be far below that frame.
 */
#define HOTSPOT_FRAMES_OVERLAP true
/* Around the barriers of ZGC and Shenandoah, the interpreter points x29 at a second frame record.
 */
#define HOTSPOT_NESTS_RECORDS true

/* The address in a reference of generational ZGC lies above its colour (zAddress_aarch64.hpp). */
INLINE u64 hotspot_uncolour(u64 stored)
{
	return stored >> 16;
}
