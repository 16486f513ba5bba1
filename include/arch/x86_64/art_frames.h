/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The registers and stubs of ART on x86-64 (runtime/arch/x86_64/quick_entrypoints_x86_64.S). */
#pragma once

#include "arch.h"

/* ExecuteSwitchImplAsm's dex pc, in ART 11 and 14. The interpreters that are in assembly use r12.
 */
#define ART_SWITCH_INTERPRETER_REGISTER REG_BX
/* It points at the dex registers in mterp's shadow frame. */
#define ART_MTERP_FRAME_REGISTER REG_13
/* It holds the method that is being called. */
#define ART_METHOD_REGISTER REG_DI

/* libart may be stripped, so two stubs are known by the sizes of their frames. */
#define ART_GENERIC_JNI_FRAME_SIZE 208 /* from the frame pointer, which points at the method */
#define ART_GENERIC_JNI_REGISTER REG_FP
#define ART_OSR_STUB_FRAME_SIZE 80

/* The registers that compiled code may save, and the one that stands for its return address. */
#define ART_SAVED_REGISTERS (1U << 3 | 1U << 5 | 0xfU << 12)
#define ART_RETURN_ADDRESS_BIT (1U << 16)
#define ART_SAVED_MASK_BYTES 3
/* Whether code begins as the stub of a @CriticalNative method does: sub rsp, N; movsd ... */
INLINE bool art_begins_bare_stub(u64 code)
{
	return (code & 0xffffffff00ffffff) == 0x110f44f200ec8348;
}

/* A stack map gives its pc in these units. */
#define ART_INSTRUCTION_ALIGNMENT 1
