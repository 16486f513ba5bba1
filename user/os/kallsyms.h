/* The names of the kernel's functions. */
#pragma once

#include "base/vec.h"

struct kernel_symbol {
	u64 address;
	u32 name, module; /* offsets in `text` */
};

/* `struct kallsyms symbols = { 0 };` is empty. */
struct kallsyms {
	VEC(struct kernel_symbol) sorted;
	VEC(char) text;
	u64 core_start, core_end; /* of the kernel proper, whose code never changes */
};

/* Fills an empty table with the symbols that there are now. That takes a tenth of a second. */
void kallsyms_read(struct kallsyms *symbols);
void kallsyms_deinit(struct kallsyms *symbols);
/*
 * Looks for a function or variable by its name, with no table. The address is 0 if the kernel hides
 * it. If there is no such name, `nearest` gets the nearest ones, which the caller frees.
 */
bool kallsyms_find_name(const char *name, u64 *address, char **nearest);
bool kallsyms_in_core(const struct kallsyms *symbols, u64 address);
/* The function at an address, or NULL. Its module is "" for the kernel proper. */
const char *kallsyms_find(const struct kallsyms *symbols, u64 address, const char **module);
