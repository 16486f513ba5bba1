/* See machine.h. */
#pragma once

#define JIT_MACHINE EM_AARCH64
#define CIE_BYTES 20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 30, 1, 0x1b, 0x0c, 31, 0
#define RETURN_SIZE 4
#define ENTRY_HEIGHT 0
#define FRAME 0x40

/* mov w0, #0x20000; 1: subs w0, w0, #1; b.ne 1b */
#define LOOP "\x40\x00\xa0\x52\x00\x04\x00\x71\xe1\xff\xff\x54"
#define RETURN "\xc0\x03\x5f\xd6"

/* stp x29, x30, [sp, #-16]!; mov x29, sp; ...; ldp x29, x30, [sp], #16 */
static const char with_pointer[] =
	"\xfd\x7b\xbf\xa9\xfd\x03\x00\x91" LOOP "\xfd\x7b\xc1\xa8" RETURN;
/* sub sp, sp, #0x40; ...; add sp, sp, #0x40 */
static const char without_pointer[] = "\xff\x03\x01\xd1" LOOP "\xff\x03\x01\x91" RETURN;

static inline uint64_t read_cycles(void)
{
	uint64_t count;

	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(count));
	return count;
}
