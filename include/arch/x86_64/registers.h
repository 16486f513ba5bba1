/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The registers of x86-64, numbered as DWARF numbers them. arch.h describes each part. */
#pragma once

#include "types.h"

enum arch_register {
	REG_AX,
	REG_DX,
	REG_CX,
	REG_BX,
	REG_SI,
	REG_DI,
	REG_FP,
	REG_SP,
	REG_8,
	REG_9,
	REG_10,
	REG_11,
	REG_12,
	REG_13,
	REG_14,
	REG_15,
	REG_COUNT,
};

/* The callee-saved registers, in the order of `cfi_rule.saved`. */
#define SAVED_COUNT 6
#define SAVED_REGISTER(i) ((i) == 0 ? REG_FP : (i) == 1 ? REG_BX : REG_12 + (i)-2)
#define SAVED_MASK (1U << REG_FP | 1U << REG_BX | 0xfU << REG_12)
#define SAVED_LOWEST 0
#define SAVED_MEANING(i)                                                                           \
	((const char *[]){ "saved rbp", "saved rbx", "saved r12", "saved r13", "saved r14",        \
			   "saved r15" })[i]

/* The registers of a C function's first six integer arguments, and of its result. */
#define CALL_ARGUMENT(i)                                                                           \
	((i) == 0   ? REG_DI                                                                       \
	 : (i) == 1 ? REG_SI                                                                       \
	 : (i) == 2 ? REG_DX                                                                       \
	 : (i) == 3 ? REG_CX                                                                       \
		    : REG_8 + (i)-4)
#define CALL_RESULT REG_AX

#define SYSCALL_ARGUMENT(i) ((i) == 0 ? REG_DI : (i) == 1 ? REG_SI : REG_DX)
#define SYSCALL_FUTEX 202

#define ARCH_NAME "x86-64"
#define ARCH_SP_NAME "rsp"
#define ARCH_FP_NAME "rbp"
#define ARCH_PC_NAME "rip"

#define ARCH_ADDRESS_BITS 47
#define ARCH_SIGNS_ADDRESSES false

/* The thread pointer is fs_base, which every libc points at the thread's own record. */
INLINE bool arch_is_pthread(u64 id, u64 tls)
{
	return id == tls;
}
