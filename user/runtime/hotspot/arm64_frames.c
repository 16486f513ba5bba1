/* HotSpot's frames on arm64: the state at each kind of entry. */
#include "runtime/hotspot/machine.h"

#define EXCEPTION_PC_REGISTER REG_X(3)
#define METHOD_REGISTER REG_X(12)

/* The most bytes from a pthread_t to the thread pointer, and from there to the first block of TLS.
 */
#define PTHREAD_SIZE_LIMIT 2560
#define FIRST_BLOCK_LIMIT 256
#define DTV_ENTRY_SIZE 16

static void store_word(struct frame_state *state, struct value base, int words, unsigned symbol)
{
	frame_state_store(state, value_plus(base, words * 8LL), value_of(symbol));
}

/* The state in a frame whose record lies below the sp that was given. */
static void build_frame(struct frame_state *state, enum entry_kind entry, u32 frame_words)
{
	struct value top = state->registers[REG_SP], record = value_plus(top, -FRAME_RECORD_SIZE);

	store_word(state, record, 0, VALUE_CALLER_FP);
	store_word(state, record, FRAME_RECORD_RETURN / 8, VALUE_RETURN_ADDRESS);
	if (entry == ENTRY_INTERPRETER) {
		store_word(state, record, HOTSPOT_CALLER_SP_SLOT, VALUE_CALLER_SP);
		store_word(state, record, HOTSPOT_METHOD_SLOT, VALUE_METHOD);
	}
	state->registers[REG_FP] = entry == ENTRY_FRAME ? value_of(VALUE_UNKNOWN) : record;
	frame_state_set(state, REG_SP,
			entry == ENTRY_FRAME ? value_plus(top, -8LL * frame_words)
					     : value_of(VALUE_UNKNOWN));
}

struct frame_state machine_entry_state(enum entry_kind entry, const struct blob_traits *traits)
{
	bool is_interpreter = entry == ENTRY_METHOD || entry == ENTRY_INTERPRETER;
	struct frame_state state = { .caller_is_aligned = true };
	struct value *registers = state.registers;

	/* Java's calling convention saves no register but x29. */
	registers[REG_FP] = value_of(VALUE_CALLER_FP);
	frame_state_set(&state, REG_SP, value_of(is_interpreter ? VALUE_UNKNOWN : VALUE_CALLER_SP));
	switch (entry) {
	case ENTRY_METHOD:
		registers[METHOD_REGISTER] = value_of(VALUE_METHOD);
		frame_state_set(&state, traits->caller_sp_register, value_of(VALUE_CALLER_SP));
		registers[REG_LR] = value_of(VALUE_RETURN_ADDRESS);
		break;
	case ENTRY_THROWN:
		registers[EXCEPTION_PC_REGISTER] = value_of(VALUE_RETURN_ADDRESS);
		registers[REG_LR] = value_of(VALUE_RETURN_ADDRESS);
		break;
	case ENTRY_CALLED:
	case ENTRY_TRAMPOLINE:
		registers[REG_LR] = value_of(VALUE_RETURN_ADDRESS);
		break;
	case ENTRY_POLLED:
		registers[HOTSPOT_THREAD_REGISTER] = value_of(VALUE_THREAD);
		frame_state_store(&state,
				  value_plus(value_of(VALUE_THREAD), traits->thread_saved_pc),
				  value_of(VALUE_RETURN_ADDRESS));
		break;
	case ENTRY_FRAME:
	case ENTRY_FP_FRAME:
	case ENTRY_INTERPRETER:
		build_frame(&state, entry, traits->frame_words);
		break;
	case ENTRY_LOST:
		break;
	}
	return state;
}

/*
 * The thread pointer points just past glibc's record of the thread, whose size varies. The word
 * there leads to the table of the thread's blocks of TLS, the first of which lies right above it.
 */
u64 machine_thread_pointer(struct reader *reader, u64 pthread)
{
	u64 words[PTHREAD_SIZE_LIMIT / sizeof(u64)];

	if (reader_read(reader, pthread, words, sizeof(words)))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(words); i += 2) {
		u64 place = pthread + i * sizeof(u64), block;

		if (!words[i] || words[i + 1] || words[i] - pthread < sizeof(words) ||
		    reader_read(reader, words[i] + DTV_ENTRY_SIZE, &block, sizeof(block)))
			continue;
		if (block > place && block - place < FIRST_BLOCK_LIMIT)
			return place;
	}
	return 0;
}
