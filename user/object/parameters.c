/*
 * Two sources say where a parameter is, and each can be wrong. DWARF may give a place that holds
 * only after the prologue, as all do without optimisation. The calling convention does not hold
 * where a compiler has dropped or changed parameters. A place is given only where it is free of
 * both doubts.
 */
#include "object/parameters.h"

#include <dwarf.h>

#include "arch.h"
#include "object/passing.h"

#define PARAMETER_LIMIT 64
#define DW_AT_GO_IS_RESULT DW_AT_variable_parameter

/* What DWARF says of one parameter. */
struct described {
	struct place place;
	bool exists;   /* it gives some location, which may be of a kind that is not understood */
	bool is_exact; /* that is for a range of addresses, and not for the function as a whole */
};

struct function {
	Dwarf_Die die;
	const struct code_point *point;
	enum passing_rules rules;
	bool counts_from_caller; /* its frame base is the caller's stack pointer */
	bool is_unoptimized;
};

static void add_parameters(Dwarf_Die *parent, bool is_pack, parameter_list *out)
{
	Dwarf_Die die;

	entry_for_each_child(&die, parent) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_GNU_formal_parameter_pack && !is_pack)
			add_parameters(&die, true, out);
		else if (tag == DW_TAG_formal_parameter && out->count < PARAMETER_LIMIT &&
			 !entry_has_flag(die, DW_AT_GO_IS_RESULT))
			vec_push(out, { entry_string(die, DW_AT_name), die,
					.type = debug_type_of(die) });
	}
}

/* The number of the register that holds the value, or -1. */
static int register_of(const Dwarf_Op *step)
{
	if (step->atom >= DW_OP_reg0 && step->atom <= DW_OP_reg31)
		return step->atom - DW_OP_reg0;
	return step->atom == DW_OP_regx && step->number <= UINT8_MAX ? (int)step->number : -1;
}

static struct place place_of_pieces(const Dwarf_Op *steps, size_t count)
{
	struct place place = { .kind = PLACE_REGISTERS };
	u64 offset = 0;

	for (size_t i = 0, first = 0; i < count && offset < DEBUG_TYPE_SIZE_LIMIT; i++) {
		int reg = i == first + 1 ? register_of(&steps[first]) : -1;

		if (steps[i].atom == DW_OP_bit_piece)
			break;
		if (steps[i].atom != DW_OP_piece)
			continue;
		if (reg >= 0 && steps[i].number <= sizeof(u64))
			place_add_piece(&place, offset, steps[i].number, reg);
		offset += MIN(steps[i].number, DEBUG_TYPE_SIZE_LIMIT);
		first = i + 1;
	}
	return place.piece_count ? place : (struct place){ 0 };
}

static struct place place_of_constant(const Dwarf_Op *step)
{
	if (step->atom >= DW_OP_lit0 && step->atom <= DW_OP_lit31)
		return (struct place){ PLACE_CONSTANT, .number = step->atom - DW_OP_lit0 };
	if (step->atom >= DW_OP_const1u && step->atom <= DW_OP_consts)
		return (struct place){ PLACE_CONSTANT, .number = (s64)step->number };
	return (struct place){ 0 };
}

static struct place place_of(const struct function *function, const struct parameter *parameter,
			     const Dwarf_Op *steps, size_t count)
{
	struct place place = { .kind = PLACE_REGISTERS };
	s64 number = (s64)steps->number;

	if (count == 2 && steps[1].atom == DW_OP_stack_value)
		return place_of_constant(steps);
	if (count > 1)
		return place_of_pieces(steps, count);
	if (register_of(steps) >= 0) {
		place_add_piece(&place, 0, MIN(parameter->type.size, sizeof(u64)),
				register_of(steps));
		return place;
	}
	/* Clang gives a place in the frame also for the prologue, which has yet to make it. */
	if (steps->atom >= DW_OP_breg0 && steps->atom < DW_OP_breg0 + REG_COUNT &&
	    steps->atom != DW_OP_breg0 + REG_SP && steps->atom != DW_OP_breg0 + REG_FP)
		return (struct place){ PLACE_MEMORY, steps->atom - DW_OP_breg0, .number = number };
	if (function->point->is_entry && number >= 0 && number < DEBUG_TYPE_SIZE_LIMIT &&
	    (steps->atom == DW_OP_call_frame_cfa ||
	     (steps->atom == DW_OP_fbreg && function->counts_from_caller)))
		return (struct place){ PLACE_MEMORY, REG_SP, .number = ARCH_ENTRY_HEIGHT + number };
	return (struct place){ 0 };
}

