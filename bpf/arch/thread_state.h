/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * How the kernel keeps a thread's registers. Each architecture defines `struct pt_regs`, `struct
 * thread_struct` and these:
 *
 *   struct perf_event_context
 *       The context of a perf event program. Its field `period` is the weight of the sample.
 *   bool arch_sampled_kernel(context)
 *       Whether the event interrupted the kernel, and not user code.
 *   void arch_load_registers(state, regs)
 *       Copies the pc and all REG_COUNT registers into a walk's state.
 *   u64 arch_thread_pointer(task)
 *       The address from which the thread finds its thread-local storage.
 *   bool arch_is_64_bit(regs)
 *       Whether the thread runs 64-bit code, which alone can be walked.
 *   u64 arch_system_call(regs)
 *       The number of the system call that the thread is in, or -1.
 *   bool arch_is_child_of_clone(regs)
 *       Whether the thread has just been made, and still runs code that it shares with its parent.
 *   u64 arch_uretprobe_key(sp)
 *       The `stack` of the kernel's return_instance for a function that has just returned to the
 *       uretprobe trampoline with this stack pointer.
 *   u64 arch_user_registers_offset(task)
 *       Where kernels before 5.15 keep a thread's struct pt_regs, from the start of its kernel
 *       stack.
 *   ARCH_KEEPS_ORDER_OF_STORES
 *       Whether other CPUs see a plain store only after all that came before it.
 *   ARCH_UPROBE_SLOT_SIZE
 *       The size of a slot in the page where uprobes run displaced instructions.
 */
#pragma once

#include "walk.h"

#include ARCH_HEADER(thread_state.h)
