/* Where this processor's calling conventions put the arguments of a call. */
#pragma once

#include "arch.h"
#include "object/parameters.h"

enum passing_rules {
	PASSING_UNKNOWN,
	PASSING_C, /* and C++ */
	PASSING_RUST,
	PASSING_GO,
};

/* The registers for integer arguments, in their order and by DWARF's numbers. */
struct argument_registers {
	u32 count;
	u8 numbers[PLACE_PIECE_LIMIT];
	u32 float_count; /* of the registers for floating point */
	u32 stack_start; /* of the other arguments, in bytes from sp at the function's entry */
};

const struct argument_registers *passing_registers(bool is_go);
/* Which of them it is, or -1. */
int passing_register_index(bool is_go, u8 reg);

/*
 * Sets the parameters' places at the entry of their function. It stops at the first whose way of
 * passing is not certain, since that decides the places of all that follow.
 */
void passing_assign(enum passing_rules rules, Dwarf_Die function, parameter_list *parameters);

/*
 * Go's compiler makes mistakes in DWARF. This forgets each place that its convention rules out: one
 * whose registers are not in a row, or do not come after those of the parameters before it.
 */
void passing_confirm_go(parameter_list *parameters);

/* Does nothing for a register that is not a general one. */
static inline void place_add_piece(struct place *place, u32 offset, u32 size, u8 reg)
{
	if (reg < REG_COUNT && place->piece_count < PLACE_PIECE_LIMIT)
		place->pieces[place->piece_count++] = (struct place_piece){ offset, size, reg };
}
