/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The registers of x86-64, numbered as DWARF numbers them. */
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

#define ARCH_PAGE_SIZE 4096

struct registers {
	u64 r[REG_COUNT];
	u64 pc;
	u64 tls; /* the thread pointer, fs_base */
};
