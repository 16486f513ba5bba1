/* Rules for code that goes on in a saved context, and not in its caller. */
#pragma once

#include "arch/frame_state.h"

enum term_kind {
	TERM_UNKNOWN,
	TERM_SUM,  /* a register of now, plus the offset */
	TERM_LOAD, /* the word that is now at that sum */
};

struct term {
	u8 kind, reg;
	s64 offset;
};

/*
 * The rule of `kind`, CFI_SWAP or CFI_LEAP, for the first instruction of a path that ends with a
 * return or an indirect jump, or else is short and straight and leads to what follows it. It is
 * CFI_UNSUPPORTED if no rule can say where the path leads.
 */
struct cfi_rule context_rule(const struct instruction *path, size_t count, enum cfi_kind kind);

/* Adds to such a rule what only this processor needs of the registers at the path's end. */
void context_rule_complete(struct cfi_rule *rule, const struct term registers[REG_COUNT]);

/*
 * libgcc's unwinder keeps two contexts in its frame. Given the state at a call, the first of these
 * finds the unwinder's own, if the call fills that in. The second finds the handler's, if the call
 * installs that over `own`. Both give an unknown value otherwise.
 */
struct value unwinder_own_context(const struct frame_state *state);
struct value unwinder_handler_context(const struct frame_state *state, struct value own);
