#include "arch/dwarf_row.h"

#include <dwarf.h>

#include "arch/dwarf_expression.h"

/* Whether an expression comes to "register + offset". */
static bool is_register_sum(struct cursor expression, u8 *reg, s64 *offset)
{
	struct dwarf_value value;

	if (!dwarf_evaluate(expression, &value) || value.scale || value.is_loaded)
		return false;
	*reg = value.base;
	*offset = value.offset;
	return *offset == (s32)*offset;
}

bool frame_column_is_saved_by(const struct frame_column *column, u8 base, s64 *offset)
{
	u8 reg;

	return column->kind == COLUMN_AT_EXPRESSION &&
	       is_register_sum(cursor_over(column->expression, column->expression_size), &reg,
			       offset) &&
	       reg == base;
}

/* ART marks the register of its dex pc with "push 'DEX1', drop" (cfi_asm_support.h). */
u8 frame_row_dex_register(const struct frame_row *row)
{
	static const u8 mark[] = { DW_OP_const4u, 'D', 'E', 'X', '1', DW_OP_drop };

	for (int i = 0; i < REG_COUNT; i++) {
		const struct frame_column *column = &row->columns[i];
		struct cursor c;
		const u8 *found;
		s64 offset;
		u8 reg;

		if (column->kind != COLUMN_IS_EXPRESSION)
			continue;
		c = cursor_over(column->expression, column->expression_size);
		found = cursor_bytes(&c, sizeof(mark));
		if (found && !memcmp(found, mark, sizeof(mark)) &&
		    is_register_sum(c, &reg, &offset))
			return reg + 1;
	}
	return 0;
}
