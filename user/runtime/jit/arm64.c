#include <elf.h>

#include "runtime/jit/machine.h"

/* The virtual count of the generic timer. The barrier keeps it from being read early. */
u64 jit_machine_cycles(void)
{
	u64 count;

	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(count));
	return count;
}

bool jit_machine_is_ours(u32 elf_machine)
{
	return elf_machine == EM_AARCH64;
}
