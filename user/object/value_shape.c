#include "object/value_shape.h"

#include <dwarf.h>

#define DEPTH_LIMIT 32
#define STEP_LIMIT 4096 /* the types and functions that are looked at for one value */

struct shaper {
	struct value_shape shape;
	u32 steps;
};

static void add_scalar(struct value_shape *shape, u64 offset, u32 size, bool is_float)
{
	shape->is_uncertain |= !powerof2(size) || offset > DEBUG_TYPE_SIZE_LIMIT;
	shape->is_packed |= size && offset % size;
	shape->alignment = MAX(shape->alignment, size);
	if (shape->count == SHAPE_SCALAR_LIMIT)
		shape->has_more = true;
	else if (size)
		shape->scalars[shape->count++] = (struct scalar){ offset, size, is_float };
}

/* Whether a constructor's first written parameter is a reference to its class, and the only one. */
static bool copies_or_moves(struct shaper *s, Dwarf_Die *constructor,
			    const struct debug_type *class)
{
	bool takes_own_class = false;
	u32 written = 0;
	Dwarf_Die die;

	entry_for_each_child(&die, constructor) {
		if (dwarf_tag(&die) != DW_TAG_formal_parameter ||
		    entry_has_flag(die, DW_AT_artificial) || written++)
			continue;

		struct debug_type type = debug_type_of(die);

		takes_own_class = type.kind == DEBUG_POINTER &&
				  dwarf_tag(&type.die) != DW_TAG_pointer_type &&
				  !strcmp(debug_type_target(&type).name, class->name);
	}
	/* DWARF does not say whether the further ones have defaults. */
	s->shape.is_uncertain |= takes_own_class && written > 1;
	return takes_own_class && written == 1;
}

/* Clang says how a class is passed. With GCC, it follows from the special member functions. */
static void check_class(struct shaper *s, const struct debug_type *class)
{
	u64 stated = entry_number(class->die, DW_AT_calling_convention, 0);
	size_t length = strcspn(class->name, "<");
	Dwarf_Die parent = class->die, die;

	s->shape.is_copied_by_code |= stated == DW_CC_pass_by_reference;
	if (stated)
		return;
	entry_for_each_child(&die, &parent) {
		const char *name = entry_string(die, DW_AT_name);
		bool is_constructor = !strncmp(name, class->name, length) && !name[length];

		if (++s->steps > STEP_LIMIT)
			return;
		s->shape.is_copied_by_code |= entry_number(die, DW_AT_virtuality, 0) != 0;
		if (dwarf_tag(&die) != DW_TAG_subprogram || entry_has_flag(die, DW_AT_artificial) ||
		    entry_number(die, DW_AT_defaulted, 0) == DW_DEFAULTED_in_class ||
		    (*name != '~' && !(is_constructor && copies_or_moves(s, &die, class))))
			continue;
		if (entry_has_flag(die, DW_AT_deleted))
			s->shape.is_uncertain = true;
		else
			s->shape.is_copied_by_code = true;
	}
}

static void add_type(struct shaper *s, const struct debug_type *type, u64 offset, int depth);

static void add_record(struct shaper *s, const struct debug_type *record, u64 offset, int depth)
{
	AUTO_VEC debug_member_list members = { 0 };
	u64 alignment = entry_number(record->die, DW_AT_alignment, 1);

	s->shape.is_uncertain |= !debug_type_members(record, &members);
	s->shape.alignment = MAX(s->shape.alignment, MIN(alignment, DEBUG_TYPE_SIZE_LIMIT));
	check_class(s, record);
	vec_for_each(member, &members) {
		u64 start = offset + member->bit_offset / 8;

		if (!member->bits) {
			add_type(s, &member->type, start, depth + 1);
			continue;
		}
		/* Its first and last bytes show which words a bit field reaches. */
		add_scalar(&s->shape, start, 1, false);
		add_scalar(&s->shape, offset + (member->bit_offset + member->bits - 1) / 8, 1,
			   false);
	}
}

static void add_array(struct shaper *s, const struct debug_type *array, u64 offset, int depth)
{
	struct debug_type element = debug_type_target(array);

	s->shape.has_long_array |= array->count > 1;
	/* Past the limit, only the first element can tell anything new. */
	for (u64 i = 0; i < MIN(array->count, SHAPE_SCALAR_LIMIT + 1) && !(i && s->shape.has_more);
	     i++)
		add_type(s, &element, offset + i * element.size, depth + 1);
}

static void add_type(struct shaper *s, const struct debug_type *type, u64 offset, int depth)
{
	if (depth > DEPTH_LIMIT || ++s->steps > STEP_LIMIT) {
		s->shape.is_uncertain = true;
		return;
	}
	switch (type->kind) {
	case DEBUG_INTEGER:
	case DEBUG_POINTER:
	case DEBUG_FLOAT:
		add_scalar(&s->shape, offset, type->size, type->kind == DEBUG_FLOAT);
		break;
	case DEBUG_COMPLEX:
		add_scalar(&s->shape, offset, type->size / 2, true);
		add_scalar(&s->shape, offset + type->size / 2, type->size / 2, true);
		break;
	case DEBUG_RECORD:
		add_record(s, type, offset, depth);
		break;
	case DEBUG_ARRAY:
		add_array(s, type, offset, depth);
		break;
	default:
		s->shape.is_uncertain = true;
	}
}

struct value_shape value_shape_of(const struct debug_type *type)
{
	struct shaper s = { .shape.alignment = 1 };

	add_type(&s, type, 0, 0);
	s.shape.is_uncertain |= s.steps > STEP_LIMIT;
	return s.shape;
}
