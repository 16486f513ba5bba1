/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* Frame layouts: for each instruction of an object, the rule that leads to its caller. */
#pragma once

#include "arch.h"

/*
 * CFA is the caller's stack pointer. struct cfi_rule belongs to the architecture, which also says
 * where a rule's return address is: see arch.h.
 */
enum cfi_kind {
	CFI_NONE = 0,	 /* nothing is known: the walk tries the frame pointer */
	CFI_OFFSET,	 /* CFA = register + offset */
	CFI_DEREF,	 /* CFA = *(register + offset) + addend */
	CFI_REALIGNED,	 /* as CFI_DEREF, but `saved` counts from the register and not from CFA */
	CFI_PLT,	 /* an entry of the PLT: CFA = arch_plt_cfa() */
	CFI_SIGNAL,	 /* a signal trampoline: sp + offset is a ucontext */
	CFI_ROOT,	 /* the outermost frame of a thread or coroutine */
	CFI_SWITCH,	 /* a frame-pointer frame whose caller may be on another stack (Go) */
	CFI_UNSUPPORTED, /* a rule that these kinds cannot express */
	/*
	 * Go has called C on the thread's own stack. sp + offset holds the goroutine, and the word
	 * below it how much of that one's stack is used. CFA = the end of that part + addend.
	 */
	CFI_CGO_CALL,
	/*
	 * Go on a thread's own stack, with no frame pointer to lead back: the caller is in the
	 * goroutine that the thread's record holds at `offset`. Its sp is `addend` above the saved
	 * one.
	 */
	CFI_GOROUTINE,
	CFI_INDEXED, /* CFA = *(register + other register * 8 + offset) + addend */
	/*
	 * Code that has moved to the stack of a saved context, and is about to go on there.
	 * CFA = register + offset, and `saved` counts from the other register. A swap, such as
	 * swapcontext, was also called by that context. A leap, such as longjmp, was not, so it
	 * gets no frame.
	 */
	CFI_SWAP,
	CFI_LEAP,
	/*
	 * libgcc is overwriting its saved registers and return address with those of an exception's
	 * handler. register + offset is the handler's struct _Unwind_Context.
	 */
	CFI_LANDING,
	/* Go's signal handler has faked the call. CFA = sp + offset, and the caller was running. */
	CFI_INJECTED,
	CFI_KIND_COUNT,
};

enum cfi_flag {
	/* The function never returns, or is only pointed to. A fiber may have begun with it. */
	CFI_MAY_BE_ENTRY = 1 << 0,
	/* It runs on another stack than its caller does, which may so lie below it. */
	CFI_OTHER_STACK = 1 << 1,
	/* In a CFI_OFFSET rule: a library is switching coroutines. `addend` is a switch_phase. */
	CFI_SWITCHING = 1 << 2,
};

/* Whose the stack is, in the order of time. A runtime's own frames may be in disorder meanwhile. */
enum switch_phase {
	SWITCH_NONE,
	SWITCH_LEAVING,
	SWITCH_MOVING, /* nobody's, unless a callee has shown that it is arriving already */
	SWITCH_ARRIVING,
};

/* In `saved`, these two stand in for an offset. They are the lowest values of an s8. */
#define CFI_SAME (-127) /* the register still has the caller's value */
#define CFI_LOST (-128) /* the caller's value cannot be found */
/* And this for the frame pointer, in a swap or leap: its value is in the other register. */
#define CFI_IN_OTHER 127

/* Whether this is the rule of a function's first instruction. */
INLINE bool cfi_rule_is_entry(const struct cfi_rule *rule)
{
	u8 saves = 0;

#pragma GCC unroll 32
	for (int i = 0; i < SAVED_COUNT; i++)
		saves |= rule->saved[i] ^ CFI_SAME;
	return rule->kind == CFI_OFFSET && rule->cfa_register == REG_SP &&
	       rule->offset == ARCH_ENTRY_HEIGHT && !saves;
}

/*
 * A table is one block of bytes. Offsets count from its start:
 *
 *   struct cfi_table
 *   struct cfi_rule rules[]       distinct; rule 0 is CFI_NONE
 *   u32 pages[page_count + 1]     the index of the first row at or after each page of code
 *   u32 rows[]                    offset in the page << CFI_RULE_BITS | rule; row 0 is at `base`
 *
 * A row holds until the next one, also across pages. These pages are a unit of the index, and have
 * nothing to do with the machine's.
 */
#define CFI_PAGE_SHIFT 12
#define CFI_RULE_BITS 20

struct cfi_table {
	u64 base; /* the ELF address of the first page */
	u32 page_count;
	u32 pages_at;
	u32 rows_at;
	u32 row_count;
	u32 rule_count;
	u32 size;
};

_Static_assert(sizeof(struct cfi_table) == 32 && 32 % sizeof(struct cfi_rule) == 0,
	       "no rule may straddle two slabs");
_Static_assert(CFI_PAGE_SHIFT + CFI_RULE_BITS == 32, "a row is a u32");
_Static_assert((s8)(CFI_LOST - 1) > 0 && CFI_SAME == CFI_LOST + 1 &&
		       FIELD_SIZE(struct cfi_rule, saved) == SAVED_COUNT,
	       "every other s8 is an offset, and is greater than both");
