/* The inline assembly of the native workloads, for x86-64. */
#pragma once

#define INLINE_CLOCK_GETTIME(clock, time)                                                          \
	do {                                                                                       \
		long result = SYS_clock_gettime;                                                   \
		__asm__ volatile("syscall"                                                         \
				 : "+a"(result), "=m"(time)                                        \
				 : "D"((long)(clock)), "S"(&(time))                                \
				 : "rcx", "r11");                                                  \
	} while (0)

#define ILLEGAL_INSTRUCTION "ud2"

/* Sets `stub` to a function's entry in the PLT, and `slot` to the word that it jumps through. */
#define FIND_PLT_ENTRY(function, stub, slot)                                                       \
	do {                                                                                       \
		int distance;                                                                      \
		__asm__("lea " #function "@PLT(%%rip), %0" : "=r"(stub));                          \
		memcpy(&distance, (stub) + 2, sizeof(distance)); /* jmp *DISTANCE(%rip) */         \
		(slot) = (stub) + 6 + distance;                                                    \
	} while (0)

/* Sets bits of the stack pointer that the processor ignores. There are none. */
#define TAG_STACK_POINTER()

/* Moves the stack pointer and back, which the compiler's CFI knows nothing of. */
#define PUSH_AND_POP() __asm__ volatile("sub $128, %%rsp; pushf; popf; add $128, %%rsp" ::: "cc")

/* Leaves a stack that has the address at which to go on at its top, for another such stack. */
#define SWAP_STACKS(from, to)                                                                      \
	__asm__ volatile("push %%rbp; lea 1f(%%rip), %%rax; push %%rax\n"                          \
			 "mov %%rsp, (%0); mov (%1), %%rsp; ret\n"                                 \
			 "1: pop %%rbp"                                                            \
			 : "+D"(from), "+S"(to)                                                    \
			 :                                                                         \
			 : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13",     \
			   "r14", "r15", "memory")

/*
 * These lay out a new fiber's context, which is to run `entry` as if `link` had called it, and give
 * its stack pointer. Without a link, `entry` is a stub that calls `callee`.
 */
static inline uintptr_t *context_on_stack(uintptr_t *top, uintptr_t entry, const uintptr_t *link,
					  uintptr_t callee)
{
	if (link)
		*--top = *link;
	else
		top[-3] = callee;
	top[-1] = entry;
	return top - 7;
}

static inline uintptr_t *context_for_swap_stacks(uintptr_t *top, uintptr_t entry)
{
	top[-1] = 0;
	top[-2] = entry;
	return top - 2;
}

static inline void context_in_record(uintptr_t *record, uintptr_t *top, uintptr_t entry,
				     uintptr_t link)
{
	*--top = link;
	record[6] = (uintptr_t)top;
	record[7] = entry;
}
