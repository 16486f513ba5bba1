#include "object/debug_type.h"

#include <dwarf.h>

#include "base/cleanup.h"

#define DEPTH_LIMIT 32 /* of typedefs, arrays and pointers */
#define DIMENSION_LIMIT 8
#define MEMBER_LIMIT 4096

static bool is_alias(int tag)
{
	return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
	       tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

bool debug_tag_is_record(int tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static bool is_pointer(int tag)
{
	return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
	       tag == DW_TAG_rvalue_reference_type;
}

static void read_encoding(struct debug_type *type)
{
	u64 encoding = entry_number(type->die, DW_AT_encoding, 0);

	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	type->is_bool = encoding == DW_ATE_boolean;
	if (type->is_signed || encoding == DW_ATE_unsigned || encoding == DW_ATE_unsigned_char ||
	    encoding == DW_ATE_boolean || encoding == DW_ATE_UTF)
		type->kind = DEBUG_INTEGER;
	else if (encoding == DW_ATE_float)
		type->kind = DEBUG_FLOAT;
	else if (encoding == DW_ATE_complex_float)
		type->kind = DEBUG_COMPLEX;
}

static struct debug_type type_of(Dwarf_Die entry, int depth);

static u64 dimension_length(Dwarf_Die range)
{
	return entry_number(range, DW_AT_count, entry_number(range, DW_AT_upper_bound, -1ULL) + 1);
}

/* An array of arrays may be one entry with several dimensions. */
static struct debug_type read_array(Dwarf_Die die, u32 dimension, int depth)
{
	struct debug_type element = type_of(die, depth + 1);
	struct debug_type array = { DEBUG_ARRAY, "", .dimension = dimension, .die = die };
	const struct debug_type unreadable = { DEBUG_OTHER, .name = "" };
	u64 size = element.size;
	u32 seen = 0;
	Dwarf_Die range;

	entry_for_each_child(&range, &die) {
		u64 length = dimension_length(range);

		if (seen == DIMENSION_LIMIT || length > DEBUG_TYPE_SIZE_LIMIT)
			return unreadable;
		if (seen == dimension)
			array.count = length;
		if (seen++ >= dimension)
			size *= length;
		if (size > DEBUG_TYPE_SIZE_LIMIT)
			return unreadable;
	}
	if (dimension >= seen)
		return dimension ? element : unreadable;
	array.size = size;
	return entry_has_flag(die, DW_AT_GNU_vector) ? unreadable : array;
}

static struct debug_type read_type(Dwarf_Die die, int depth)
{
	int tag = dwarf_tag(&die);
	u64 size = entry_number(die, DW_AT_byte_size, is_pointer(tag) ? sizeof(u64) : 0);
	struct debug_type type = { DEBUG_OTHER, entry_string(die, DW_AT_name), .die = die };

	if (size > DEBUG_TYPE_SIZE_LIMIT)
		return type;
	type.size = size;
	if (tag == DW_TAG_array_type)
		return read_array(die, 0, depth);
	if (tag == DW_TAG_base_type) {
		read_encoding(&type);
	} else if (tag == DW_TAG_enumeration_type) {
		struct debug_type stored = type_of(die, depth + 1);

		type.kind = DEBUG_INTEGER;
		type.is_enum = true;
		type.size = type.size ?: stored.size;
		type.is_signed = stored.kind == DEBUG_VOID || stored.is_signed;
	} else if (is_pointer(tag) || (tag == DW_TAG_subroutine_type && size == sizeof(u64))) {
		/* The second is a function value of Go's. */
		type.kind = DEBUG_POINTER;
	} else if (debug_tag_is_record(tag)) {
		type.kind = DEBUG_RECORD;
		type.is_incomplete = dwarf_hasattr(&die, DW_AT_declaration);
	}
	return type;
}

static struct debug_type type_of(Dwarf_Die entry, int depth)
{
	const char *alias = "";
	Dwarf_Attribute unused;

	for (; depth < DEPTH_LIMIT; depth++) {
		if (!entry_find_attribute(entry, DW_AT_type, &unused))
			return (struct debug_type){ DEBUG_VOID, .name = "" };
		if (!entry_follow(entry, DW_AT_type, &entry))
			break;
		/* A type that has a unit of its own leaves a stub in the others. */
		entry_follow(entry, DW_AT_signature, &entry);
		if (!is_alias(dwarf_tag(&entry))) {
			struct debug_type type = read_type(entry, depth);

			type.name = *type.name ? type.name : alias;
			return type;
		}
		if (dwarf_tag(&entry) == DW_TAG_typedef)
			alias = entry_string(entry, DW_AT_name);
	}
	return (struct debug_type){ DEBUG_OTHER, .name = "" };
}

struct debug_type debug_type_of(Dwarf_Die entry)
{
	return type_of(entry, 0);
}

struct debug_type debug_type_at(Dwarf_Die die)
{
	return read_type(die, 0);
}

struct debug_type debug_type_target(const struct debug_type *type)
{
	Dwarf_Die die = type->die;

	if (type->kind == DEBUG_ARRAY)
		return read_array(die, type->dimension + 1, 0);
	return is_pointer(dwarf_tag(&die)) ? type_of(die, 0)
					   : (struct debug_type){ DEBUG_VOID, .name = "" };
}

/* In bytes. The members of a union have no offset, and DWARF 2 writes one as an addition. */
static bool read_offset(Dwarf_Die *member, u64 *offset)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *steps;
	size_t count;

	*offset = 0;
	if (!dwarf_attr(member, DW_AT_data_member_location, &attribute))
		return true;
	*offset = entry_number(*member, DW_AT_data_member_location, -1ULL);
	if (*offset == -1ULL && !dwarf_getlocation(&attribute, &steps, &count) && count == 1 &&
	    steps->atom == DW_OP_plus_uconst)
		*offset = steps->number;
	return *offset <= DEBUG_TYPE_SIZE_LIMIT;
}

static bool read_member(Dwarf_Die *die, struct debug_member *out)
{
	struct debug_type type = debug_type_of(*die);
	u64 bits = entry_number(*die, DW_AT_bit_size, 0), offset;

	if (!read_offset(die, &offset))
		return false;
	offset = entry_number(*die, DW_AT_data_bit_offset, offset * 8);
	/* The older attribute counts from the top of the word that holds the field. */
	if (dwarf_hasattr(die, DW_AT_bit_offset))
		offset += entry_number(*die, DW_AT_byte_size, type.size) * 8 - bits -
			  entry_number(*die, DW_AT_bit_offset, 0);
	*out = (struct debug_member){ entry_string(*die, DW_AT_name), type, offset, bits,
				      dwarf_tag(die) == DW_TAG_inheritance };
	return bits <= 64 && offset <= DEBUG_TYPE_SIZE_LIMIT * 8ULL;
}

bool debug_type_members(const struct debug_type *record, debug_member_list *out)
{
	Dwarf_Die parent = record->die, die;
	bool has_all = !record->is_incomplete;

	entry_for_each_child(&die, &parent) {
		int tag = dwarf_tag(&die);
		struct debug_member member;

		has_all &= tag != DW_TAG_variant_part;
		/* A static member is only declared here. */
		if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
		    dwarf_hasattr(&die, DW_AT_declaration))
			continue;
		if (out->count == MEMBER_LIMIT)
			return false;
		if (read_member(&die, &member))
			vec_push(out, member);
		else
			has_all = false;
	}
	return has_all;
}

