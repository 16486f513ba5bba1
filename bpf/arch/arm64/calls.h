/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* How calls look to a uprobe on arm64. arch/calls.h describes each part. */
#pragma once

#include "arch/arm64/branch_condition.h"

#define UPROBE_BREAKPOINT 0xd42000a0 /* brk #5 */

/* The kernel keeps x0 to x30, sp and these in a row of words, which is part of its ABI. */
enum {
	PC_WORD = REG_COUNT,
	PSTATE_WORD,
};

/* A copy would take most of a program's stack, so each word is read where the kernel has it. */
#define arch_probed_registers(task, room) ((void)(room), task_registers_in_kernel(task))

INLINE u64 read_register_word(const struct pt_regs *regs, u64 index)
{
	u64 value;

	bpf_probe_read_kernel(&value, sizeof(value), (const u64 *)regs + index);
	return value;
}

INLINE u64 arch_register(const struct pt_regs *regs, u64 reg)
{
	return read_register_word(regs, reg % REG_COUNT);
}

INLINE u64 arch_probed_address(const struct pt_regs *regs)
{
	return read_register_word(regs, PC_WORD);
}

INLINE u64 arch_caller_sp(const struct pt_regs *regs, bool has_returned UNUSED)
{
	return arch_register(regs, REG_SP);
}

/* A return leaves the link register as it is. */
INLINE u64 arch_return_address(const struct pt_regs *regs, bool has_returned UNUSED)
{
	return arch_register(regs, REG_LR);
}

/* A bit for each even condition: eq, cs, mi, vs, hi, ge, gt and al. */
INLINE u64 conditions_that_hold(u64 pstate)
{
	u64 negative = pstate >> 31 & 1, zero = pstate >> 30 & 1;
	u64 carry = pstate >> 29 & 1, overflow = pstate >> 28 & 1;
	u64 at_least = negative ^ overflow ^ 1;

	return zero | carry << 1 | negative << 2 | overflow << 3 | (carry & ~zero) << 4 |
	       at_least << 5 | (at_least & ~zero) << 6 | 1 << 7;
}

INLINE bool arch_branch_is_taken(const struct pt_regs *regs, u64 condition)
{
	u64 test = BRANCH_TEST(condition), subject = BRANCH_SUBJECT(condition), value;

	if (test == BRANCH_IF_FLAGS)
		return (conditions_that_hold(read_register_word(regs, PSTATE_WORD)) >> subject &
			1) != BRANCH_IS_NEGATED(condition);
	/* In a branch, the number of sp names the zero register. */
	value = subject == REG_SP ? 0 : arch_register(regs, subject);
	if (test == BRANCH_IF_WORD_ZERO)
		value = (u32)value;
	else if (test == BRANCH_IF_BIT_CLEAR)
		value = value >> BRANCH_BIT(condition) & 1;
	return (value == 0) != BRANCH_IS_NEGATED(condition);
}

INLINE bool arch_may_be_probed(u64 address)
{
	return (u32)read_user_word(address) == UPROBE_BREAKPOINT;
}

INLINE u64 arch_goroutine_in_register(const struct pt_regs *regs)
{
	return arch_register(regs, REG_X(28));
}

/* Go's assembly leaves x28 alone, and only a program with cgo has a copy of it. */
#define arch_goroutine_in_tls(task) 0
