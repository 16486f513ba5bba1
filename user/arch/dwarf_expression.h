/* Evaluates the DWARF expressions of CFI as far as that is possible without a thread. */
#pragma once

#include "arch.h"
#include "base/cursor.h"

/* base + index * scale + offset; or, if `is_loaded`, the word at that address plus `addend`. */
struct dwarf_value {
	u8 base, index; /* registers. The index counts only if `scale` is not 0 */
	bool is_loaded;
	s64 scale, offset, addend;
};

/* False if the expression is damaged, or its value does not have that form. */
bool dwarf_evaluate(struct cursor expression, struct dwarf_value *out);
