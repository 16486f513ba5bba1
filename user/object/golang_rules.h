/* What the rules for Go have in common on all architectures. */
#pragma once

#include "object/golang.h"

/* No function that switches stacks is longer. */
#define SWITCHER_SIZE_LIMIT 1024

/* Gives the function's size, or 0 if it is too long or cannot be read. */
size_t golang_read_code(const struct golang *golang, const struct go_function *function,
			u8 code[SWITCHER_SIZE_LIMIT]);
/* golang_current_goroutine() of the program. `near` numbers a function that switches stacks. */
s32 golang_find_current_goroutine(const struct golang *golang, u32 near);

bool golang_is_root(const struct go_function *function);
/* Go's signal handler makes a goroutine call these, to preempt it or to make a fault a panic. */
bool golang_is_injected(const struct go_function *function);
/* These never go back to the stack that they left. */
bool golang_leaves_for_good(const struct go_function *function);

/* Makes one rule hold from `start` to `end`. */
void golang_add_whole(struct cfi_builder *builder, u64 start, u64 end, enum cfi_kind kind);
