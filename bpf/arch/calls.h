/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * How calls look to a uprobe. Each architecture defines these:
 *
 *   arch_probed_registers(task, room)
 *       The `regs` of the others. A macro, which may use `room` as task_registers() does.
 *   u64 arch_probed_address(regs)
 *       The address of the instruction that has the probe.
 *   u64 arch_caller_sp(regs, has_returned)
 *       The caller's stack pointer, at a function's entry or return instruction, or just after it.
 *   u64 arch_return_address(regs, has_returned)
 *       The return address of that call, or 0. It may be signed.
 *   u64 arch_register(regs, reg)
 *       The register with that number in enum arch_register.
 *   bool arch_branch_is_taken(regs, condition)
 *       For the probed branch, whose condition the host has from arch_branch_condition().
 *   bool arch_may_be_probed(address)
 *       Whether the code at a return address has a breakpoint, or is padding before one.
 *   u64 arch_goroutine_in_register(regs), arch_goroutine_in_tls(task)
 *       Where Go keeps its current goroutine. Assembly may use the register for something else.
 */
#pragma once

#include "arch/thread_state.h"

INLINE u64 read_user_word(u64 address)
{
	u64 word;

	bpf_probe_read_user(&word, sizeof(word),
			    (const void *)arch_untagged(address)); /* 0 if it fails */
	return word;
}

#include ARCH_HEADER(calls.h)
