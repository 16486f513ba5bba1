/* What is known of a frame before one instruction, and how instructions change that. */
#pragma once

#include <stdint.h>

#include "cfi.h"
#include "object/x86_decode.h"

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_CALLERS, /* what the register `offset` held at the function's entry */
	VALUE_RETURN,  /* the return address */
	VALUE_STACK,   /* CFA + offset */
	VALUE_ALIGNED, /* the stack pointer just after it was rounded down, + offset */
};

struct value {
	s32 kind : 4;
	s32 offset : 28;
};

struct frame_state {
	struct value registers[REG_COUNT];
	struct value saved_at[SAVED_COUNT];
	/* In a realigned frame: where a pointer into the old stack is kept, and that pointer. */
	struct value link_at, link;
	bool made_syscall;
	bool is_root;
};

struct frame_state frame_state_at_entry(void);
void frame_state_step(struct frame_state *state, const struct instruction *instruction);

/* The bytes from the stack pointer to CFA, 8 at a function's entry; or HEIGHT_UNKNOWN. */
s32 frame_state_height(const struct frame_state *state);
#define HEIGHT_UNKNOWN INT32_MAX
/* Whether each callee-saved register has the caller's value. */
bool frame_state_is_restored(const struct frame_state *state);

/* Whether two paths can lead to one instruction: they must agree on where the frame is. */
bool frame_state_agrees(const struct frame_state *a, const struct frame_state *b);
/* Forgets what `other` does not confirm. Returns whether that was anything. */
bool frame_state_merge(struct frame_state *state, const struct frame_state *other);

/* CFI_UNSUPPORTED where the state does not say where the frame is. */
struct cfi_rule frame_state_rule(const struct frame_state *state);
/* Whether `rule` finds the CFA in this state. */
bool frame_state_fits(const struct frame_state *state, const struct cfi_rule *rule);
