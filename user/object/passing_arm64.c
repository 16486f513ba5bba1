/* The AAPCS64 convention of C and C++, and the registers of Go's ABIInternal. */
#include "object/passing_steps.h"

#define HOMOGENEOUS_MEMBER_LIMIT 4

const struct argument_registers *passing_registers(bool is_go)
{
	static const struct argument_registers of_c = {
		.count = 8,
		.numbers = { 0, 1, 2, 3, 4, 5, 6, 7 },
		.float_count = 8,
	};
	/* The word at sp is where Go's caller keeps its own return address. */
	static const struct argument_registers of_go = {
		.count = 16,
		.numbers = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 },
		.float_count = 16,
		.stack_start = WORD,
	};

	return is_go ? &of_go : &of_c;
}

/* How many registers a value takes that is nothing but up to four floats of one size; else 0. */
static u32 count_homogeneous_floats(const struct value_shape *shape, u32 size)
{
	u32 each = shape->count ? shape->scalars[0].size : 0, filled = 0;

	if (!each || size % each || size / each > HOMOGENEOUS_MEMBER_LIMIT)
		return 0;
	for (const struct scalar *s = shape->scalars; s < shape->scalars + shape->count; s++) {
		if (!s->is_float || s->size != each || s->offset % each || s->offset >= size)
			return 0;
		filled |= 1U << s->offset / each; /* the members of a union overlap */
	}
	return filled + 1 == 1U << size / each ? size / each : 0;
}

/*
 * What counts is the alignment of a record's members before any attribute of the record itself,
 * which DWARF does not tell apart.
 */
static bool has_uncertain_alignment(const struct debug_type *type, const struct value_shape *shape)
{
	return type->kind == DEBUG_RECORD && shape->alignment > WORD;
}

static bool pass_on_stack(struct call *call, const struct debug_type *type,
			  const struct value_shape *shape, struct place *out)
{
	if (has_uncertain_alignment(type, shape) && call->stack % (2 * WORD))
		return false;
	*out = take_stack(call, roundup(type->size, WORD),
			  shape->alignment > WORD ? 2 * WORD : WORD);
	return true;
}

/* Once a value has not fitted, no later one gets a register of that kind. */
static bool pass_floats(struct call *call, const struct debug_type *type,
			const struct value_shape *shape, struct place *out)
{
	call->floats += count_homogeneous_floats(shape, type->size);
	if (call->floats > call->registers->float_count)
		return pass_on_stack(call, type, shape, out);
	*out = (struct place){ .kind = PLACE_REGISTERS };
	return true;
}

/* Floats that share a value with anything else travel in general registers too. */
static bool pass_words(struct call *call, const struct debug_type *type,
		       const struct value_shape *shape, struct place *out)
{
	struct scalar words[] = { { 0, MIN(type->size, WORD), false },
				  { WORD, type->size - WORD, false } };

	if (shape->alignment > WORD && call->integers % 2) {
		if (has_uncertain_alignment(type, shape))
			return false;
		call->integers++;
	}
	*out = take_registers(call, words, roundup(type->size, WORD) / WORD);
	if (out->kind)
		return true;
	call->integers = call->registers->count;
	return pass_on_stack(call, type, shape, out);
}

bool pass_as_c(struct call *call, const struct debug_type *type, struct place *out)
{
	struct value_shape shape = value_shape_of(type);
	bool is_floats = count_homogeneous_floats(&shape, type->size);

	if (shape.is_copied_by_code)
		return pass_address(call, out);
	if (shape.is_uncertain || (is_floats && shape.has_more))
		return false;
	if (is_floats)
		return pass_floats(call, type, &shape, out);
	return type->size > 2 * WORD ? pass_address(call, out)
				     : pass_words(call, type, &shape, out);
}

/* A result that is returned in memory has its address in x8, which is not for arguments. */
bool pass_result(struct call *call UNUSED, enum passing_rules rules UNUSED,
		 const struct debug_type *type UNUSED)
{
	return true;
}
