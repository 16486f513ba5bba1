#include "script/probe_parameters.h"

#include "base/text.h"
#include "object/demangle.h"
#include "object/parameters.h"
#include "object/value_shape.h"
#include "script/machine.h"
#include "script/type_dwarf.h"

#define USE_NUMBERS "use arg0, arg1 and so on"

/* Whether the pieces leave out nothing that a script could read. */
static bool has_all_integers(const struct parameter *parameter)
{
	struct value_shape shape = value_shape_of(&parameter->type);
	const struct place *place = &parameter->place;

	for (const struct scalar *s = shape.scalars; s < shape.scalars + shape.count; s++) {
		bool is_covered = s->is_float;

		for (const struct place_piece *p = place->pieces;
		     p < place->pieces + place->piece_count; p++)
			is_covered |= p->offset <= s->offset && s->offset < p->offset + p->size;
		if (!is_covered)
			return false;
	}
	return !shape.is_uncertain && !shape.has_more;
}

static struct location locate_pieces(struct script *script, const struct parameter *parameter)
{
	const struct place *place = &parameter->place;
	struct location_piece *pieces = script_alloc(script, PLACE_PIECE_LIMIT * sizeof(*pieces));

	for (u32 i = 0; i < place->piece_count; i++) {
		const struct place_piece *piece = &place->pieces[i];

		if (piece->offset + piece->size > parameter->type.size ||
		    piece->offset % 8 + piece->size > 8)
			return (struct location){ 0 };
		pieces[i] = (struct location_piece){ machine_register_offset(piece->reg),
						     piece->offset, piece->size };
	}
	return (struct location){ LOCATION_PIECES, .pieces = pieces,
				  .piece_count = place->piece_count };
}

static struct location locate(struct script *script, const struct parameter *parameter,
			      const struct type *type)
{
	const struct place *place = &parameter->place;

	if (type->kind == TYPE_VOID || !type_memory_size(type))
		return (struct location){ 0 };
	if (place->kind == PLACE_MEMORY)
		return (struct location){ LOCATION_MEMORY, machine_register_offset(place->base),
					  .displacement = place->number };
	if (place->kind == PLACE_CONSTANT && type_is_number(type))
		return (struct location){ LOCATION_CONSTANT, .displacement = place->number };
	if (!place->piece_count || !has_all_integers(parameter))
		return (struct location){ 0 };
	if (!type_is_number(type))
		return locate_pieces(script, parameter);
	if (place->pieces[0].size < type->size)
		return (struct location){ 0 };
	return (struct location){ LOCATION_CONTEXT,
				  .offset = machine_register_offset(place->pieces[0].reg) };
}

static const char *why_unsupported(const struct parameter *parameter, const struct type *type)
{
	if (parameter->type.kind == DEBUG_FLOAT || parameter->type.kind == DEBUG_COMPLEX)
		return "floating point";
	if (type->kind == TYPE_VOID)
		return "scripts have no such type";
	return parameter->is_optimized_out ? "optimized out" : "its place is not certain here";
}

static void add_parameter(struct script *script, struct site *site, struct dwarf_types *types,
			  const struct parameter *parameter)
{
	AUTO_FREE char *spelled = debug_type_spell(parameter->die);
	char *name = text_sanitize(script_format(script, "%.256s", parameter->name));
	struct field *field = site_add_field(script, site, name);
	bool is_tight =
		ends_with(spelled, " *") || ends_with(spelled, "**") || ends_with(spelled, " &");

	field->in_record = true;
	field->type = dwarf_types_convert(types, parameter->type);
	field->location = locate(script, parameter, &field->type);
	field->declaration = script_format(script, "%.256s%s%s", text_sanitize(spelled),
					   is_tight ? "" : " ", name);
	if (field->location.kind == LOCATION_UNSUPPORTED)
		field->declaration = script_format(script, "%s (%s)", field->declaration,
						   why_unsupported(parameter, &field->type));
}

void site_add_parameters(struct script *script, struct site *site, const struct uprobe_match *match,
			 enum call_convention convention)
{
	struct code_point point = { match->address, match->is_entry, is_clone_name(match->symbol),
				    convention };
	struct lines *dwarf = probe_file_dwarf(match->file);
	AUTO_VEC parameter_list parameters = { 0 };
	struct dwarf_types *types;

	if (!dwarf) {
		site->missing_fields =
			"its file has no DWARF; build it with -g, install its debug symbols, or " USE_NUMBERS;
		return;
	}
	if (!parameters_find(dwarf, &point, &parameters)) {
		site->missing_fields =
			"its file's DWARF is split, damaged or too large, or does not describe this function; " USE_NUMBERS;
		return;
	}
	types = dwarf_types_create(script, match->file);
	vec_for_each(parameter, &parameters) {
		if (*parameter->name && *parameter->name != '~' && *parameter->name != '.')
			add_parameter(script, site, types, parameter);
	}
}
