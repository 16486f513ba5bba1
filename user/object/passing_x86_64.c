/* The System V convention of C and C++, the part of Rust's that is certain, and Go's ABIInternal.
 */
#include "object/passing.h"
#include "object/value_shape.h"

#define WORD 8
#define C_FLOAT_REGISTERS 8
#define GO_FLOAT_REGISTERS 15

/* What the arguments so far have taken. */
struct call {
	const struct argument_registers *registers;
	u32 integers, floats;
	u64 stack;
};

const struct argument_registers *passing_registers(bool is_go)
{
	static const struct argument_registers of_c = {
		6, { REG_DI, REG_SI, REG_DX, REG_CX, REG_8, REG_9 }
	};
	static const struct argument_registers of_go = {
		9, { REG_AX, REG_BX, REG_CX, REG_DI, REG_SI, REG_8, REG_9, REG_10, REG_11 }
	};

	return is_go ? &of_go : &of_c;
}

int passing_register_index(bool is_go, u8 reg)
{
	const struct argument_registers *registers = passing_registers(is_go);
	const u8 *found = memchr(registers->numbers, reg, registers->count);

	return found ? (int)(found - registers->numbers) : -1;
}

static struct place take_stack(struct call *call, u32 size, u32 alignment)
{
	u64 start = roundup(call->stack, alignment);

	call->stack = start + size;
	return (struct place){ PLACE_MEMORY, REG_SP, .number = ARCH_ENTRY_HEIGHT + (s64)start };
}

/* Gives each part a register. If they do not all fit, it takes none, and the place is unknown. */
static struct place take_registers(struct call *call, const struct scalar *parts, u32 count,
				   u32 float_limit)
{
	struct place place = { .kind = PLACE_REGISTERS };
	struct call after = *call;

	for (const struct scalar *part = parts; part < parts + count; part++) {
		if (part->is_float ? after.floats++ == float_limit
				   : after.integers == call->registers->count)
			return (struct place){ 0 };
		if (!part->is_float)
			place_add_piece(&place, part->offset, part->size,
					call->registers->numbers[after.integers++]);
	}
	*call = after;
	return place;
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

/* The caller makes a copy and passes its address. */
static bool pass_address(struct call *call, struct place *out)
{
	if (call->integers == call->registers->count)
		take_stack(call, WORD, WORD);
	else
		*out = (struct place){ PLACE_MEMORY,
				       .base = call->registers->numbers[call->integers++] };
	return true;
}

/* These three are false if it is not certain how the type is passed. */
static bool pass_as_c(struct call *call, const struct debug_type *type, struct place *out)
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
		*out = take_registers(call, words, count, C_FLOAT_REGISTERS);
	}
	if (out->kind)
		return true;
	/* Compilers disagree on an __int128 that finds no registers. Packing hides an alignment. */
	if (shape.alignment > WORD && (is_small || shape.is_packed))
		return false;
	*out = take_stack(call, type->size, MAX(shape.alignment, WORD));
	return true;
}

/* A pointer to a slice, a str or a trait object, which Rust passes as two numbers. */
static bool is_wide_pointer(const struct debug_type *type, const struct value_shape *shape)
{
	return type->kind == DEBUG_RECORD && !shape->is_uncertain && shape->count == 2 &&
	       !shape->has_long_array && shape->scalars[0].size == WORD &&
	       shape->scalars[1].size == WORD && type->size == 2 * WORD &&
	       (type->name[0] == '&' || type->name[0] == '*');
}

/* Rust promises no convention. It passes numbers and pointers as C does. */
static bool pass_as_rust(struct call *call, const struct debug_type *type, struct place *out)
{
	struct value_shape shape = value_shape_of(type);

	if (!type->size)
		return type->kind != DEBUG_OTHER;
	if (is_wide_pointer(type, &shape)) {
		*out = take_registers(call, shape.scalars, shape.count, C_FLOAT_REGISTERS);
		return out->kind;
	}
	return type->kind != DEBUG_RECORD && type->kind != DEBUG_ARRAY && type->size <= WORD &&
	       pass_as_c(call, type, out);
}

static bool pass_as_go(struct call *call, const struct debug_type *type, struct place *out)
{
	struct value_shape shape = value_shape_of(type);

	if (shape.is_uncertain)
		return false;
	if (type->size && !shape.has_long_array && !shape.has_more)
		*out = take_registers(call, shape.scalars, shape.count, GO_FLOAT_REGISTERS);
	if (!out->kind)
		*out = take_stack(call, type->size, shape.alignment);
	return true;
}

/* A result that is returned in memory has its address passed first. False if that is not certain.
 */
static bool pass_result(struct call *call, enum passing_rules rules, const struct debug_type *type)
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

void passing_assign(enum passing_rules rules, Dwarf_Die function, parameter_list *parameters)
{
	struct call call = { .registers = passing_registers(rules == PASSING_GO) };
	struct debug_type result = debug_type_of(function);
	__auto_type pass = rules == PASSING_GO	   ? pass_as_go
			   : rules == PASSING_RUST ? pass_as_rust
						   : pass_as_c;

	if (rules == PASSING_UNKNOWN ||
	    (rules != PASSING_GO && !pass_result(&call, rules, &result)))
		return;
	vec_for_each(parameter, parameters) {
		if (!pass(&call, &parameter->type, &parameter->place))
			return;
	}
}

static bool has_all_pieces(const struct place *whole, const struct place *part)
{
	u32 found = 0;

	for (u32 i = 0; i < whole->piece_count && found < part->piece_count; i++)
		found += whole->pieces[i].offset == part->pieces[found].offset &&
			 whole->pieces[i].reg == part->pieces[found].reg;
	return found == part->piece_count;
}

void passing_confirm_go(parameter_list *parameters)
{
	struct call call = { .registers = passing_registers(true) };

	vec_for_each(parameter, parameters) {
		struct place claimed = parameter->place;

		if (!claimed.piece_count)
			continue;
		parameter->place = (struct place){ 0 };
		for (u32 first = call.integers; first < call.registers->count; first++) {
			struct call trial = { call.registers, .integers = first };
			struct place place = { 0 };

			if (pass_as_go(&trial, &parameter->type, &place) &&
			    has_all_pieces(&place, &claimed)) {
				parameter->place = place;
				call = trial;
				break;
			}
		}
	}
}
