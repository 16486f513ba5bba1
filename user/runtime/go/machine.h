/* What the Go runtime has to recognise in machine code. Each architecture implements this. */
#pragma once

#include "arch.h"

#define GO_CODE_LIMIT 4096
#define GO_VARIABLE_LIMIT 16

/* The start of a function. Its size is 0 if the program lacks it. */
struct go_code {
	u64 address;
	size_t size;
	u8 bytes[GO_CODE_LIMIT];
};

/* The first aligned variables that a function uses, in that order, and then zeros. */
struct go_variables {
	u64 addresses[GO_VARIABLE_LIMIT];
};

struct go_variables go_find_variables(const struct go_code *code);

/* The offset of the last member of a goroutine that a setter stores to, or 0. */
u32 go_find_stored_member(const struct go_code *code);

/* Where a thread keeps its runtime.g. Both are 0 if the code does not show it. */
struct go_tls {
	s64 offset; /* from the thread pointer */
	u64 slot;   /* or else, in a library, where the dynamic linker writes that offset */
};

/* By the first thread-local variable that the code reads. */
struct go_tls go_find_tls(const struct go_code *code);

/* Whether this piece of code may store to the variable, or take its address. */
bool go_may_change(const u8 *code, size_t size, u64 address, u64 variable);

/*
 * The fixed address that a call certainly passes as the argument with this index, or 0. `code` is
 * the whole function at `address`, and the call returns to `return_address`.
 */
u64 go_constant_argument(const u8 *code, size_t size, u64 address, u64 return_address, u32 index);
/* The target of the direct call that returns there, or 0. */
u64 go_callee(const u8 *code, size_t size, u64 address, u64 return_address);

/* Gives a goroutine the link register that it has saved, if the architecture has one. */
void go_set_link(struct registers *registers, u64 link);
