/*
 * What is known of a frame before one instruction. Registers and a few words of memory hold symbols
 * instead of numbers, such as "the return address" or "the caller's stack pointer minus 24".
 */
#pragma once

#include <stdint.h>

#include "arch/instruction.h"
#include "cfi.h"

/* Whether a call leaves its return address in a register, and not on the stack. */
#define HAS_LINK_REGISTER (ARCH_ENTRY_HEIGHT == 0)

#define SYMBOL_BITS 6
#define SLOT_COUNT (SAVED_COUNT + 6)

enum value_symbol {
	VALUE_UNKNOWN,
	VALUE_RETURN_ADDRESS,
	VALUE_CALLER_SP, /* DWARF calls it the CFA */
	VALUE_METHOD,	 /* the method that a virtual machine's interpreter is running */
	VALUE_THREAD,	 /* a virtual machine's record of the thread */
	VALUE_CONSTANT,	 /* zero, so that the value is its offset */
	VALUE_CONTEXT,	 /* a record outside the stack, to which the return address was saved */
	VALUE_SAVED,	 /* plus i: the caller's value of SAVED_REGISTER(i) */
	/* This and the later ones are stack pointers whose distance from the caller's is unknown.
	 */
	VALUE_MOVED_SP = VALUE_SAVED + SAVED_COUNT,
};

#define VALUE_CALLER_FP VALUE_SAVED

/* A symbol plus a constant. */
struct value {
	u32 symbol : SYMBOL_BITS;
	s32 offset : 32 - SYMBOL_BITS;
};

/* A word of memory whose content is known. A vacant slot is all zeros. */
struct slot {
	struct value address, content;
};

/* It has no padding, so memcmp() tells whether two are alike. */
struct frame_state {
	struct value registers[REG_COUNT]; /* the stack pointer's is never unknown */
	struct slot slots[SLOT_COUNT];
	/* A bit for each slot that the stack pointer has risen above. It lasts until a call. */
	u32 popped;
	bool caller_is_aligned; /* the caller's stack pointer is a multiple of 16 */
	bool made_syscall;
	bool is_root; /* the frame has no caller */
	bool unused;
};

static inline struct value value_of(unsigned symbol)
{
	return (struct value){ symbol, 0 };
}

/* An unknown value equals none, not even itself. */
static inline bool value_equals(struct value a, struct value b)
{
	return a.symbol == b.symbol && a.offset == b.offset && a.symbol;
}

static inline struct value value_plus(struct value value, s64 addend)
{
	s64 offset = value.offset + addend;
	struct value sum = { value.symbol, (s32)offset };

	return value.symbol && sum.offset == offset ? sum : value_of(VALUE_UNKNOWN);
}

static inline bool value_is_on_stack(struct value value)
{
	return value.symbol == VALUE_CALLER_SP || value.symbol >= VALUE_MOVED_SP;
}

static inline bool frame_state_is_popped(const struct frame_state *state, const struct slot *slot)
{
	return state->popped >> (slot - state->slots) & 1;
}

/* Sets a register, or nothing for NO_REGISTER. An unknown stack pointer gets a new symbol. */
void frame_state_set(struct frame_state *state, u8 reg, struct value value);
struct value frame_state_load(const struct frame_state *state, struct value address);
void frame_state_store(struct frame_state *state, struct value address, struct value content);
/* Forgets the slots below the stack pointer, which a callee overwrites. */
void frame_state_drop_popped(struct frame_state *state);
/* Two paths can lead to one instruction only if they agree on where the frame is. */
bool frame_states_agree(const struct frame_state *a, const struct frame_state *b);
/* Forgets what `other` does not confirm, for an instruction that two paths lead to. */
void frame_state_merge(struct frame_state *state, const struct frame_state *other);

#define HEIGHT_UNKNOWN INT32_MAX
/* The bytes from the stack pointer up to the caller's, or HEIGHT_UNKNOWN. */
s32 frame_state_height(const struct frame_state *state);
/* Whether each callee-saved register has the caller's value. */
bool frame_state_is_restored(const struct frame_state *state);

/* The rest is particular to the processor. */

/* The state at a function's first instruction. */
struct frame_state frame_state_at_entry(void);
/* Changes the state as the instruction does. After a call, the callee has returned. */
void frame_state_step(struct frame_state *state, const struct instruction *instruction);
/* False if the step is sure to change nothing. That is so for most, and is quicker to find out. */
bool frame_state_may_change(const struct frame_state *state, const struct instruction *instruction);
/* Whether the stack is as high as at a function's entry, as a return or a tail call needs it. */
bool frame_state_has_entry_height(const struct frame_state *state);
/* Whether the usual return instruction would go to the return address. */
bool frame_state_can_return(const struct frame_state *state);
/* Whether compiled code could call now: the stack is aligned, and the return address is safe. */
bool frame_state_may_call(const struct frame_state *state);
/* Whether the instruction belongs to a prologue, though this frame has had one already. */
bool frame_state_begins_again(const struct frame_state *state,
			      const struct instruction *instruction);

/* The rule that leads to the caller; CFI_UNSUPPORTED if the state does not say where that is. */
struct cfi_rule frame_state_rule(const struct frame_state *state);
/* Whether `rule` finds the caller's stack pointer in this state. */
bool frame_state_fits(const struct frame_state *state, const struct cfi_rule *rule);
