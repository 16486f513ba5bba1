/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The registers of arm64, numbered as DWARF numbers them. arch.h describes each part. */
#pragma once

#include "types.h"

enum arch_register {
	REG_X0,
	REG_FP = 29,
	REG_LR, /* the link register, in which a call leaves its return address */
	REG_SP,
	REG_COUNT,
};

#define REG_X(number) (REG_X0 + (number))

/* The callee-saved registers, in the order of `cfi_rule.saved`: x29, and then x19 to x28. */
#define SAVED_COUNT 11
#define SAVED_REGISTER(i) ((i) == 0 ? REG_FP : REG_X(18 + (i)))
#define SAVED_MASK (0x7ffU << REG_X(19))
#define SAVED_LOWEST REG_X(19)
#define SAVED_MEANING(i)                                                                           \
	((const char *[]){ "saved x29", "saved x19", "saved x20", "saved x21", "saved x22",        \
			   "saved x23", "saved x24", "saved x25", "saved x26", "saved x27",        \
			   "saved x28" })[i]

/* The registers of a C function's first eight integer arguments, and of its result. */
#define CALL_ARGUMENT(i) REG_X(i)
#define CALL_RESULT REG_X0

#define SYSCALL_ARGUMENT(i) REG_X(i)
#define SYSCALL_FUTEX 98

#define ARCH_NAME "arm64"
#define ARCH_SP_NAME "sp"
#define ARCH_FP_NAME "x29"
#define ARCH_PC_NAME "pc"

#define ARCH_ADDRESS_BITS 48
#define ARCH_SIGNS_ADDRESSES true

/* The thread pointer is tpidr_el0. Every libc keeps the thread's own record just below that. */
INLINE bool arch_is_pthread(u64 id, u64 tls)
{
	return tls - id - 1 < 4096;
}
