/*
 * From a row of DWARF's table to a rule for arm64. Whether the return address is signed does not
 * matter here, since the walk takes the signature off every one.
 */
#include <stdint.h>

#include "arch/arm64/saved_slots.h"
#include "arch/dwarf_expression.h"
#include "arch/dwarf_row.h"

#define PLT_PUSH_SIZE 16
#define SIGINFO_SIZE 128 /* it lies between a signal handler's sp and the ucontext */

/* A CFA that depends on the length of SVE's vectors has no rule. Most such frames use x29. */
static bool convert_cfa(const struct frame_row *row, struct cfi_rule *rule)
{
	struct cursor c = cursor_over(row->cfa_expression, row->cfa_expression_size);
	struct dwarf_value value = { .base = row->cfa_register, .offset = row->cfa_offset };

	if (row->cfa_expression ? !dwarf_evaluate(c, &value) : row->cfa_register >= REG_COUNT)
		return false;
	rule->kind = value.is_loaded ? CFI_DEREF : CFI_OFFSET;
	rule->cfa_register = value.base;
	rule->offset = (s32)value.offset;
	rule->addend = (s16)value.addend;
	return rule->offset == value.offset && rule->addend == value.addend && !value.scale;
}

/* Whether a column is saved at a known distance from the CFA. */
static bool is_in_slot(const struct frame_column *column, const struct cfi_rule *rule, s64 *offset)
{
	if (column->kind == COLUMN_AT_OFFSET)
		*offset = column->value;
	else if (rule->kind == CFI_OFFSET &&
		 frame_column_is_saved_by(column, rule->cfa_register, offset))
		*offset -= rule->offset;
	else
		return false;
	return *offset == (s32)*offset;
}

static bool convert_return(const struct frame_row *row, struct cfi_rule *rule)
{
	const struct frame_column *pc = &row->columns[row->return_column];
	const struct frame_column *sp = &row->columns[REG_SP];
	u64 holder = pc->kind == COLUMN_SAME ? row->return_column : (u64)pc->value;
	s64 offset;

	/* As in longjmp, where the caller's stack pointer is not the CFA. */
	if (sp->kind != COLUMN_SAME && (sp->kind != COLUMN_IS_OFFSET || sp->value))
		return false;
	if (pc->kind == COLUMN_SAME || pc->kind == COLUMN_IN_REGISTER) {
		rule->ra_register = holder + 1;
		return holder < REG_SP;
	}
	if (!is_in_slot(pc, rule, &offset))
		return false;
	rule->return_at = (s32)offset;
	return true;
}

/*
 * glibc's resolver of lazy binding leaves out the two words that the PLT has pushed. That shows,
 * since its return address then lies in its caller's frame. In its last instruction, it has popped
 * that slot.
 */
static void correct_for_plt(struct cfi_rule *rule)
{
	if (rule->kind != CFI_OFFSET || rule->cfa_register != REG_SP ||
	    rule->return_at != sizeof(u64) || rule->offset > INT32_MAX - PLT_PUSH_SIZE ||
	    rule->saved[0] != CFI_SAME)
		return;
	rule->offset += PLT_PUSH_SIZE;
	rule->return_at = rule->offset ? rule->return_at - PLT_PUSH_SIZE : 0;
	rule->ra_register = rule->offset ? 0 : REG_LR + 1;
}

struct cfi_rule frame_row_rule(const struct frame_row *row)
{
	struct saved_slots slots = { 0 };
	struct cfi_rule rule = { 0 };

	if (row->is_broken)
		return cfi_rule_of_kind(CFI_UNSUPPORTED);
	if (row->columns[row->return_column].kind == COLUMN_UNDEFINED)
		return cfi_rule_of_kind(CFI_ROOT);
	if (!convert_cfa(row, &rule))
		return cfi_rule_of_kind(CFI_UNSUPPORTED);
	/* The vDSO of Linux before 5.8 describes only the frame record that the kernel has made. */
	if (row->is_signal && rule.kind == CFI_OFFSET && rule.cfa_register == REG_FP &&
	    !rule.offset) {
		rule = cfi_rule_of_kind(CFI_SIGNAL);
		rule.offset = SIGINFO_SIZE;
		return rule;
	}
	if (!convert_return(row, &rule))
		return cfi_rule_of_kind(CFI_UNSUPPORTED);
	for (int i = 0; i < SAVED_COUNT; i++) {
		const struct frame_column *column = &row->columns[SAVED_REGISTER(i)];
		s64 offset;

		rule.saved[i] = column->kind == COLUMN_SAME ? CFI_SAME : CFI_LOST;
		if (is_in_slot(column, &rule, &offset))
			saved_slots_add(&slots, i, offset);
	}
	saved_slots_write(&slots, &rule);
	correct_for_plt(&rule);
	/* glibc's longjmp describes its buffer so, but the return address in that is scrambled. */
	if (rule.return_at > FRAME_RECORD_RETURN)
		return cfi_rule_of_kind(CFI_UNSUPPORTED);
	rule.dex_register = frame_row_dex_register(row);
	return rule;
}