void debug_type_constants(const struct debug_type *type, debug_constant_list *out)
{
	Dwarf_Die parent = type->die, die;

	entry_for_each_child(&die, &parent) {
		if (dwarf_tag(&die) == DW_TAG_enumerator && out->count < MEMBER_LIMIT)
			vec_push(out, { entry_string(die, DW_AT_name),
					entry_number(die, DW_AT_const_value, 0) });
	}
}

static char *spell(Dwarf_Die entry, int depth)
{
	Dwarf_Die die;

	if (!entry_follow(entry, DW_AT_type, &die))
		return xdup_string("void");
	entry_follow(die, DW_AT_signature, &die);

	const char *name = entry_string(die, DW_AT_name);
	int tag = dwarf_tag(&die);

	if (tag == DW_TAG_subroutine_type && !*name)
		return xdup_string("function");
	if (*name || debug_tag_is_record(tag) || tag == DW_TAG_enumeration_type ||
	    depth == DEPTH_LIMIT)
		return xdup_string(*name ? name : "{...}");

	AUTO_FREE char *inner = spell(die, depth + 1);
	const char *space = ends_with(inner, "*") ? "" : " ";

	if (is_pointer(tag))
		return xformat("%s%s%s", inner, space, tag == DW_TAG_pointer_type ? "*" : "&");
	if (tag == DW_TAG_const_type && *space)
		return xformat("const %s", inner);
	return xformat("%s%s", inner, tag == DW_TAG_array_type ? "[]" : "");
}

char *debug_type_spell(Dwarf_Die entry)
{
	return spell(entry, 0);
}
