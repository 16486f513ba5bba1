/* What the readers of a JIT's files need to know about the processor. */
#pragma once

#include "types.h"

/* The counter by which a jitdump may date its records. */
u64 jit_machine_cycles(void);
/* Whether code for this ELF `e_machine` runs here. */
bool jit_machine_is_ours(u32 elf_machine);
