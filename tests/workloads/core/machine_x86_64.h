/* The assembly of the core workloads, for x86-64. */
#pragma once

#define CONTEXT_SP(context) ((context)->uc_mcontext.gregs[REG_RSP])

/* A system call without libc, with the arguments (a, b, 1, d, 1, 0). */
static inline long call(long number, long a, const void *b, const void *d)
{
	register const void *r10 __asm__("r10") = d;
	register long r8 __asm__("r8") = 1, r9 __asm__("r9") = 0;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(1L), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
}

/* Counts down from a million with rbp set to its argument. */
static const unsigned char loop_code[] __attribute__((unused)) = {
	0x55,			      /* push rbp */
	0x48, 0x89, 0xfd,	      /* mov rbp, rdi */
	0xb9, 0x40, 0x42, 0x0f, 0x00, /* mov ecx, 1000000 */
	0xff, 0xc9,		      /* dec ecx */
	0x75, 0xfc,		      /* jnz the dec */
	0x5d,			      /* pop rbp */
	0xc3,			      /* ret */
};

#define LOOP_CODE_MIDDLE 11 /* the offset of an instruction in the loop */
