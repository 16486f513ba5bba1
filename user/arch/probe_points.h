/* What the search for a uprobe's place must know about the architecture. */
#pragma once

#include "types.h"

/* The folders that hold this architecture's libraries, separated by colons. */
extern const char arch_library_folders[];
/* The most bytes that one instruction takes. */
extern const size_t arch_longest_instruction;

/* Whether an instruction starts `offset` bytes into `code`. */
bool arch_starts_instruction(const u8 *code, size_t size, u64 offset);
