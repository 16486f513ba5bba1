/* Turns the state of a frame into the rule that leads to its caller on arm64. */
#include <stdlib.h>

#include "arch/arm64/saved_slots.h"
#include "arch/context_rule.h"

/*
 * The first slot at `base` that holds this symbol, since later copies are variables. There is no
 * red zone below sp.
 */
static const struct slot *find_slot_with(const struct frame_state *state, unsigned symbol,
					 unsigned base)
{
	for (const struct slot *slot = state->slots; slot < state->slots + SLOT_COUNT; slot++) {
		if (value_equals(slot->content, value_of(symbol)) && slot->address.symbol == base &&
		    !frame_state_is_popped(state, slot))
			return slot;
	}
	return NULL;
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

/* Assembly that realigns its stack may keep the old stack pointer in the new frame. */
static bool follow_link(const struct frame_state *state, u8 reg, struct cfi_rule *rule)
{
	struct value base = state->registers[reg];
	const struct slot *link = NULL;

	for (const struct slot *slot = state->slots; slot < state->slots + SLOT_COUNT; slot++) {
		if (base.symbol >= VALUE_MOVED_SP && slot->address.symbol == base.symbol &&
		    slot->content.symbol == VALUE_CALLER_SP &&
		    abs(slot->content.offset) <= INT16_MAX && !frame_state_is_popped(state, slot) &&
		    (!link || slot->content.offset < link->content.offset))
			link = slot;
	}
	if (!link)
		return false;
	rule->kind = CFI_DEREF;
	rule->cfa_register = reg;
	rule->offset = link->address.offset - base.offset;
	rule->addend = (s16)-link->content.offset;
	return true;
}

static bool find_cfa(const struct frame_state *state, struct cfi_rule *rule)
{
	/* A true frame pointer holds on every path, also on those that were not followed. */
	if (value_equals(frame_state_load(state, state->registers[REG_FP]),
			 value_of(VALUE_CALLER_FP)) &&
	    count_from(state, REG_FP, rule))
		return true;
	if (count_from(state, REG_SP, rule))
		return true;
	for (int i = 0; i < SAVED_COUNT; i++) {
		if (count_from(state, SAVED_REGISTER(i), rule))
			return true;
	}
	if (follow_link(state, REG_SP, rule))
		return true;
	for (int reg = 0; reg < REG_COUNT; reg++) {
		if (count_from(state, reg, rule))
			return true;
	}
	return false;
}

/* A slot is best, and the link register is worst, since a call overwrites it. */
static bool find_return_address(const struct frame_state *state, struct cfi_rule *rule)
{
	const struct slot *slot = find_slot_with(state, VALUE_RETURN_ADDRESS, VALUE_CALLER_SP);

	if (slot) {
		rule->return_at = slot->address.offset;
		return true;
	}
	for (int reg = 0; reg <= REG_LR; reg++) {
		if (value_equals(state->registers[reg], value_of(VALUE_RETURN_ADDRESS))) {
			rule->ra_register = reg + 1;
			return true;
		}
	}
	return false;
}

/* Finds each saved register in the memory of the symbol `base`, counting from `origin` in that. */
static void find_saved(const struct frame_state *state, unsigned base, s32 origin,
		       struct cfi_rule *rule)
{
	struct saved_slots slots = { 0 };

	for (int i = 0; i < SAVED_COUNT; i++) {
		const struct slot *slot = find_slot_with(state, VALUE_SAVED + i, base);
		bool is_same = value_equals(state->registers[SAVED_REGISTER(i)],
					    value_of(VALUE_SAVED + i));

		rule->saved[i] = is_same ? CFI_SAME : CFI_LOST;
		if (slot)
			saved_slots_add(&slots, i, slot->address.offset - origin);
	}
	saved_slots_write(&slots, rule);
}

/* glibc's swapcontext keeps its return address nowhere but in the context that it is saving. */
static bool find_in_context(const struct frame_state *state, struct cfi_rule *rule)
{
	const struct slot *slot = find_slot_with(state, VALUE_RETURN_ADDRESS, VALUE_CONTEXT);

	for (int reg = 0; slot && rule->kind == CFI_OFFSET && reg < REG_SP; reg++) {
		struct value holder = state->registers[reg];

		if (holder.symbol != VALUE_CONTEXT ||
		    abs(slot->address.offset - holder.offset) > INT16_MAX)
			continue;
		rule->kind = CFI_SWAP;
		rule->loads_pc = true;
		rule->other_register = reg;
		rule->addend = (s16)(slot->address.offset - holder.offset);
		find_saved(state, VALUE_CONTEXT, holder.offset, rule);
		return true;
	}
	return false;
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
	if (!find_return_address(state, &rule))
		return find_in_context(state, &rule) ? rule : cfi_rule_of_kind(CFI_UNSUPPORTED);
	find_saved(state, VALUE_CALLER_SP, 0, &rule);
	return rule;
}

static bool finds_return_address(const struct frame_state *state, const struct cfi_rule *rule)
{
	struct value slot = value_plus(value_of(VALUE_CALLER_SP), rule->return_at);

	if (rule->ra_register)
		return value_equals(state->registers[rule->ra_register - 1],
				    value_of(VALUE_RETURN_ADDRESS));
	return -(s64)rule->return_at <= frame_state_height(state) &&
	       value_equals(frame_state_load(state, slot), value_of(VALUE_RETURN_ADDRESS));
}

bool frame_state_fits(const struct frame_state *state, const struct cfi_rule *rule)
{
	struct cfi_rule own = { 0 };

	if (rule->kind == CFI_OFFSET)
		count_from(state, rule->cfa_register, &own);
	else if (rule->kind == CFI_DEREF)
		follow_link(state, rule->cfa_register, &own);
	else
		return rule->kind == (state->is_root ? CFI_ROOT : CFI_NONE);
	return own.kind == rule->kind && own.offset == rule->offset && own.addend == rule->addend &&
	       finds_return_address(state, rule);
}

static bool is_unchanged(const struct term registers[REG_COUNT], u8 reg)
{
	return registers[reg].kind == TERM_SUM && registers[reg].reg == reg &&
	       !registers[reg].offset;
}

static bool uses_other_register(const struct cfi_rule *rule)
{
	for (int i = 0; i < SAVED_COUNT; i++) {
		if (rule->saved[i] > CFI_SAME)
			return true;
	}
	return rule->loads_pc;
}

/*
 * The context may be at a function's start, or in a leaf, and then needs its link register. glibc's
 * swapcontext goes on with its return address in x1.
 */
void context_rule_complete(struct cfi_rule *rule, const struct term registers[REG_COUNT])
{
	struct term link = registers[REG_LR], x1 = registers[REG_X(1)];

	if (!uses_other_register(rule))
		rule->other_register = link.kind == TERM_LOAD ? link.reg
				       : x1.kind == TERM_LOAD ? x1.reg
							      : REG_SP;
	rule->keeps_link = is_unchanged(registers, REG_LR);
	rule->loads_link = link.kind == TERM_LOAD && link.reg == rule->other_register;
	rule->return_at = rule->loads_link ? (s32)link.offset : 0;
	rule->keeps_x1 = is_unchanged(registers, REG_X(1));
	rule->loads_x1 = x1.kind == TERM_LOAD && x1.reg == rule->other_register &&
			 (u64)x1.offset == arch_signal_register(0, REG_X(1));
}
