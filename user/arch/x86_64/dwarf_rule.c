/* From a row of DWARF's table to a rule: the expressions that x86-64 code is known to use. */
#include <dwarf.h>

#include "arch/dwarf_expression.h"
#include "arch/dwarf_row.h"
#include "arch/rule.h"

#define UCONTEXT_SP 160 /* the offset of rsp in a ucontext */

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
	struct dwarf_value value = { .base = row->cfa_register, .offset = row->cfa_offset };

	if (row->cfa_expression && match_plt(c, rule))
		return true;
	if (row->cfa_expression ? !dwarf_evaluate(c, &value) : row->cfa_register >= REG_COUNT)
		return false;
	rule->cfa_register = value.base;
	rule->offset = (s32)value.offset;
	rule->addend = (s16)value.addend;
	if (value.scale) {
		rule->kind = CFI_INDEXED;
		rule->other_register = value.index;
	} else if (value.is_loaded) {
		rule->kind = CFI_DEREF;
	}
	return rule->offset == value.offset && rule->addend == value.addend &&
	       (!value.scale || (value.is_loaded && value.scale == sizeof(u64)));
}

static s8 convert_saved(const struct frame_column *column, const struct cfi_rule *rule)
{
	s64 offset;

	if (column->kind == COLUMN_SAME)
		return CFI_SAME;
	if (column->kind == COLUMN_AT_OFFSET && rule->kind != CFI_REALIGNED)
		return cfi_slot_at(column->value);
	if (rule->kind == CFI_OFFSET &&
	    frame_column_is_saved_by(column, rule->cfa_register, &offset))
		return cfi_slot_at(offset - rule->offset);
	if (rule->kind == CFI_REALIGNED &&
	    frame_column_is_saved_by(column, rule->cfa_register, &offset))
		return cfi_slot_at(offset);
	/* At the ret of a realigned function, GCC still names slots that have been popped. */
	if (rule->kind == CFI_OFFSET && rule->cfa_register == REG_SP && rule->offset == 8 &&
	    frame_column_is_saved_by(column, REG_FP, &offset))
		return CFI_SAME;
	return CFI_LOST;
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
	if (row->is_signal && frame_column_is_saved_by(&row->columns[REG_SP], REG_SP, &offset)) {
		rule = cfi_rule_of_kind(CFI_SIGNAL);
		rule.offset = (s32)(offset - UCONTEXT_SP);
		return rule;
	}
	if (!convert_cfa(row, &rule))
		return cfi_rule_of_kind(CFI_UNSUPPORTED);
	/* So corosensei leads a debugger from a fiber's first frame to whoever has resumed it. */
	if (row->is_signal && rule.kind == CFI_DEREF && !convert_return(row, &rule))
		return cfi_rule_of_kind(CFI_ROOT);
	if (!convert_return(row, &rule))
		return cfi_rule_of_kind(CFI_UNSUPPORTED);
	if (rule.kind == CFI_DEREF &&
	    frame_column_is_saved_by(&row->columns[REG_FP], rule.cfa_register, &offset))
		rule.kind = CFI_REALIGNED;
	for (int i = 0; i < SAVED_COUNT; i++)
		rule.saved[i] = convert_saved(&row->columns[SAVED_REGISTER(i)], &rule);
	rule.dex_register = frame_row_dex_register(row);
	return rule;
}
