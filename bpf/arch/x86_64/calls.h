/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* How calls look to a uprobe on x86-64. arch/calls.h describes each part. */
#pragma once

INLINE u64 read_user_word(u64 address)
{
	u64 word;

	bpf_probe_read_user(&word, sizeof(word), (const void *)address); /* 0 if it fails */
	return word;
}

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

INLINE u64 arch_goroutine_in_tls(u64 thread_pointer)
{
	return read_user_word(thread_pointer - sizeof(u64));
}
