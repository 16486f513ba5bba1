/* The System V convention of C and C++, and the registers of Go's ABIInternal. */
#include "object/passing_steps.h"

const struct argument_registers *passing_registers(bool is_go)
{
	static const struct argument_registers of_c = {
		.count = 6,
		.numbers = { REG_DI, REG_SI, REG_DX, REG_CX, REG_8, REG_9 },
		.float_count = 8,
		.stack_start = ARCH_ENTRY_HEIGHT,
	};
	static const struct argument_registers of_go = {
		.count = 9,
		.numbers = { REG_AX, REG_BX, REG_CX, REG_DI, REG_SI, REG_8, REG_9, REG_10, REG_11 },
		.float_count = 15,
		.stack_start = ARCH_ENTRY_HEIGHT,
	};

	return is_go ? &of_go : &of_c;
}

/* The words of a value of at most two that hold anything. One with only floats counts as a float.
 */
static u32 split_into_words(const struct value_shape *shape, u32 size, struct scalar words[2])
{
	u32 count = 0;

	for (u32 start = 0; start < size; start += WORD) {
		bool is_used = false, is_float = true;

		for (const struct scalar *s = shape->scalars; s < shape->scalars + shape->count;
		     s++) {
			if (s->offset < start + WORD && s->offset + s->size > start) {
				is_used = true;
				is_float &= s->is_float;
			}
		}
		if (is_used)
			words[count++] =
				(struct scalar){ start, MIN(size - start, WORD), is_float };
	}
	return count;
}

static bool has_wide_float(const struct value_shape *shape)
{
	for (u32 i = 0; i < shape->count; i++) {
		if (shape->scalars[i].is_float && shape->scalars[i].size > WORD)
			return true;
	}
	return false;
}

static bool is_long_double(const struct debug_type *type)
{
	return type->kind == DEBUG_FLOAT && !strcmp(type->name, "long double");
}

bool pass_as_c(struct call *call, const struct debug_type *type, struct place *out)
{
	struct value_shape shape = value_shape_of(type);
	bool is_small = type->size <= 2 * WORD && !shape.is_packed && !is_long_double(type);
	struct scalar words[2];

	if (shape.is_copied_by_code)
		return pass_address(call, out);
	if (shape.is_uncertain || (is_small && (shape.has_more || has_wide_float(&shape))))
		return false;
	if (is_small) {
		u32 count = split_into_words(&shape, type->size, words);

		/* DWARF omits unnamed bit fields, and the members of a transparent union. */
		if (type->size > 1 && count * WORD < type->size)
			return false;
		*out = take_registers(call, words, count);
	}
	if (out->kind)
		return true;
	/* Compilers disagree on an __int128 that finds no registers. Packing hides an alignment. */
	if (shape.alignment > WORD && (is_small || shape.is_packed))
		return false;
	*out = take_stack(call, type->size, MAX(shape.alignment, WORD));
	return true;
}

/* A result that is returned in memory has its address passed first. */
bool pass_result(struct call *call, enum passing_rules rules, const struct debug_type *type)
{
	struct value_shape shape = value_shape_of(type);
	bool is_large = type->size > 2 * WORD;

	if (type->kind != DEBUG_RECORD && type->kind != DEBUG_ARRAY)
		return type->kind != DEBUG_OTHER && !(is_large && type->kind == DEBUG_COMPLEX);
	if (rules == PASSING_RUST) {
		call->integers = is_large;
		return is_large || type->size <= WORD || is_wide_pointer(type, &shape);
	}
	call->integers = shape.is_copied_by_code || is_large || shape.is_packed;
	return shape.is_copied_by_code || !shape.is_uncertain;
}
