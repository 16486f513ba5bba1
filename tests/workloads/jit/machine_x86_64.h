/* See machine.h. */
#pragma once

#define JIT_MACHINE EM_X86_64
#define CIE_BYTES 20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, 0x0c, 7, 8, 0x90, 1
#define RETURN_SIZE 1
#define ENTRY_HEIGHT 8
#define FRAME 0x38

/* mov $100000, %ecx; 1: dec %ecx; jnz 1b */
#define LOOP "\xb9\xa0\x86\x01\x00\xff\xc9\x75\xfc"

static const char with_pointer[] = "\x55\x48\x89\xe5" LOOP "\x5d\xc3";
static const char without_pointer[] = "\x48\x83\xec\x38" LOOP "\x48\x83\xc4\x38\xc3";

static inline uint64_t read_cycles(void)
{
	return __builtin_ia32_rdtsc();
}
