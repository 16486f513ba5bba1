/* The inline assembly of the native workloads, for arm64. assembly_x86_64.h describes each part. */
#pragma once

#define INLINE_CLOCK_GETTIME(clock, time)                                                          \
	__asm__ volatile("mov x0, %1; mov x1, %2; mov x8, %3; svc #0"                              \
			 : "=m"(time)                                                              \
			 : "i"(clock), "r"(&(time)), "i"(SYS_clock_gettime)                        \
			 : "x0", "x1", "x8")

#define ILLEGAL_INSTRUCTION ".inst 0x0000dead" /* udf */

/* Only a branch can name the entry. That begins with adrp x16, PAGE; ldr x17, [x16, #SLOT]. */
#define FIND_PLT_ENTRY(function, stub, slot)                                                       \
	do {                                                                                       \
		const int *at;                                                                     \
		__asm__("adr %0, 1f; b 2f; 1: b " #function "; 2:" : "=r"(at));                    \
		at += signed_bits(*at, 0, 26);                                                     \
		(stub) = (char *)at;                                                               \
		(slot) = (stub) - (uintptr_t)at % 4096 +                                           \
			 (signed_bits(at[0], 5, 19) * 4 + (at[0] >> 29 & 3)) * 4096 +              \
			 (at[1] >> 10 & 0xfff) * 8;                                                \
	} while (0)

static inline long signed_bits(unsigned word, int lowest, int count)
{
	return (int)(word << (32 - lowest - count)) >> (32 - count);
}

#define TAG_STACK_POINTER()                                                                        \
	__asm__ volatile("mov x9, sp; orr x9, x9, #0x3c << 56; mov sp, x9" ::: "x9", "memory")

#define PUSH_AND_POP() __asm__ volatile("stp x0, x1, [sp, #-16]!; ldp x0, x1, [sp], #16")

#define SWAP_STACKS(from, to)                                                                      \
	do {                                                                                       \
		register void *from_ __asm__("x0") = (from), *to_ __asm__("x1") = (to);            \
		__asm__ volatile(                                                                  \
			"adr x2, 1f; stp x29, x30, [sp, #-16]!; stp xzr, x2, [sp, #-16]!\n"        \
			"mov x2, sp; str x2, [%0]; ldr x2, [%1]; mov sp, x2\n"                     \
			"ldp x30, x2, [sp], #16; br x2\n"                                          \
			"1: ldp x29, x30, [sp], #16"                                               \
			: "+r"(from_), "+r"(to_)                                                   \
			:                                                                          \
			: "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12",     \
			  "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22",    \
			  "x23", "x24", "x25", "x26", "x27", "x28", "memory");                     \
	} while (0)

/* x19 to x30, and then the address at which to go on, as Boost.Context has it. */
static inline uintptr_t *context_on_stack(uintptr_t *top, uintptr_t entry, const uintptr_t *link,
					  uintptr_t callee)
{
	uintptr_t *context = top - 14;

	context[0] = callee;
	if (link)
		context[11] = *link;
	context[12] = entry;
	return context;
}

static inline uintptr_t *context_for_swap_stacks(uintptr_t *top, uintptr_t entry)
{
	top[-2] = 0;
	top[-1] = entry;
	return top - 2;
}

static inline void context_in_record(uintptr_t *record, uintptr_t *top, uintptr_t entry,
				     uintptr_t link)
{
	record[11] = link;
	record[12] = (uintptr_t)top;
	record[13] = entry;
}
