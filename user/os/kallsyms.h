/* The names of the kernel's functions. */
#pragma once

#include "base/vec.h"

struct kernel_symbol {
	u64 address;
	u32 name, module; /* offsets in `text` */
};

/* `struct kallsyms symbols = { 0 };` reads them when they are first asked for. */
struct kallsyms {
	VEC(struct kernel_symbol) sorted;
	VEC(char) text;
	bool read;
};

void kallsyms_deinit(struct kallsyms *symbols);
/* The function at an address, or NULL. Its module is "" for the kernel proper. */
const char *kallsyms_find(struct kallsyms *symbols, u64 address, const char **module);
