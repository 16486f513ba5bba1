#include "runtime/hotspot/state_row.h"

#define REGISTER_BITS (REG_COUNT - 1) /* of `hotspot_rule.how` */
#define AT_SP (HOTSPOT_AT | REG_SP)

static const u8 symbols[HOTSPOT_VALUE_COUNT] = {
	[HOTSPOT_RETURN_ADDRESS] = VALUE_RETURN_ADDRESS,
	[HOTSPOT_CALLER_SP] = VALUE_CALLER_SP,
	[HOTSPOT_CALLER_FP] = VALUE_CALLER_FP,
	[HOTSPOT_METHOD] = VALUE_METHOD,
};

/* The search for one value of a rule. */
struct search {
	const struct frame_state *state;
	struct hotspot_rule *rule;
	enum hotspot_value value;
	/* A loop can push, so sp is what the flow thinks only where there is no frame pointer. */
	int first, second;
};

static bool try_base(const struct search *search, struct value held, struct value wanted, u8 how)
{
	s64 bytes = (s64)wanted.offset - held.offset;

	if (held.symbol != wanted.symbol || bytes % 8 || bytes / 8 != (s16)(bytes / 8))
		return false;
	search->rule->how[search->value] = how;
	search->rule->words[search->value] = (s16)(bytes / 8);
	return true;
}

static bool try_register(const struct search *search, int reg, struct value wanted, u8 how)
{
	return try_base(search, search->state->registers[reg], wanted, how | reg);
}

/* Code that moves sp by an amount that varies pushes the old one. */
static bool try_pushed(const struct search *search, struct value wanted, u8 how)
{
	for (int i = 0; i <= REGISTER_BITS; i++) {
		struct value address = value_plus(search->state->registers[REG_SP], i * 8LL);

		if (try_base(search, frame_state_load(search->state, address), wanted,
			     how | HOTSPOT_VIA_SLOT | i))
			return true;
	}
	return false;
}

static bool try_pointers(const struct search *search, struct value wanted, u8 how)
{
	return try_register(search, search->first, wanted, how) ||
	       try_register(search, search->second, wanted, how);
}

/* The callee-saved registers are the last ones, and only they are known in a caller. */
static bool try_all(const struct search *search, struct value wanted, u8 how)
{
	for (int reg = REG_COUNT; reg-- > 0;) {
		if (try_register(search, reg, wanted, how))
			return true;
	}
	return false;
}

static bool try_slots(const struct search *search, bool popped,
		      bool (*try)(const struct search *search, struct value wanted, u8 how))
{
	const struct frame_state *state = search->state;
	struct value sp = state->registers[REG_SP];
	const struct slot *best = NULL;

	/* Of several copies, the highest is the one that a frame keeps. */
	for (const struct slot *slot = state->slots; slot < state->slots + SLOT_COUNT; slot++) {
		if (!value_equals(slot->content, value_of(symbols[search->value])) ||
		    frame_state_is_popped(state, slot) != popped ||
		    (best && best->address.offset > slot->address.offset))
			continue;
		if (popped && (slot->address.symbol != sp.symbol ||
			       sp.offset - slot->address.offset > ARCH_RED_ZONE))
			continue;
		if (try(search, slot->address, HOTSPOT_AT))
			best = slot;
	}
	return best;
}

static bool holds_symbol(const struct frame_state *state, unsigned symbol)
{
	bool found = false;

	for (int reg = 0; reg < REG_COUNT; reg++)
		found |= state->registers[reg].symbol == symbol;
	for (int i = 0; i < SLOT_COUNT; i++)
		found |= state->slots[i].content.symbol == symbol;
	return found;
}

static bool find(const struct search *search)
{
	struct value wanted = value_of(symbols[search->value]);

	if (search->value == HOTSPOT_METHOD && !holds_symbol(search->state, VALUE_METHOD))
		return false;
	if (search->value == HOTSPOT_CALLER_SP && try_pointers(search, wanted, HOTSPOT_IS))
		return true;
	if (try_slots(search, false, try_pointers) || try_pointers(search, wanted, HOTSPOT_IS))
		return true;
	/* Most code has no method, and is spared the longer searches. */
	if (search->value == HOTSPOT_METHOD)
		return try_all(search, wanted, HOTSPOT_IS);
	if (try_slots(search, false, try_pushed) || try_pushed(search, wanted, HOTSPOT_IS) ||
	    try_all(search, wanted, HOTSPOT_IS) || try_slots(search, false, try_all))
		return true;
	return search->value == HOTSPOT_RETURN_ADDRESS && try_slots(search, true, try_pointers);
}

