/* How arm64's instructions and its calling convention change the state of a frame. */
#include "arch/frame_state.h"

#define CALL_WRITES (REG_ALL & ~(SAVED_MASK | 1U << REG_SP))
#define SYSCALL_WRITES (1U << REG_X0)

/*
 * The registers through which compilers pass the size of a large frame: x8 to x17, and Go's x27.
 * To follow every constant would multiply the states, and the turns that a loop needs.
 */
#define SIZE_REGISTERS (0x3ffU << REG_X(8) | 1U << REG_X(27))

static const struct value unknown;

struct frame_state frame_state_at_entry(void)
{
	struct frame_state state = { .registers[REG_SP] = { VALUE_CALLER_SP, 0 },
				     .registers[REG_LR] = { VALUE_RETURN_ADDRESS, 0 },
				     .caller_is_aligned = true };

	for (int i = 0; i < SAVED_COUNT; i++)
		state.registers[SAVED_REGISTER(i)] = value_of(VALUE_SAVED + i);
	return state;
}

static struct value value_in(const struct frame_state *state, u8 reg)
{
	return reg == NO_REGISTER ? unknown : state->registers[reg];
}

/* The same for a value that is copied or counted from. Constants stay where they were made. */
static struct value symbol_in(const struct frame_state *state, u8 reg)
{
	struct value value = value_in(state, reg);

	return value.symbol == VALUE_CONSTANT ? unknown : value;
}

static bool may_be_size(const struct instruction *in)
{
	return SIZE_REGISTERS >> in->to & 1 && in->offset && in->offset % 8 == 0;
}

static bool has_slot_with(const struct frame_state *state, struct value content)
{
	for (const struct slot *slot = state->slots; slot < state->slots + SLOT_COUNT; slot++) {
		if (value_equals(slot->content, content) && value_is_on_stack(slot->address) &&
		    !frame_state_is_popped(state, slot))
			return true;
	}
	return false;
}

static void store_word(struct frame_state *state, struct value address, struct value content)
{
	/* A second copy of the return address is a variable, which a callee may overwrite. */
	if (content.symbol == VALUE_RETURN_ADDRESS && has_slot_with(state, content))
		content = unknown;
	frame_state_store(state, address, content);
}

static void advance(struct frame_state *state, u8 base, s16 distance)
{
	if (distance)
		frame_state_set(state, base, value_plus(symbol_in(state, base), distance));
}

static bool stores_return_address(const struct frame_state *state, const struct instruction *in)
{
	return value_in(state, in->from).symbol == VALUE_RETURN_ADDRESS ||
	       value_in(state, in->second).symbol == VALUE_RETURN_ADDRESS;
}

/* Whether the instruction is the first to save the return address, and does so off the stack. */
static bool begins_context(const struct frame_state *state, const struct instruction *in)
{
	if (state->registers[in->to].symbol || !stores_return_address(state, in))
		return false;
	for (int i = 0; i < SLOT_COUNT; i++) {
		if (state->slots[i].content.symbol == VALUE_RETURN_ADDRESS)
			return false;
	}
	return true;
}

static void store(struct frame_state *state, const struct instruction *in)
{
	struct value address;

	if (begins_context(state, in))
		state->registers[in->to] = value_of(VALUE_CONTEXT);
	address = value_plus(symbol_in(state, in->to), in->offset);
	store_word(state, address, symbol_in(state, in->from));
	if (in->is_pair)
		store_word(state, value_plus(address, 8), symbol_in(state, in->second));
	advance(state, in->to, in->advance);
}

static void load(struct frame_state *state, const struct instruction *in)
{
	struct value address = value_plus(symbol_in(state, in->from), in->offset);

	frame_state_set(state, in->to, frame_state_load(state, address));
	if (in->is_pair)
		frame_state_set(state, in->second, frame_state_load(state, value_plus(address, 8)));
	advance(state, in->from, in->advance);
}

static struct value scaled_sum(const struct frame_state *state, const struct instruction *in)
{
	struct value second = state->registers[in->second];

	if (second.symbol != VALUE_CONSTANT)
		return unknown;
	return value_plus(symbol_in(state, in->from), (s64)second.offset * in->offset);
}

static struct value inserted(struct value value, s32 upper_half)
{
	if (value.symbol != VALUE_CONSTANT || value.offset < 0)
		return unknown;
	return value_plus(value_of(VALUE_CONSTANT), (value.offset & 0xffff) | upper_half);
}

