/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The frames of x86-64, and its rules for leaving them. arch.h describes each part. A call pushes
 * its return address, so that word is the last of the callee's frame:
 *
 *   CFA       the caller's rsp
 *   CFA - 8   return address
 *   CFA - 16  caller's rbp, in a function that keeps a frame pointer
 */
#pragma once

#include "arch/x86_64/registers.h"

#define ARCH_RED_ZONE 128
#define ARCH_CALL_ALIGNMENT 16
#define ARCH_ENTRY_HEIGHT 8
#define FRAME_RECORD_SIZE 16
#define FRAME_RECORD_RETURN 8

struct cfi_rule {
	s32 offset;
	s16 addend;
	u8 kind; /* enum cfi_kind */
	u8 cfa_register : 4, other_register : 4;
	s8 saved[SAVED_COUNT]; /* where each was saved, in words from CFA; or CFI_SAME, CFI_LOST */
	u8 ra_register : 5;    /* 1 + the register that holds the return address, or 0 */
	u8 flags : 3;	       /* enum cfi_flag */
	u8 dex_register : 5;   /* 1 + the register that holds ART's dex pc, or 0 */
	/* In a swap or leap: CFA = *(register + offset); pc = *(other register + addend). */
	u8 loads_sp : 1, loads_pc : 1;
	u8 skips : 1; /* or pc += addend */
};

/* Only code that pops its return address has it in a register, as vfork does. */
INLINE bool arch_returns_by_register(const struct cfi_rule *rule)
{
	return rule->ra_register;
}

INLINE int arch_return_register(const struct cfi_rule *rule)
{
	return rule->ra_register - 1;
}

INLINE u64 arch_return_slot(const struct cfi_rule *rule UNUSED, u64 cfa)
{
	return cfa - 8;
}

INLINE s64 arch_saved_origin(const struct cfi_rule *rule UNUSED)
{
	return 0;
}

INLINE u64 arch_untagged(u64 pointer)
{
	return pointer;
}

INLINE u64 arch_plain_address(u64 pointer, u32 unused_bits UNUSED)
{
	return pointer;
}

/* A PLT entry has 16 bytes. From the byte `offset` on, it has pushed the number of its symbol. */
INLINE u64 arch_plt_cfa(const struct cfi_rule *rule, u64 pc, u64 sp)
{
	return sp + ((s64)(pc & 15) >= rule->offset ? 16 : 8);
}

/* A ucontext has five words of flags, link and stack, and then the kernel's struct sigcontext. */
#define SIGCONTEXT_WORD(context, index) ((context) + (5 + (index)) * sizeof(u64))

/* Callers give a constant `reg`, so that no branch is left in the compiled code. */
INLINE u64 arch_signal_register(u64 context, enum arch_register reg)
{
	switch (reg) {
	case REG_DI:
		return SIGCONTEXT_WORD(context, 8);
	case REG_SI:
		return SIGCONTEXT_WORD(context, 9);
	case REG_FP:
		return SIGCONTEXT_WORD(context, 10);
	case REG_BX:
		return SIGCONTEXT_WORD(context, 11);
	case REG_DX:
		return SIGCONTEXT_WORD(context, 12);
	case REG_AX:
		return SIGCONTEXT_WORD(context, 13);
	case REG_CX:
		return SIGCONTEXT_WORD(context, 14);
	case REG_SP:
		return SIGCONTEXT_WORD(context, 15);
	default:
		return SIGCONTEXT_WORD(context, reg - REG_8); /* r8 to r15 come first */
	}
}

INLINE u64 arch_signal_pc(u64 context)
{
	return SIGCONTEXT_WORD(context, 16);
}