/* The steps of the expression that an attribute gives for the probe's address; 0 if none. */
static size_t read_steps(const struct function *function, Dwarf_Attribute *attribute,
			 Dwarf_Op **steps)
{
	size_t count;

	/* Go still writes the older form, which libdw refuses. A short one has the same bytes. */
	if (attribute->form == DW_FORM_block1)
		attribute->form = DW_FORM_exprloc;
	return dwarf_getlocation_addr(attribute, function->point->address, steps, &count, 1) > 0
		       ? count
		       : 0;
}

static struct described describe(const struct function *function, struct parameter *parameter)
{
	struct described described = { 0 };
	Dwarf_Attribute attribute;
	Dwarf_Sword constant;
	Dwarf_Op *steps;

	if (dwarf_attr(&parameter->die, DW_AT_const_value, &attribute)) {
		/* The other forms have no sign, and compilers use them for what is not negative. */
		if (attribute.form == DW_FORM_sdata
			    ? !dwarf_formsdata(&attribute, &constant)
			    : !dwarf_formudata(&attribute, (Dwarf_Word *)&constant))
			described.place = (struct place){ PLACE_CONSTANT, .number = constant };
		described.exists = described.is_exact = true;
	} else if (dwarf_attr(&parameter->die, DW_AT_location, &attribute)) {
		size_t count = read_steps(function, &attribute, &steps);

		if (count)
			described.place = place_of(function, parameter, steps, count);
		described.exists = count;
		described.is_exact = attribute.form == DW_FORM_sec_offset ||
				     attribute.form == DW_FORM_loclistx ||
				     attribute.form == DW_FORM_data4 ||
				     attribute.form == DW_FORM_data8;
	}
	return described;
}

static enum passing_rules rules_of(Dwarf_Die *unit, const struct code_point *point)
{
	switch (dwarf_srclang(unit)) {
	case DW_LANG_C89:
	case DW_LANG_C:
	case DW_LANG_C99:
	case DW_LANG_C11:
	case DW_LANG_C_plus_plus:
	case DW_LANG_C_plus_plus_03:
	case DW_LANG_C_plus_plus_11:
	case DW_LANG_C_plus_plus_14:
		/* Zig calls itself C. */
		return starts_with(entry_string(*unit, DW_AT_producer), "zig") ? PASSING_UNKNOWN
									       : PASSING_C;
	case DW_LANG_Rust:
		return PASSING_RUST;
	case DW_LANG_Go:
		return point->convention == CALLS_AS_GO ? PASSING_GO : PASSING_UNKNOWN;
	default:
		return PASSING_UNKNOWN;
	}
}

static void read_function(struct function *function)
{
	Dwarf_Attribute attribute;
	const char *producer;
	Dwarf_Op *steps;
	Dwarf_Die unit;

	if (!dwarf_diecu(&function->die, &unit, NULL, NULL))
		return;
	producer = entry_string(unit, DW_AT_producer);
	function->rules = rules_of(&unit, function->point);
	function->is_unoptimized = starts_with(producer, "GNU ") &&
				   (!strstr(producer, " -O") || strstr(producer, " -O0"));
	function->counts_from_caller = dwarf_attr(&function->die, DW_AT_frame_base, &attribute) &&
				       read_steps(function, &attribute, &steps) == 1 &&
				       steps->atom == DW_OP_call_frame_cfa;
}

static size_t count_written(const parameter_list *parameters)
{
	size_t count = 0;

	vec_for_each(each, parameters)
		count += !entry_has_flag(each->die, DW_AT_artificial);
	return count;
}

