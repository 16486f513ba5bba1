/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* How calls look to a uprobe on x86-64. arch/calls.h describes each part. */
#pragma once

#define arch_probed_registers(task, room) task_registers(task, room)

INLINE u64 arch_probed_address(const struct pt_regs *regs)
{
	return regs->ip;
}

INLINE u64 arch_caller_sp(const struct pt_regs *regs, bool has_returned)
{
	return regs->sp + (has_returned ? 0 : sizeof(u64));
}

/* After the return, the word is still in the red zone, which signals leave alone. */
INLINE u64 arch_return_address(const struct pt_regs *regs, bool has_returned)
{
	return read_user_word(arch_caller_sp(regs, has_returned) - sizeof(u64));
}

/*
 * Clang would merge the loads into one with a variable offset, which the verifier refuses. An empty
 * barrier can get a line record of its own at the next instruction, which it refuses too.
 */
INLINE u64 arch_register(const struct pt_regs *regs, u64 reg)
{
	u64 value;

	switch (reg) {
#define REGISTER(number, field)                                                                    \
	case number:                                                                               \
		value = regs->field;                                                               \
		__asm__ volatile("%0 += 0 # " #field : "+r"(value));                               \
		return value
		REGISTER(REG_AX, ax);
		REGISTER(REG_DX, dx);
		REGISTER(REG_CX, cx);
		REGISTER(REG_BX, bx);
		REGISTER(REG_SI, si);
		REGISTER(REG_DI, di);
		REGISTER(REG_FP, bp);
		REGISTER(REG_SP, sp);
		REGISTER(REG_8, r8);
		REGISTER(REG_9, r9);
		REGISTER(REG_10, r10);
		REGISTER(REG_11, r11);
		REGISTER(REG_12, r12);
		REGISTER(REG_13, r13);
		REGISTER(REG_14, r14);
		REGISTER(REG_15, r15);
#undef REGISTER
	default:
		return 0;
	}
}

/* A condition is the low half of the branch's opcode. An odd one negates the one before. */
INLINE bool arch_branch_is_taken(const struct pt_regs *regs, u64 condition)
{
	u64 flags = regs->flags;
	u64 carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
	u64 sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign ^ overflow;
	u64 holds = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
		    parity << 5 | less << 6 | (less | zero) << 7;

	return (holds >> (condition >> 1 & 7) ^ condition) & 1;
}

INLINE bool arch_may_be_probed(u64 address)
{
	u16 bytes = read_user_word(address);

	/* int3, or the start of a long nop */
	return (u8)bytes == 0xcc || bytes == 0x1f0f || bytes == 0x0f66 || bytes == 0x2e66 ||
	       bytes == 0x6666;
}

INLINE u64 arch_goroutine_in_register(const struct pt_regs *regs)
{
	return regs->r14;
}

#define arch_goroutine_in_tls(task) read_user_word(arch_thread_pointer(task) - sizeof(u64))
