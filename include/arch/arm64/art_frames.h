/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The registers and stubs of ART on arm64 (runtime/arch/arm64/quick_entrypoints_arm64.S). */
#pragma once

#include "arch.h"

/* ExecuteSwitchImplAsm's dex pc. mterp uses x20, and nterp x22. */
#define ART_SWITCH_INTERPRETER_REGISTER REG_X(19)
/* It points at the dex registers in mterp's shadow frame. */
#define ART_MTERP_FRAME_REGISTER REG_X(21)
/* It holds the method that is being called. */
#define ART_METHOD_REGISTER REG_X0

/* libart may be stripped, so two stubs are known by the sizes of their frames. */
#define ART_GENERIC_JNI_FRAME_SIZE 224 /* from this register, which points at the method: */
#define ART_GENERIC_JNI_REGISTER REG_X(28)
#define ART_OSR_STUB_FRAME_SIZE 192

/* The registers that compiled code may save, and the one that stands for its return address. */
#define ART_SAVED_REGISTERS SAVED_MASK
#define ART_RETURN_ADDRESS_BIT (1U << REG_LR)
#define ART_SAVED_MASK_BYTES 4

/* Whether code begins as the stub of a @CriticalNative method does. */
INLINE bool art_begins_bare_stub(u64 code)
{
	return (code & 0xffc003ff) == 0xd10003ff || /* sub sp, sp, #N */
	       (code & 0xbbc003e0) == 0xb90003e0 || /* str of an argument to [sp, #N] */
	       (u32)code == 0xaa0003ef;		    /* mov x15, x0 */
}

/* A stack map gives its pc in these units. */
#define ART_INSTRUCTION_ALIGNMENT 4
