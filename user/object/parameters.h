/* A function's parameters by its DWARF, and where their values are at one of its instructions. */
#pragma once

#include "object/debug_type.h"
#include "object/lines.h"
#include "object/object.h"

#define PLACE_PIECE_LIMIT 16 /* the most registers that any convention has for integers */

enum place_kind {
	PLACE_UNKNOWN,
	PLACE_REGISTERS, /* in `pieces` */
	PLACE_MEMORY,	 /* at the register `base` plus `number` */
	PLACE_CONSTANT,	 /* `number` */
};

/* Bytes of a value that are at the low end of a general register, which has DWARF's number. */
struct place_piece {
	u32 offset, size;
	u8 reg;
};

struct place {
	enum place_kind kind;
	u8 base;
	s64 number;
	/* What is in other registers, such as those for floating point, has no piece. */
	u32 piece_count;
	struct place_piece pieces[PLACE_PIECE_LIMIT];
};

struct parameter {
	const char *name; /* may be "" */
	Dwarf_Die die;
	struct debug_type type;
	struct place place;
	bool is_optimized_out;
};

typedef VEC(struct parameter) parameter_list;

/* An instruction of a function. */
struct code_point {
	u64 address;
	bool is_entry; /* registers and the stack are still as the caller left them */
	bool is_clone; /* such as f.isra.0, whose parameters a compiler may have changed */
	enum call_convention convention;
};

/* Fills the list in the order of the source. False if the DWARF does not describe the function. */
bool parameters_find(struct lines *dwarf, const struct code_point *point, parameter_list *out);
