/* Turns the state of a frame into the rule that leads to its caller on x86-64. */
#include <stdlib.h>

#include "arch/context_rule.h"
#include "arch/rule.h"

/* The highest slot that holds the caller's SAVED_REGISTER(i) and whose address has this symbol. */
static const struct slot *find_saved_slot(const struct frame_state *state, int i, unsigned symbol)
{
	const struct slot *best = NULL;

	for (const struct slot *slot = state->slots; slot < state->slots + SLOT_COUNT; slot++) {
		if (value_equals(slot->content, value_of(VALUE_SAVED + i)) &&
		    slot->address.symbol == symbol &&
		    (!best || slot->address.offset > best->address.offset))
			best = slot;
	}
	return best;
}

static bool count_from(const struct frame_state *state, u8 reg, struct cfi_rule *rule)
{
	if (state->registers[reg].symbol != VALUE_CALLER_SP)
		return false;
	rule->kind = CFI_OFFSET;
	rule->cfa_register = reg;
	rule->offset = -state->registers[reg].offset;
	return true;
}

/* Whether the slot is in the realigned frame that `base` points to, and leads to the old stack. */
static bool is_link(const struct frame_state *state, const struct slot *slot, struct value base)
{
	return base.symbol >= VALUE_MOVED_SP && slot->address.symbol == base.symbol &&
	       slot->content.symbol == VALUE_CALLER_SP && abs(slot->content.offset) <= INT16_MAX &&
	       !frame_state_is_popped(state, slot);
}

static bool follow_link(const struct frame_state *state, u8 reg, struct cfi_rule *rule)
{
	struct value base = state->registers[reg];
	const struct slot *link = NULL, *fp = find_saved_slot(state, 0, base.symbol);

	/* Of several, the one that points lowest is the old stack pointer, or the CFA itself. */
	for (const struct slot *slot = state->slots; slot < state->slots + SLOT_COUNT; slot++) {
		if (is_link(state, slot, base) &&
		    (!link || slot->content.offset < link->content.offset))
			link = slot;
	}
	if (!link)
		return false;
	rule->kind = fp && !frame_state_is_popped(state, fp) ? CFI_REALIGNED : CFI_DEREF;
	rule->cfa_register = reg;
	rule->offset = link->address.offset - base.offset;
	rule->addend = (s16)-link->content.offset;
	return true;
}

static bool find_cfa(const struct frame_state *state, struct cfi_rule *rule)
{
	const struct slot *fp = find_saved_slot(state, 0, VALUE_CALLER_SP);

	/* A true frame pointer holds on every path, also on those that were not followed. */
	if (fp && value_equals(state->registers[REG_FP], fp->address))
		return count_from(state, REG_FP, rule);
	if (count_from(state, REG_SP, rule) || follow_link(state, REG_FP, rule) ||
	    follow_link(state, REG_SP, rule))
		return true;
	for (int i = 0; i < SAVED_COUNT; i++) {
		if (count_from(state, SAVED_REGISTER(i), rule))
			return true;
	}
	for (int reg = 0; reg < REG_COUNT; reg++) {
		if (count_from(state, reg, rule))
			return true;
	}
	return false;
}

static s8 find_saved(const struct frame_state *state, int i, const struct cfi_rule *rule)
{
	bool is_realigned = rule->kind == CFI_REALIGNED;
	struct value base =
		is_realigned ? state->registers[rule->cfa_register] : value_of(VALUE_CALLER_SP);
	const struct slot *slot = find_saved_slot(state, i, base.symbol);

	if (value_equals(state->registers[SAVED_REGISTER(i)], value_of(VALUE_SAVED + i)) &&
	    (!slot || is_realigned || frame_state_is_popped(state, slot) ||
	     -slot->address.offset > frame_state_height(state)))
		return CFI_SAME;
	return (s8)(slot ? cfi_slot_at(slot->address.offset - base.offset) : CFI_LOST);
}

void cfi_rule_set_return_register(struct cfi_rule *rule, u8 reg)
{
	rule->ra_register = reg + 1;
}

struct cfi_rule frame_state_rule(const struct frame_state *state)
{
	struct cfi_rule rule = { 0 };

	if (state->is_root)
		return cfi_rule_of_kind(CFI_ROOT);
	if (!find_cfa(state, &rule))
		return cfi_rule_of_kind(CFI_UNSUPPORTED);
	/* The return address has been popped, as in vfork. */
	if (frame_state_height(state) < 8) {
		for (int reg = 0; reg < REG_COUNT; reg++) {
			if (value_equals(state->registers[reg], value_of(VALUE_RETURN_ADDRESS)))
				rule.ra_register = reg + 1;
		}
		if (!rule.ra_register)
			return cfi_rule_of_kind(CFI_UNSUPPORTED);
	}
	for (int i = 0; i < SAVED_COUNT; i++)
		rule.saved[i] = find_saved(state, i, &rule);
	return rule;
}

bool frame_state_fits(const struct frame_state *state, const struct cfi_rule *rule)
{
	struct cfi_rule own = { .kind = state->is_root ? CFI_ROOT : CFI_NONE };

	if (rule->kind == CFI_OFFSET)
		count_from(state, rule->cfa_register, &own);
	else if (rule->kind == CFI_DEREF || rule->kind == CFI_REALIGNED)
		follow_link(state, rule->cfa_register, &own);
	return own.kind == rule->kind && own.offset == rule->offset && own.addend == rule->addend;
}

/* A context's return address is on its stack, so nothing is missing. */
void context_rule_complete(struct cfi_rule *rule UNUSED,
			   const struct term registers[REG_COUNT] UNUSED)
{
}
