#include "arch/frame_state.h"

#include "base/util.h"

_Static_assert(SYMBOL_BITS == 6, "a u64 has a bit for each symbol");
_Static_assert(SLOT_COUNT <= 32, "`popped` has a bit for each slot");

static void mark_popped(struct frame_state *state)
{
	struct value sp = state->registers[REG_SP];

	for (int i = 0; i < SLOT_COUNT; i++) {
		struct value address = state->slots[i].address;

		if (address.symbol == sp.symbol && address.offset < sp.offset)
			state->popped |= 1U << i;
	}
}

static void vacate(struct frame_state *state, size_t index)
{
	state->slots[index] = (struct slot){ 0 };
	state->popped &= ~(1U << index);
}

/*
 * Forgets a part of the stack that sp has left for good. Its symbol is then free again, so code in
 * a loop gets the same one on each turn, and the turns' states can be merged without loss.
 */
static void forget_symbol(struct frame_state *state, unsigned symbol)
{
	for (int reg = 0; reg < REG_COUNT; reg++) {
		if (state->registers[reg].symbol == symbol)
			state->registers[reg] = value_of(VALUE_UNKNOWN);
	}
	for (int i = 0; i < SLOT_COUNT; i++) {
		if (state->slots[i].address.symbol == symbol ||
		    state->slots[i].content.symbol == symbol)
			vacate(state, i);
	}
}

/*
 * The lowest symbol that the state does not use. Two paths may give one symbol to different stack
 * pointers. That does no harm: a merge keeps only what both of them say about it.
 */
static struct value new_stack_pointer(struct frame_state *state)
{
	u64 used = (1ULL << VALUE_MOVED_SP) - 1;

	for (int reg = 0; reg < REG_COUNT; reg++)
		used |= reg == REG_SP ? 0 : 1ULL << state->registers[reg].symbol;
	for (int i = 0; i < SLOT_COUNT; i++)
		used |= 1ULL << state->slots[i].address.symbol |
			1ULL << state->slots[i].content.symbol;
	/* Only made-up code uses them all. */
	if (!~used) {
		forget_symbol(state, VALUE_MOVED_SP);
		return value_of(VALUE_MOVED_SP);
	}
	return value_of(__builtin_ctzll(~used));
}

void frame_state_set(struct frame_state *state, u8 reg, struct value value)
{
	if (reg == REG_SP) {
		if (value.symbol == VALUE_CALLER_SP &&
		    state->registers[reg].symbol >= VALUE_MOVED_SP)
			forget_symbol(state, state->registers[reg].symbol);
		state->registers[reg] = value.symbol && value.symbol != VALUE_CONSTANT
						? value
						: new_stack_pointer(state);
		mark_popped(state);
	} else if (reg != NO_REGISTER) {
		state->registers[reg] = value;
	}
}

static const struct slot *find_slot(const struct frame_state *state, struct value address)
{
	for (int i = 0; address.symbol && i < SLOT_COUNT; i++) {
		if (!memcmp(&state->slots[i].address, &address, sizeof(address)))
			return &state->slots[i];
	}
	return NULL;
}

struct value frame_state_load(const struct frame_state *state, struct value address)
{
	const struct slot *slot = find_slot(state, address);

	return slot ? slot->content : value_of(VALUE_UNKNOWN);
}

/* How much a slot helps to find the caller. Most pointers that code stores are to its locals. */
static int worth(struct slot slot)
{
	if (!value_is_on_stack(slot.address))
		return 1;
	if (!value_is_on_stack(slot.content))
		return slot.content.offset ? 1 : 3;
	return slot.content.symbol == slot.address.symbol ? 1 : 2;
}

/* A vacant slot; else a popped one, or one that is worth less than `wanted`; else -1. */
static int choose_slot(const struct frame_state *state, struct slot wanted)
{
	int choice = -1, least = worth(wanted);

	for (int i = 0; i < SLOT_COUNT; i++) {
		int own = state->popped >> i & 1 ? 0 : worth(state->slots[i]);

		if (!state->slots[i].address.symbol)
			return i;
		if (own < least) {
			choice = i;
			least = own;
		}
	}
	return choice;
}

void frame_state_store(struct frame_state *state, struct value address, struct value content)
{
	const struct slot *old = find_slot(state, address);
	struct slot slot = { address, content };
	int index;

	if (old) {
		/* Code that overwrites its return address will return to the new one. */
		if (value_equals(old->content, value_of(VALUE_RETURN_ADDRESS)) &&
		    !frame_state_is_popped(state, old))
			return;
		vacate(state, old - state->slots);
	}
	index = address.symbol && content.symbol ? choose_slot(state, slot) : -1;
	if (index >= 0) {
		vacate(state, index);
		state->slots[index] = slot;
	}
}

void frame_state_drop_popped(struct frame_state *state)
{
	mark_popped(state);
	while (state->popped)
		vacate(state, __builtin_ctz(state->popped));
}

void frame_state_merge(struct frame_state *state, const struct frame_state *other)
{
	for (int i = 0; i < SLOT_COUNT; i++) {
		const struct slot *theirs = find_slot(other, state->slots[i].address);

		if (!theirs || !value_equals(theirs->content, state->slots[i].content))
			vacate(state, i);
		else if (frame_state_is_popped(other, theirs))
			state->popped |= 1U << i;
	}
	for (int reg = 0; reg < REG_COUNT; reg++) {
		if (!value_equals(state->registers[reg], other->registers[reg]))
			state->registers[reg] = value_of(VALUE_UNKNOWN);
	}
	if (!state->registers[REG_SP].symbol)
		state->registers[REG_SP] = new_stack_pointer(state);
}

bool frame_states_agree(const struct frame_state *a, const struct frame_state *b)
{
	if (a->is_root || b->is_root)
		return a->is_root == b->is_root;
	if (value_equals(a->registers[REG_SP], b->registers[REG_SP]))
		return true;
	/* After alloca only the frame pointer does. */
	return value_is_on_stack(a->registers[REG_FP]) &&
	       value_equals(a->registers[REG_FP], b->registers[REG_FP]);
}

s32 frame_state_height(const struct frame_state *state)
{
	struct value sp = state->registers[REG_SP];

	return sp.symbol == VALUE_CALLER_SP ? -sp.offset : HEIGHT_UNKNOWN;
}

bool frame_state_is_restored(const struct frame_state *state)
{
	for (int i = 0; i < SAVED_COUNT; i++) {
		if (!value_equals(state->registers[SAVED_REGISTER(i)], value_of(VALUE_SAVED + i)))
			return false;
	}
	return true;
}
