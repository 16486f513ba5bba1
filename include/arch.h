/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * What code that knows no architecture may ask about registers and frames. Each architecture
 * defines the following in its own folder.
 *
 * Registers
 *   enum arch_register     Numbered as in DWARF. Only REG_SP, REG_FP and REG_COUNT are for all.
 *   SAVED_COUNT, SAVED_REGISTER(i), SAVED_MASK
 *                          The callee-saved registers. The first is REG_FP.
 *   SAVED_LOWEST           No callee-saved register has a lower number.
 *   SAVED_MEANING(i), ARCH_SP_NAME, ARCH_FP_NAME, ARCH_PC_NAME
 *                          Their names, for `unspool stack --describe`.
 *   SYSCALL_ARGUMENT(i)    The registers of the first three arguments of a system call.
 *   SYSCALL_FUTEX          The number of futex(2).
 *   ARCH_NAME              The name of the architecture, for messages.
 *   ARCH_ADDRESS_BITS      The width of an address in user space. A kernel may use fewer bits.
 *   ARCH_SIGNS_ADDRESSES   Whether a return address may carry a signature.
 *   arch_untagged(pointer) The address alone, of a pointer to data that may carry a tag.
 *   arch_plain_address(pointer, unused_bits)
 *                          The same for a pointer to code, which may also carry a signature. That
 *                          takes the `unused_bits` of ARCH_ADDRESS_BITS that the kernel leaves.
 *   arch_is_pthread(id, tls)
 *                          Whether `id` is pthread_self() of the thread with this thread pointer.
 *
 * Frames
 *   ARCH_RED_ZONE          The bytes below sp that a function may use.
 *   ARCH_CALL_ALIGNMENT    The calling convention wants sp to be a multiple of this at a call.
 *   ARCH_ENTRY_HEIGHT      The bytes that a call puts on the stack.
 *   FRAME_RECORD_SIZE, FRAME_RECORD_RETURN
 *                          A function that has built its frame keeps its caller's frame pointer
 *                          and its return address in one record. The frame pointer comes first,
 *                          and the return address is FRAME_RECORD_RETURN bytes after it.
 *   arch_signal_register(context, reg), arch_signal_pc(context)
 *                          The addresses at which a ucontext keeps the interrupted registers.
 *
 * Rules (cfi.h has their kinds)
 *   struct cfi_rule        With `kind`, `flags`, `cfa_register`, `other_register`, `offset`,
 *                          `addend`, `saved` and `dex_register`. Any other field is the
 *                          architecture's own.
 *   arch_returns_by_register(rule), arch_return_register(rule)
 *                          Whether the return address is in a register, and in which. Where calls
 *                          use a link register, that is so in every leaf and every prologue.
 *   arch_return_slot(rule, cfa)
 *                          Otherwise, the address of the word that holds it.
 *   arch_saved_origin(rule)
 *                          The place from which `saved` counts, in bytes from the CFA.
 *   arch_plt_cfa(rule, pc, sp)
 *                          The CFA under a rule of the kind CFI_PLT.
 */
#pragma once

#include "types.h"

/*
 * This is the only condition on the architecture. The Makefile names the one whose stacks are
 * walked, which need not be the compiler's: BPF has none, and replays run on any machine.
 */
#if defined(FOR_arm64) || (!defined(FOR_x86_64) && defined(__aarch64__))
#define ARCH arm64
#elif defined(FOR_x86_64) || defined(__x86_64__)
#define ARCH x86_64
#else
#error "unspool does not support this architecture"
#endif

/* `#include ARCH_HEADER(frames.h)` takes that file from this architecture's folder in arch/. */
#define QUOTED(text) #text
#define EXPANDED_AND_QUOTED(text) QUOTED(text)
/* clang-format off */
#define ARCH_HEADER(name) EXPANDED_AND_QUOTED(arch/ARCH/name)
/* clang-format on */

#include ARCH_HEADER(frames.h)
#include ARCH_HEADER(registers.h)

/*
 * Target memory is read in aligned blocks of at most this size. It divides every page size, so a
 * block is either readable or not as a whole. It is not the size of the machine's pages, which may
 * be 4, 16 or 64 KiB: getpagesize() tells that.
 */
#define READ_BLOCK_SIZE 4096
/* Memory that is mapped in pieces is laid out for the largest pages that Linux uses. */
#define LARGEST_PAGE_SIZE (64 << 10)

/* A bit for every register. */
#define REG_ALL ((u32)((1ULL << REG_COUNT) - 1))

struct registers {
	u64 r[REG_COUNT];
	u64 pc;
	u64 tls;		 /* the thread pointer */
	u32 unknown;		 /* a bit for each of `r` that could not be had */
	u32 unused_address_bits; /* on the thread's machine: see arch_plain_address() */
};

_Static_assert((4 << 10) % READ_BLOCK_SIZE == 0, "a block must divide the smallest page");
_Static_assert(REG_COUNT <= 32, "a set of registers is a u32");
_Static_assert(IS_POWER_OF_TWO(REG_COUNT), "steps bound a register's number with a mask");
_Static_assert(SAVED_REGISTER(0) == REG_FP, "the first saved register is the frame pointer");
_Static_assert(__builtin_popcount(SAVED_MASK) == SAVED_COUNT, "the mask has every saved register");
