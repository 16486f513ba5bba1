/* What the readers of objects need to know about the processor. The x86_*.c files implement it. */
#pragma once

#include "cfi.h"
#include "object/elf_file.h"

#define MACHINE_ELF EM_X86_64
/* DWARF's columns: the general registers and the return address. */
#define MACHINE_COLUMNS (REG_COUNT + 1)

struct frame_row;

/* Turns symbol plus addend into what a relocation stores at `place`, and returns its size. */
size_t machine_relocate(u32 type, u64 place, u64 *value);

/* The address of the GOT slot that the PLT entry in `code` jumps through, or 0. */
u64 machine_plt_slot(const u8 *code, size_t size, u64 address);

/* Whether glibc's makecontext makes its coroutines return to the code at this address. */
bool machine_is_context_start(const struct elf_file *file, u64 address);

/* The rule that says what a row of DWARF's table says. */
struct cfi_rule machine_rule(const struct frame_row *row);

/* A rule of a kind that needs no more than that, with no register saved. */
static inline struct cfi_rule cfi_rule_of_kind(enum cfi_kind kind)
{
	struct cfi_rule rule = { .kind = kind };

	if (kind != CFI_NONE)
		memset(rule.saved, CFI_SAME, sizeof(rule.saved));
	return rule;
}

/* A value for `cfi_rule.saved`, from an offset in bytes. */
static inline s8 cfi_slot_at(s64 offset)
{
	s64 words = offset / 8;

	return (s8)(offset % 8 || words <= CFI_SAME || words > 127 ? CFI_LOST : words);
}
