/* The assembly of the core workloads, for arm64. machine_x86_64.h describes each part. */
#pragma once

#define CONTEXT_SP(context) ((context)->uc_mcontext.sp)

static inline long call(long number, long a, const void *b, const void *d)
{
	register long x0 __asm__("x0") = a, x2 __asm__("x2") = 1, x4 __asm__("x4") = 1;
	register long x5 __asm__("x5") = 0, x8 __asm__("x8") = number;
	register const void *x1 __asm__("x1") = b, *x3 __asm__("x3") = d;

	__asm__ volatile("svc #0"
			 : "+r"(x0)
			 : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8)
			 : "memory");
	return x0;
}

static const unsigned loop_code[] __attribute__((unused)) = {
	0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
	0xaa0003fd, /* mov x29, x0 */
	0x52a001e1, /* mov w1, #0xf0000 */
	0x71000421, /* subs w1, w1, #1 */
	0x54ffffe1, /* b.ne the subs */
	0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
	0xd65f03c0, /* ret */
};

#define LOOP_CODE_MIDDLE 16