static struct value masked(struct value value, s32 mask)
{
	if (value.symbol != VALUE_CALLER_SP || mask < -ARCH_CALL_ALIGNMENT)
		return unknown;
	return (struct value){ value.symbol, value.offset & mask };
}

/*
 * The child of clone has a new stack. It shows that by clearing x29, by popping what it did not
 * push, or by calling, all without having saved its return address.
 */
static bool begins_thread(const struct frame_state *state, const struct instruction *in)
{
	return state->made_syscall &&
	       (in->operation == OP_CLEAR_FP || in->operation == OP_CALL ||
		frame_state_height(state) < 0) &&
	       !frame_state_may_call(state);
}

/*
 * Assembly may keep its return address in a scratch register while it calls a subroutine, as
 * glibc's rawmemchr does. The callee must then leave that register alone.
 */
static u32 last_links(const struct frame_state *state)
{
	u32 links = 0;

	for (int reg = 0; reg < REG_LR; reg++)
		links |= (u32)(state->registers[reg].symbol == VALUE_RETURN_ADDRESS) << reg;
	return links && !has_slot_with(state, value_of(VALUE_RETURN_ADDRESS)) ? links : 0;
}

void frame_state_step(struct frame_state *state, const struct instruction *in)
{
	u32 writes = in->writes;

	switch (in->operation) {
	case OP_SUM:
		frame_state_set(state, in->to, value_plus(symbol_in(state, in->from), in->offset));
		break;
	case OP_SUM_SCALED:
		frame_state_set(state, in->to, scaled_sum(state, in));
		break;
	case OP_CONSTANT:
		frame_state_set(state, in->to,
				may_be_size(in) ? value_plus(value_of(VALUE_CONSTANT), in->offset)
						: unknown);
		break;
	case OP_INSERT:
		frame_state_set(state, in->to, inserted(state->registers[in->to], in->offset));
		break;
	case OP_MASK:
		frame_state_set(state, in->to, masked(state->registers[in->from], in->offset));
		break;
	case OP_LOAD:
		load(state, in);
		break;
	case OP_STORE:
		store(state, in);
		break;
	case OP_SYSCALL:
		state->made_syscall = true;
		writes = SYSCALL_WRITES;
		break;
	case OP_CALL:
		frame_state_drop_popped(state);
		writes = CALL_WRITES & ~last_links(state);
		break;
	default:
		break;
	}
	state->is_root |= begins_thread(state, in);
	for (; writes; writes &= writes - 1)
		frame_state_set(state, __builtin_ctz(writes), unknown);
}

static bool is_known(const struct frame_state *state, u8 reg)
{
	return value_in(state, reg).symbol;
}

bool frame_state_may_change(const struct frame_state *state, const struct instruction *in)
{
	for (u32 writes = in->writes; writes; writes &= writes - 1) {
		if (is_known(state, __builtin_ctz(writes)))
			return true;
	}
	switch (in->operation) {
	case OP_CALL:
	case OP_SYSCALL:
	case OP_CLEAR_FP:
		return true;
	case OP_STORE:
		return is_known(state, in->to) || stores_return_address(state, in);
	case OP_CONSTANT:
		return is_known(state, in->to) || may_be_size(in);
	default:
		return is_known(state, in->to) || is_known(state, in->from) ||
		       is_known(state, in->second);
	}
}

bool frame_state_has_entry_height(const struct frame_state *state)
{
	return frame_state_height(state) == 0;
}

bool frame_state_can_return(const struct frame_state *state)
{
	return value_equals(state->registers[REG_LR], value_of(VALUE_RETURN_ADDRESS));
}

bool frame_state_may_call(const struct frame_state *state)
{
	return has_slot_with(state, value_of(VALUE_RETURN_ADDRESS)) || last_links(state);
}

/* It pushes the link register or makes a frame record, with no return address to put there. */
bool frame_state_begins_again(const struct frame_state *state, const struct instruction *in)
{
	bool makes_record = in->from == REG_FP && in->second == REG_LR;

	if (in->operation != OP_STORE || in->to != REG_SP || state->registers[REG_LR].symbol)
		return false;
	if (makes_record && value_is_on_stack(state->registers[REG_FP]))
		return true;
	return in->advance < 0 && (in->from == REG_LR || in->second == REG_LR);
}
