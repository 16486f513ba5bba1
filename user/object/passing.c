/* What the conventions of all architectures share, Go's ABIInternal, and the certain part of
 * Rust's. */
#include "object/passing_steps.h"

int passing_register_index(bool is_go, u8 reg)
{
	const struct argument_registers *registers = passing_registers(is_go);
	const u8 *found = memchr(registers->numbers, reg, registers->count);

	return found ? (int)(found - registers->numbers) : -1;
}

struct place take_stack(struct call *call, u32 size, u32 alignment)
{
	u64 start = roundup(call->stack, alignment);

	call->stack = start + size;
	return (struct place){ PLACE_MEMORY, REG_SP,
			       .number = call->registers->stack_start + (s64)start };
}

struct place take_registers(struct call *call, const struct scalar *parts, u32 count)
{
	struct place place = { .kind = PLACE_REGISTERS };
	struct call after = *call;

	for (const struct scalar *part = parts; part < parts + count; part++) {
		if (part->is_float ? after.floats++ == call->registers->float_count
				   : after.integers == call->registers->count)
			return (struct place){ 0 };
		if (!part->is_float)
			place_add_piece(&place, part->offset, part->size,
					call->registers->numbers[after.integers++]);
	}
	*call = after;
	return place;
}

bool pass_address(struct call *call, struct place *out)
{
	if (call->integers == call->registers->count)
		take_stack(call, WORD, WORD);
	else
		*out = (struct place){ PLACE_MEMORY,
				       .base = call->registers->numbers[call->integers++] };
	return true;
}

bool is_wide_pointer(const struct debug_type *type, const struct value_shape *shape)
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
		*out = take_registers(call, shape.scalars, shape.count);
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
		*out = take_registers(call, shape.scalars, shape.count);
	if (!out->kind)
		*out = take_stack(call, type->size, shape.alignment);
	return true;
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