/* Where a call pushes nothing, the return address is in a register unless a frame holds it. */
static bool is_before_frame(u8 how)
{
	return !ARCH_ENTRY_HEIGHT && (how & ~REGISTER_BITS) == HOTSPOT_IS;
}

static struct hotspot_row find_row(const struct frame_state *state,
				   const struct blob_traits *traits, bool is_call)
{
	struct hotspot_row row = { .start = HOTSPOT_ROW_KNOWN };
	struct search search = { state, &row.rule, 0, traits->is_nmethod ? REG_SP : REG_FP,
				 traits->is_nmethod ? REG_FP : REG_SP };
	s64 extra_words = 1;

	for (; search.value < HOTSPOT_VALUE_COUNT; search.value++) {
		if (!find(&search) && search.value == HOTSPOT_CALLER_SP && traits->sp_is_optional)
			row.rule.how[HOTSPOT_CALLER_SP] = HOTSPOT_IS | REG_SP;
	}
	/* Only a compiled method has a usual size of frame for its rows to differ from. */
	if (!traits->is_nmethod)
		return row;
	if (row.rule.how[HOTSPOT_RETURN_ADDRESS] == AT_SP)
		extra_words = row.rule.words[HOTSPOT_RETURN_ADDRESS] + 1LL - traits->frame_words;
	if (extra_words < 0 || is_before_frame(row.rule.how[HOTSPOT_RETURN_ADDRESS]))
		row.start |= HOTSPOT_ROW_PARTIAL;
	if (extra_words && is_call)
		row.start |= HOTSPOT_ROW_CALL;
	return row;
}

struct hotspot_row state_row(const struct frame_state *state, const struct blob_traits *traits,
			     bool is_call)
{
	struct value outer_fp = frame_state_load(state, state->registers[REG_FP]);

	if (HOTSPOT_NESTS_RECORDS && value_is_on_stack(outer_fp)) {
		struct frame_state outer = *state;
		struct hotspot_row row;

		outer.registers[REG_FP] = outer_fp;
		row = find_row(&outer, traits, is_call);
		row.start |= HOTSPOT_ROW_NESTED;
		if (hotspot_rule_is_built(&row.rule))
			return row;
	}
	return find_row(state, traits, is_call);
}

static bool finds_return_address(const struct frame_state *state, const struct hotspot_rule *rule)
{
	u8 how = rule->how[HOTSPOT_RETURN_ADDRESS];
	struct value value = state->registers[how & REGISTER_BITS];

	if (how & HOTSPOT_VIA_SLOT)
		value = frame_state_load(
			state, value_plus(state->registers[REG_SP], (how & REGISTER_BITS) * 8LL));
	value = value_plus(value, rule->words[HOTSPOT_RETURN_ADDRESS] * 8LL);
	return how && value_equals(how & HOTSPOT_AT ? frame_state_load(state, value) : value,
				   value_of(VALUE_RETURN_ADDRESS));
}

bool state_may_join(const struct frame_state *state, const struct hotspot_row *there,
		    const struct blob_traits *traits)
{
	u8 how = there->rule.how[HOTSPOT_RETURN_ADDRESS];
	struct hotspot_row own;

	if (!traits->is_nmethod && there->start & HOTSPOT_ROW_NESTED)
		return state_row(state, traits, false).start & HOTSPOT_ROW_NESTED;
	if (finds_return_address(state, &there->rule))
		return true;
	own = state_row(state, traits, false);
	if (!how || how & HOTSPOT_VIA_SLOT || is_before_frame(how) ||
	    !own.rule.how[HOTSPOT_RETURN_ADDRESS])
		return false;
	/* Some routines save the frame pointer a second time, and use it for data within a loop. */
	if ((how & REGISTER_BITS) != REG_SP)
		return !state->registers[how & REGISTER_BITS].symbol;
	/*
	 * C2's String.indexOf copies a short string to the stack, on one of its paths. It does so
	 * for each of its two strings, so the height may already be unknown where the paths meet
	 * again.
	 */
	return traits->is_nmethod && !((there->start | own.start) & HOTSPOT_ROW_PARTIAL) &&
	       (own.rule.how[HOTSPOT_RETURN_ADDRESS] == how ||
		frame_state_height(state) == HEIGHT_UNKNOWN);
}
