/* What the readers of ELF files need to know about the processor. */
#pragma once

#include <stddef.h>

#include "tls.h"

/* The `e_machine` of the files whose code can run here. */
u16 machine_elf_number(void);

/* Turns symbol plus addend into what a relocation stores at `place`, and returns its size. */
size_t machine_relocate(u32 type, u64 place, u64 *value);

/* Whether a relocation stores the result of calling the resolver that its addend names. */
bool machine_relocation_calls_resolver(u32 type);
/* Whether it stores its addend plus the address at which the file is loaded. */
bool machine_relocation_is_relative(u32 type);
/* What it stores of a thread-local variable, or TLS_NONE. */
enum tls_access machine_relocation_tls_access(u32 type);
/* The offset from the thread pointer of an executable's own block, given its segment PT_TLS. */
u64 machine_executable_tls(u64 address, u64 size, u64 alignment);

/* The sizes that a PLT entry can have, rising, and then 0. */
extern const u8 machine_plt_entry_sizes[];
#define PLT_ENTRY_SIZE_LIMIT 32
/* The address of the GOT slot that the PLT entry in `code` jumps through, or 0. */
u64 machine_plt_slot(const u8 *code, size_t size, u64 address);

/*
 * Calls `visit` with each address that the code at `address` seems to load into a register. This
 * only searches its bytes, so a few are false. Constants count only in code that `is_fixed`.
 */
void machine_each_loaded_address(const u8 *code, size_t size, u64 address, bool is_fixed,
				 void (*visit)(void *arg, u64 loaded), void *arg);

/* Whether such a search finds a load of the stack pointer from outside the frame. */
bool machine_may_load_sp(const u8 *code, size_t size);

#define CONTEXT_START_PATTERN_SIZE 12
/* Whether this is the start of the code that glibc's makecontext makes its coroutines return to. */
bool machine_starts_context(const u8 code[CONTEXT_START_PATTERN_SIZE]);
