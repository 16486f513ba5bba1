/*
 * Checks a function's CFI against its instructions, and corrects it. Hand-written CFI often leaves
 * out a push or an epilogue, and hardly any says what happens when the code switches stacks.
 */
#pragma once

#include "object/elf_file.h"
#include "cfi.h"

struct cfi_row {
	u64 address;
	struct cfi_rule rule;
};

/* In rising order. The first is at the function's start. */
typedef VEC(struct cfi_row) cfi_row_list;

/* Whether the rows show a frame that is built and taken down again. */
bool cfi_rows_have_epilogue(const cfi_row_list *rows);

/*
 * `code` holds the bytes of `function`. Rows that the instructions refute are replaced with what
 * those show, or else with CFI_UNSUPPORTED. Sets CFI_MAY_BE_ENTRY if the function never returns or
 * `is_pointed_to`. Returns whether any row was refuted.
 */
bool cfi_audit(const u8 *code, struct address_range function, bool is_pointed_to,
	       cfi_row_list *rows);
