#include "script/type_dwarf.h"

#include "base/text.h"
#include "script/ast.h"

/* These bound the work on a file in which a type holds itself. */
#define DEPTH_LIMIT 32
#define MEMBER_LIMIT 65536
#define NAME_SIZE_LIMIT 256

struct dwarf_types {
	struct script *script;
	struct probe_file *file;
	size_t members; /* that have been read */
};

/* What a definition's members are read from. */
struct source {
	struct dwarf_types *types;
	struct debug_type type;
	int depth;
};

static struct type convert(struct dwarf_types *types, struct debug_type from, int depth);

static const char *keep_name(struct script *script, const char *name)
{
	return text_sanitize(script_strndup(script, name, strnlen(name, NAME_SIZE_LIMIT)));
}

static void add_member(const struct source *source, struct definition *definition,
		       const struct debug_member *from)
{
	struct script *script = source->types->script;
	struct type type = convert(source->types, from->type, source->depth + 1);
	u64 bits = from->bits ?: type_memory_size(&type) * 8ULL;
	bool is_readable = from->bits ? type.kind == TYPE_INT && from->bit_offset % 8 + bits <= 64
				      : from->bit_offset % 8 == 0;
	struct member *member;

	if (!is_readable || from->bit_offset + bits > definition->type.size * 8ULL)
		return;
	member = definition_add_member(script, definition, keep_name(script, from->name));
	member->type = type;
	member->bit_offset = from->bit_offset;
	member->bits = from->bits;
}

static void read_members(struct script *script UNUSED, struct definition *definition)
{
	const struct source *source = definition->source;
	AUTO_VEC debug_member_list members = { 0 };

	if (source->types->members < MEMBER_LIMIT)
		debug_type_members(&source->type, &members);
	source->types->members += members.count;
	vec_for_each(member, &members) {
		if (!member->is_base)
			add_member(source, definition, member);
	}
	/* The first member with a name is found, and a class's own hide those that it inherits. */
	vec_for_each(member, &members) {
		if (member->is_base)
			add_member(source, definition, member);
	}
}

static void read_constants(struct script *script, struct definition *definition)
{
	const struct source *source = definition->source;
	AUTO_VEC debug_constant_list constants = { 0 };

	if (source->types->members < MEMBER_LIMIT)
		debug_type_constants(&source->type, &constants);
	source->types->members += constants.count;
	vec_for_each(constant, &constants)
		definition_add_member(script, definition, keep_name(script, constant->name))
			->value = extend_bits(constant->value, definition->type.size * 8,
					      definition->type.is_signed);
}

static struct type define(const struct source *source, struct type type)
{
	struct script *script = source->types->script;
	struct definition *definition = definition_create(script, type);

	definition->read_members = type.is_enum ? read_constants : read_members;
	definition->source = script_copy(script, source, sizeof(*source));
	return definition->type;
}

static struct type convert(struct dwarf_types *types, struct debug_type from, int depth)
{
	struct script *script = types->script;
	struct type type = { .kind = TYPE_VOID, .name = keep_name(script, from.name) };

	record_index_complete(&types->file->records, types->file->dwarf, &from);
	type.size = from.kind == DEBUG_VOID ? 1 : from.size;
	if (depth > DEPTH_LIMIT)
		return type;
	if (from.kind == DEBUG_POINTER && from.size == sizeof(u64)) {
		struct debug_type target = debug_type_target(&from);

		/* A list may be followed as far as a script likes. */
		return type_pointer(script, convert(types, target,
						    target.kind == DEBUG_RECORD ? 0 : depth + 1));
	}
	if (from.kind == DEBUG_ARRAY)
		return type_array(script, convert(types, debug_type_target(&from), depth + 1),
				  from.count);
	if (from.kind == DEBUG_RECORD) {
		type.kind = TYPE_RECORD;
	} else if (from.kind == DEBUG_INTEGER && from.size && from.size <= sizeof(u64) &&
		   powerof2(from.size)) {
		type.kind = TYPE_INT;
		type.is_signed = from.is_signed;
		type.is_bool = from.is_bool;
		type.is_enum = from.is_enum;
	}
	return type.kind == TYPE_RECORD || type.is_enum
		       ? define(&(struct source){ types, from, depth }, type)
		       : type;
}

struct dwarf_types *dwarf_types_create(struct script *script, struct probe_file *file)
{
	return script_copy(script, &(struct dwarf_types){ script, .file = file },
			   sizeof(struct dwarf_types));
}

struct type dwarf_types_convert(struct dwarf_types *types, struct debug_type type)
{
	return convert(types, type, 0);
}
