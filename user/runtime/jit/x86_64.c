#include <elf.h>

#include "runtime/jit/machine.h"

u64 jit_machine_cycles(void)
{
	return __builtin_ia32_rdtsc();
}

bool jit_machine_is_ours(u32 elf_machine)
{
	return elf_machine == EM_X86_64;
}
