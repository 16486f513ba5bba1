/* How x86-64 instructions and the System V calling convention change the state of a frame. */
#include "arch/frame_state.h"

#define CALL_WRITES (0xffff & ~(SAVED_MASK | 1U << REG_SP))
#define SYSCALL_WRITES (1U << REG_AX | 1U << REG_CX | 1U << REG_11)

static const struct value unknown;

static void push(struct frame_state *state, struct value value)
{
	frame_state_set(state, REG_SP, value_plus(state->registers[REG_SP], -8));
	frame_state_store(state, state->registers[REG_SP], value);
}

static void pop(struct frame_state *state, u8 to)
{
	struct value value = frame_state_load(state, state->registers[REG_SP]);

	frame_state_set(state, REG_SP, value_plus(state->registers[REG_SP], 8));
	frame_state_set(state, to, value);
}

struct frame_state frame_state_at_entry(void)
{
	struct frame_state state = { .registers[REG_SP] = { VALUE_CALLER_SP, 0 } };

	for (int i = 0; i < SAVED_COUNT; i++)
		state.registers[SAVED_REGISTER(i)] = value_of(VALUE_SAVED + i);
	push(&state, value_of(VALUE_RETURN_ADDRESS));
	return state;
}

static struct value masked(const struct frame_state *state, struct value value, s32 mask)
{
	if (!state->caller_is_aligned || value.symbol != VALUE_CALLER_SP || mask != -16)
		return unknown;
	return (struct value){ value.symbol, value.offset & mask };
}

/* The child of clone marks its outermost frame by clearing rbp, and does not save it first. */
static bool clearing_fp_marks_root(const struct frame_state *state)
{
	for (int i = 0; i < SLOT_COUNT; i++) {
		if (value_equals(state->slots[i].content, value_of(VALUE_CALLER_FP)) &&
		    !frame_state_is_popped(state, &state->slots[i]))
			return false;
	}
	return state->made_syscall &&
	       value_equals(state->registers[REG_FP], value_of(VALUE_CALLER_FP));
}

/*
 * Assembly that has realigned its stack may keep the old stack pointer in a scratch register alone.
 * Then its subroutines must leave that alone, or it could not return.
 */
static u32 last_links(const struct frame_state *state)
{
	u32 links = 0;

	for (int reg = 0; reg < REG_COUNT; reg++)
		links |= (u32)(state->registers[reg].symbol == VALUE_CALLER_SP) << reg;
	for (int i = 0; i < SLOT_COUNT; i++) {
		if (state->slots[i].content.symbol == VALUE_CALLER_SP &&
		    state->slots[i].address.symbol != VALUE_CALLER_SP)
			return 0;
	}
	return links & ~CALL_WRITES ? 0 : links;
}

void frame_state_step(struct frame_state *state, const struct instruction *in)
{
	struct value from = in->from == NO_REGISTER ? unknown : state->registers[in->from];
	u32 writes = in->writes;

	switch (in->operation) {
	case OP_PUSH:
		push(state, from);
		break;
	case OP_POP:
		pop(state, in->to);
		break;
	case OP_LEAVE:
		frame_state_set(state, REG_SP, state->registers[REG_FP]);
		pop(state, REG_FP);
		break;
	case OP_SUM:
		frame_state_set(state, in->to, value_plus(from, in->offset));
		break;
	case OP_LOAD:
		frame_state_set(state, in->to,
				frame_state_load(state, value_plus(from, in->offset)));
		break;
	case OP_STORE:
		frame_state_store(state, value_plus(state->registers[in->to], in->offset), from);
		break;
	case OP_EXCHANGE:
		frame_state_set(state, in->from, state->registers[in->to]);
		frame_state_set(state, in->to, from);
		break;
	case OP_MASK:
		frame_state_set(state, in->to, masked(state, from, in->offset));
		break;
	case OP_CLEAR_FP:
		state->is_root |= clearing_fp_marks_root(state);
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
	for (; writes; writes &= writes - 1)
		frame_state_set(state, __builtin_ctz(writes), unknown);
}

static bool is_known(const struct frame_state *state, u8 reg)
{
	return state->registers[reg].symbol;
}

bool frame_state_may_change(const struct frame_state *state, const struct instruction *in)
{
	switch (in->operation) {
	case OP_OTHER:
	case OP_PADDING:
	case OP_BRANCH:
	case OP_JUMP:
		for (u32 writes = in->writes; writes; writes &= writes - 1) {
			if (is_known(state, __builtin_ctz(writes)))
				return true;
		}
		return false;
	case OP_SUM:
	case OP_LOAD:
		return is_known(state, in->to) || is_known(state, in->from);
	case OP_STORE:
		return is_known(state, in->to);
	default:
		return true;
	}
}

bool frame_state_has_entry_height(const struct frame_state *state)
{
	return frame_state_height(state) == 8;
}

bool frame_state_can_return(const struct frame_state *state)
{
	return value_equals(frame_state_load(state, state->registers[REG_SP]),
			    value_of(VALUE_RETURN_ADDRESS));
}

bool frame_state_may_call(const struct frame_state *state)
{
	return frame_state_height(state) % ARCH_CALL_ALIGNMENT == 0;
}

/* No instruction shows that. The next call does, since it finds the stack misaligned. */
bool frame_state_begins_again(const struct frame_state *state UNUSED,
			      const struct instruction *in UNUSED)
{
	return false;
}
