/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The frames of arm64, and its rules for leaving them. arch.h describes each part. A call leaves
 * its return address in the link register, and the callee saves that wherever it likes. GCC puts
 * the saved registers below the local variables, which may be far from the CFA:
 *
 *   CFA                 the caller's sp
 *   ...                 local variables
 *   CFA + saved_at      x19 to x28, as far as they are used
 *   CFA + return_at     return address
 *   x29                 caller's x29, in a function that keeps a frame pointer
 */
#pragma once

#include "arch/arm64/registers.h"

#define ARCH_RED_ZONE 0
#define ARCH_CALL_ALIGNMENT 16
#define ARCH_ENTRY_HEIGHT 0
#define FRAME_RECORD_SIZE 16
#define FRAME_RECORD_RETURN 8

struct cfi_rule {
	s32 offset;
	s32 saved_at;  /* the place from which `saved` counts, in bytes from CFA */
	s32 return_at; /* the return address's slot, in bytes from CFA */
	s16 addend;
	u8 kind;  /* enum cfi_kind */
	u8 flags; /* enum cfi_flag */
	u8 cfa_register, other_register;
	u8 ra_register;	       /* 1 + the register that holds the return address, or 0 */
	u8 dex_register;       /* 1 + the register that holds ART's dex pc, or 0 */
	s8 saved[SAVED_COUNT]; /* where each was saved, in words; or CFI_SAME, CFI_LOST */
	/* In a swap or leap: CFA = *(register + offset); pc = *(other register + addend). */
	u8 loads_sp : 1, loads_pc : 1;
	u8 skips : 1; /* or pc += addend */
	/* There, x30 is as it is now, or is *(other register + return_at), or else is lost. */
	u8 keeps_link : 1, loads_link : 1;
	/* The same for x1, which is loaded only from a ucontext at the other register. */
	u8 keeps_x1 : 1, loads_x1 : 1;
	u8 unused : 1;
};

INLINE bool arch_returns_by_register(const struct cfi_rule *rule)
{
	return rule->ra_register;
}

INLINE int arch_return_register(const struct cfi_rule *rule)
{
	return rule->ra_register - 1;
}

INLINE u64 arch_return_slot(const struct cfi_rule *rule, u64 cfa)
{
	return cfa + rule->return_at;
}

INLINE s64 arch_saved_origin(const struct cfi_rule *rule)
{
	return rule->saved_at;
}

/* A PLT entry leaves the stack alone, so no rule has this kind. */
INLINE u64 arch_plt_cfa(const struct cfi_rule *rule UNUSED, u64 pc UNUSED, u64 sp)
{
	return sp;
}

/* The CPU ignores the top byte of an address in user space. */
INLINE u64 arch_untagged(u64 pointer)
{
	return pointer << 8 >> 8;
}

/* A signature fills the bits between the tag and the address, which has 36 to 48 bits. */
INLINE u64 arch_plain_address(u64 pointer, u32 unused_bits)
{
	return pointer & ((1ULL << ARCH_ADDRESS_BITS) - 1) >> unused_bits % 16;
}

/* A ucontext has 176 bytes before its struct sigcontext, which begins with a fault's address. */
#define SIGCONTEXT_WORD(context, index) ((context) + 176 + (1 + (index)) * sizeof(u64))

INLINE u64 arch_signal_register(u64 context, enum arch_register reg)
{
	return SIGCONTEXT_WORD(context, reg);
}

INLINE u64 arch_signal_pc(u64 context)
{
	return SIGCONTEXT_WORD(context, REG_COUNT);
}
