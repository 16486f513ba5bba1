/* The steps by which passing.c and each architecture's C convention give arguments their places. */
#pragma once

#include "object/passing.h"
#include "object/value_shape.h"

#define WORD 8

/* What the arguments so far have taken. */
struct call {
	const struct argument_registers *registers;
	u32 integers, floats;
	u64 stack;
};

struct place take_stack(struct call *call, u32 size, u32 alignment);
/* Gives each part a register. If they do not all fit, it takes none, and the place is unknown. */
struct place take_registers(struct call *call, const struct scalar *parts, u32 count);
/* The caller makes a copy and passes its address. Always true. */
bool pass_address(struct call *call, struct place *out);
/* A pointer to a slice, a str or a trait object, which Rust passes as two numbers. */
bool is_wide_pointer(const struct debug_type *type, const struct value_shape *shape);

/* Each architecture defines these. They are false if it is not certain how the type is passed. */
bool pass_as_c(struct call *call, const struct debug_type *type, struct place *out);
/* Takes what the function's result needs of the arguments' registers. */
bool pass_result(struct call *call, enum passing_rules rules, const struct debug_type *type);