/* Whether the list is what callers pass, as far as the function's own entry tells. */
static bool keeps_convention(const struct function *function, const parameter_list *parameters)
{
	AUTO_VEC parameter_list abstract = { 0 };
	Dwarf_Die origin;

	if (!function->point->is_entry || function->point->is_clone ||
	    entry_number(function->die, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal)
		return false;
	/* A generic function of Go's also takes a dictionary, which DWARF may not list. */
	if (function->rules == PASSING_GO && strchr(entry_string(function->die, DW_AT_name), '['))
		return false;
	if (!entry_follow(function->die, DW_AT_abstract_origin, &origin))
		return true;
	add_parameters(&origin, false, &abstract);
	return count_written(&abstract) <= count_written(parameters);
}

/* Whether a place uses only the registers in which arguments arrive. */
static bool can_arrive_in(const struct function *function, const struct place *place)
{
	bool is_go = function->point->convention != CALLS_AS_C;

	for (u32 i = 0; i < place->piece_count; i++) {
		if (passing_register_index(is_go, place->pieces[i].reg) < 0)
			return false;
	}
	return place->kind != PLACE_MEMORY || place->base == REG_SP ||
	       passing_register_index(is_go, place->base) >= 0;
}

static bool is_on_stack(const struct place *place)
{
	return place->kind == PLACE_MEMORY && place->base == REG_SP;
}

static bool contradicts(const struct function *function, const struct described *described,
			const struct place *expected)
{
	const struct place *place = &described->place;

	if (!expected->kind || !place->kind)
		return false;
	/* Go spills registers to the caller's frame, and may give that place for all the function.
	 */
	if (is_on_stack(place) && !is_on_stack(expected))
		return function->rules != PASSING_GO;
	if (is_on_stack(place))
		return place->number != expected->number;
	if (!described->is_exact || place->kind != PLACE_REGISTERS || !place->piece_count)
		return false;
	for (u32 i = 0; i < expected->piece_count; i++) {
		bool is_go = function->rules == PASSING_GO;
		int shift = passing_register_index(is_go, place->pieces[0].reg) -
			    passing_register_index(is_go, expected->pieces[i].reg);

		/* Go may leave parameters out of the list, but an earlier register is its mistake.
		 */
		if (expected->pieces[i].offset == place->pieces[0].offset)
			return is_go ? shift > 0 : shift != 0;
	}
	return is_on_stack(expected);
}

/* Without optimisation, Clang describes what is passed by its address only after the prologue. */
static bool is_passed(struct parameter *parameter, const struct described *described)
{
	if (parameter->place.kind == PLACE_MEMORY && !is_on_stack(&parameter->place))
		return dwarf_hasattr(&parameter->die, DW_AT_location);
	return described->exists && described->place.kind != PLACE_CONSTANT;
}

/* Gives each parameter the place that the calling convention has for it, unless that is in doubt.
 */
static void place_by_convention(const struct function *function, const struct described *described,
				parameter_list *parameters)
{
	bool is_doubtful = false;

	passing_assign(function->rules, function->die, parameters);
	for (size_t i = 0; i < parameters->count; i++)
		is_doubtful |= contradicts(function, &described[i], &parameters->items[i].place);
	for (size_t i = 0; i < parameters->count; i++) {
		struct parameter *parameter = &parameters->items[i];
		bool is_dropped = !is_passed(parameter, &described[i]);

		/* LLVM stops passing what is unused or constant, and later parameters move up. */
		is_doubtful |= is_dropped && parameter->type.size && function->rules != PASSING_GO;
		if (is_doubtful || is_dropped)
			parameter->place = (struct place){ 0 };
	}
}

/* Whether DWARF's place holds at this instruction, for a parameter that has no other. */
static bool holds_here(const struct function *function, const struct described *described)
{
	/* Past the entry, nothing can confirm what Go says, which is often wrong. */
	if (!function->point->is_entry)
		return described->is_exact && function->point->convention == CALLS_AS_C;
	/* Where the convention is in doubt, this may be a place to which registers are spilled. */
	if (is_on_stack(&described->place))
		return function->point->convention == CALLS_ON_STACK ||
		       (function->point->convention == CALLS_AS_C && !function->is_unoptimized);
	return described->is_exact || !function->is_unoptimized;
}

bool parameters_find(struct lines *dwarf, const struct code_point *point, parameter_list *out)
{
	struct described described[PARAMETER_LIMIT];
	struct function function = { .point = point };

	if (!lines_find_function(dwarf, point->address, &function.die))
		return false;
	read_function(&function);
	add_parameters(&function.die, false, out);
	for (size_t i = 0; i < out->count; i++) {
		described[i] = describe(&function, &out->items[i]);
		if (point->is_entry && !can_arrive_in(&function, &described[i].place))
			described[i].place = (struct place){ 0 };
	}
	if (keeps_convention(&function, out))
		place_by_convention(&function, described, out);
	for (size_t i = 0; i < out->count; i++) {
		struct parameter *parameter = &out->items[i];

		parameter->is_optimized_out = !described[i].exists;
		if (!parameter->place.kind && holds_here(&function, &described[i]))
			parameter->place = described[i].place;
	}
	if (function.rules == PASSING_GO && point->is_entry)
		passing_confirm_go(out);
	return true;
}
