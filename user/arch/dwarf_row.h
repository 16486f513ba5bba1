/* One row of the table that DWARF's call frame information describes, and the rule for it. */
#pragma once

#include "cfi.h"

/* The columns that are kept: the general registers, and one for the return address. */
#define FRAME_COLUMN_COUNT (REG_COUNT + 1)

enum column_kind {
	COLUMN_SAME,
	COLUMN_UNDEFINED,
	COLUMN_AT_OFFSET,     /* saved at CFA + value */
	COLUMN_IS_OFFSET,     /* it is CFA + value */
	COLUMN_IN_REGISTER,   /* held by the register `value` */
	COLUMN_AT_EXPRESSION, /* saved where the expression says */
	COLUMN_IS_EXPRESSION, /* it is what the expression says */
};

struct frame_column {
	union {
		s64 value;
		const u8 *expression;
	};
	u32 expression_size;
	u8 kind;
};

struct frame_row {
	const u8 *cfa_expression; /* or NULL for register + offset */
	u32 cfa_expression_size;
	u64 cfa_register;
	s64 cfa_offset;
	struct frame_column columns[FRAME_COLUMN_COUNT];
	u8 return_column;
	bool is_signal;
	bool is_broken; /* the instructions made no sense, so nothing else here does */
};

/* Whether the frame saves a register that its caller does not expect back, as an unwinder does. */
static inline bool frame_row_saves_scratch(const struct frame_row *row)
{
	return row->columns[__builtin_ctz(~(SAVED_MASK | 1U << REG_SP))].kind == COLUMN_AT_OFFSET;
}

/* Whether an expression says that a column is saved at an offset from the register `base`. */
bool frame_column_is_saved_by(const struct frame_column *column, u8 base, s64 *offset);
/* A value for `cfi_rule.dex_register`. */
u8 frame_row_dex_register(const struct frame_row *row);

/* CFI_UNSUPPORTED if no rule says what the row says. This is particular to the processor. */
struct cfi_rule frame_row_rule(const struct frame_row *row);
