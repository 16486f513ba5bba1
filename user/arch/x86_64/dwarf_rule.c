/* From a row of DWARF's table to a rule: the expressions that x86-64 code is known to use. */
#include <dwarf.h>

#include "arch/dwarf_row.h"
#include "arch/rule.h"
#include "base/cursor.h"

#define UCONTEXT_SP 160 /* the offset of rsp in a ucontext */

/* Reads "register + offset". */
static bool read_register_sum(struct cursor *c, u8 *reg, s64 *offset)
{
	u8 opcode = cursor_u8(c);
	u64 number = opcode == DW_OP_bregx ? cursor_uleb(c) : (u64)opcode - DW_OP_breg0;

	*reg = number;
	*offset = cursor_sleb(c);
	return !c->failed && number < REG_COUNT && *offset == (s32)*offset;
}

/* Reads "+ constant", or nothing. */
static s64 read_addend(struct cursor *c)
{
	u8 opcode;
	u64 value;

	if (!cursor_left(c))
		return 0;
	opcode = cursor_u8(c);
	value = cursor_leb(c, opcode == DW_OP_consts);
	if (opcode == DW_OP_consts || opcode == DW_OP_constu)
		c->failed |= cursor_u8(c) != DW_OP_plus;
	else
		c->failed |= opcode != DW_OP_plus_uconst;
	return (s64)value;
}

/* sp + 8 + ((pc & 15) >= N) * 8: a lazy PLT entry has pushed its index from byte N on. */
static bool match_plt(struct cursor c, struct cfi_rule *rule)
{
	static const u8 head[] = { DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and };
	static const u8 tail[] = { DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus };
	const u8 *found_head = cursor_bytes(&c, sizeof(head));
	u8 threshold = cursor_u8(&c) - DW_OP_lit0;
	const u8 *found_tail = cursor_bytes(&c, sizeof(tail));

	if (!found_tail || cursor_left(&c) || threshold > 16 ||
	    memcmp(found_head, head, sizeof(head)) != 0 ||
	    memcmp(found_tail, tail, sizeof(tail)) != 0)
		return false;
	rule->kind = CFI_PLT;
	rule->cfa_register = REG_SP;
	rule->offset = threshold;
	return true;
}

static bool convert_cfa(const struct frame_row *row, struct cfi_rule *rule)
{
	struct cursor c = cursor_over(row->cfa_expression, row->cfa_expression_size);
	s64 offset, addend = 0;

	if (!row->cfa_expression) {
		rule->cfa_register = row->cfa_register;
		rule->offset = (s32)row->cfa_offset;
		return row->cfa_register < REG_COUNT && rule->offset == row->cfa_offset;
	}
	if (match_plt(c, rule))
		return true;
	if (!read_register_sum(&c, &rule->cfa_register, &offset))
		return false;
	if (cursor_left(&c)) {
		if (cursor_u8(&c) != DW_OP_deref)
			return false;
		rule->kind = CFI_DEREF;
		addend = read_addend(&c);
	}
	rule->offset = (s32)offset;
	rule->addend = (s16)addend;
	return !c.failed && !cursor_left(&c) && rule->addend == addend;
}

/* Whether a column is saved at an offset from the register `base`. */
static bool is_saved_by(const struct frame_column *column, u8 base, s64 *offset)
{
	struct cursor c;
	u8 reg;

	if (column->kind != COLUMN_AT_EXPRESSION)
		return false;
	c = cursor_over(column->expression, column->expression_size);
	return read_register_sum(&c, &reg, offset) && !cursor_left(&c) && reg == base;
}

static s8 convert_saved(const struct frame_column *column, const struct cfi_rule *rule)
{
	s64 offset;

	if (column->kind == COLUMN_SAME)
		return CFI_SAME;
	if (column->kind == COLUMN_AT_OFFSET && rule->kind != CFI_REALIGNED)
		return cfi_slot_at(column->value);
	if (rule->kind == CFI_REALIGNED && is_saved_by(column, rule->cfa_register, &offset))
		return cfi_slot_at(offset);
	/* At the ret of a realigned function, GCC still names slots that have been popped. */
	if (rule->kind == CFI_OFFSET && rule->cfa_register == REG_SP && rule->offset == 8 &&
	    is_saved_by(column, REG_FP, &offset))
		return CFI_SAME;
	return CFI_LOST;
}

/* ART marks the register of its dex pc with "push 'DEX1', drop" (cfi_asm_support.h). */
static u8 find_dex_register(const struct frame_row *row)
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
		    read_register_sum(&c, &reg, &offset))
			return reg + 1;
	}
	return 0;
}

static bool convert_return(const struct frame_row *row, struct cfi_rule *rule)
{
	const struct frame_column *pc = &row->columns[row->return_column];
	const struct frame_column *sp = &row->columns[REG_SP];

	/* As in longjmp, where the caller's stack pointer is not the CFA. */
	if (sp->kind != COLUMN_SAME && (sp->kind != COLUMN_IS_OFFSET || sp->value))
		return false;
	if (pc->kind == COLUMN_IN_REGISTER && (u64)pc->value < REG_COUNT) {
		rule->ra_register = pc->value + 1;
		return true;
	}
	return pc->kind == COLUMN_AT_OFFSET && pc->value == -8;
}

struct cfi_rule frame_row_rule(const struct frame_row *row)
{
	struct cfi_rule rule = { .kind = CFI_OFFSET };
	s64 offset;

	if (row->is_broken)
		return cfi_rule_of_kind(CFI_UNSUPPORTED);
	if (row->columns[row->return_column].kind == COLUMN_UNDEFINED)
		return cfi_rule_of_kind(CFI_ROOT);
	if (row->is_signal && is_saved_by(&row->columns[REG_SP], REG_SP, &offset)) {
		rule = cfi_rule_of_kind(CFI_SIGNAL);
		rule.offset = (s32)(offset - UCONTEXT_SP);
		return rule;
	}
	if (!convert_cfa(row, &rule) || !convert_return(row, &rule))
		return cfi_rule_of_kind(CFI_UNSUPPORTED);
	if (rule.kind == CFI_DEREF &&
	    is_saved_by(&row->columns[REG_FP], rule.cfa_register, &offset))
		rule.kind = CFI_REALIGNED;
	for (int i = 0; i < SAVED_COUNT; i++)
		rule.saved[i] = convert_saved(&row->columns[SAVED_REGISTER(i)], &rule);
	rule.dex_register = find_dex_register(row);
	return rule;
}
