/* HotSpot's frames on x86-64: the state at each kind of entry. */
#include "runtime/hotspot/machine.h"

static void push(struct frame_state *state, unsigned symbol)
{
	frame_state_set(state, REG_SP, value_plus(state->registers[REG_SP], -8));
	frame_state_store(state, state->registers[REG_SP], value_of(symbol));
}

struct frame_state machine_entry_state(enum entry_kind entry, const struct blob_traits *traits)
{
	bool is_interpreter = entry == ENTRY_METHOD || entry == ENTRY_INTERPRETER;
	struct frame_state state = { .caller_is_aligned = traits->caller_is_aligned };
	struct value *registers = state.registers;

	/* Java's calling convention saves no register but rbp. */
	registers[REG_FP] = value_of(VALUE_CALLER_FP);
	frame_state_set(&state, REG_SP, value_of(is_interpreter ? VALUE_UNKNOWN : VALUE_CALLER_SP));
	if (entry == ENTRY_THROWN) {
		registers[REG_DX] = value_of(VALUE_RETURN_ADDRESS);
	} else if (entry == ENTRY_POLLED) {
		registers[REG_15] = value_of(VALUE_THREAD);
		frame_state_store(&state, value_plus(registers[REG_15], traits->thread_saved_pc),
				  value_of(VALUE_RETURN_ADDRESS));
	} else if (entry != ENTRY_LOST) {
		push(&state, VALUE_RETURN_ADDRESS);
	}

	if (entry == ENTRY_METHOD) {
		registers[REG_BX] = value_of(VALUE_METHOD);
		registers[REG_13] = value_of(VALUE_CALLER_SP);
	} else if (entry == ENTRY_FRAME) {
		push(&state, VALUE_CALLER_FP);
		registers[REG_FP] = value_of(VALUE_UNKNOWN);
		frame_state_set(&state, REG_SP,
				value_plus(value_of(VALUE_CALLER_SP), -8LL * traits->frame_words));
	} else if (entry == ENTRY_FP_FRAME || entry == ENTRY_INTERPRETER) {
		push(&state, VALUE_CALLER_FP);
		registers[REG_FP] = registers[REG_SP];
		if (is_interpreter) {
			push(&state, VALUE_CALLER_SP);
			push(&state, VALUE_UNKNOWN);
			push(&state, VALUE_METHOD);
		}
		frame_state_set(&state, REG_SP, value_of(VALUE_UNKNOWN));
	}
	return state;
}

/* glibc's record of a thread begins with its own address, and the thread pointer points there. */
u64 machine_thread_pointer(struct reader *reader, u64 pthread)
{
	return reader_u64(reader, pthread) == pthread ? pthread : 0;
}
