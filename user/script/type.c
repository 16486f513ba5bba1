#include "script/type.h"

#include <string.h>

#include "base/util.h"
#include "script/ast.h"
#include "script/kernel_types.h"

/* How deep anonymous structs and unions are searched for a member. */
#define ANONYMOUS_DEPTH 8

/* Words that name an integer on their own. The typedefs are those that system calls take. */
static const struct {
	const char *words;
	u8 size;
	bool is_signed;
} integers[] = {
	{ " int8 int8_t s8 __s8 char ", 1, true },
	{ " uint8 uint8_t u8 __u8 bool ", 1, false },
	{ " int16 int16_t s16 __s16 short ", 2, true },
	{ " uint16 uint16_t u16 __u16 umode_t ", 2, false },
	{ " int32 int32_t s32 __s32 pid_t clockid_t key_t key_serial_t mqd_t timer_t ", 4, true },
	{ " uint32 uint32_t u32 __u32 uid_t gid_t ", 4, false },
	{ " int64 int64_t s64 __s64 long ssize_t off_t loff_t ", 8, true },
	{ " uint64 uint64_t u64 __u64 size_t ", 8, false },
};

static const char qualifiers[] = " const volatile __user ";

static bool among(const char *words, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = strstr(words, word); at; at = strstr(at + 1, word)) {
		if (at[-1] == ' ' && at[length] == ' ')
			return true;
	}
	return false;
}

static bool find_integer(const char *word, struct type *type)
{
	for (size_t i = 0; i < ARRAY_SIZE(integers); i++) {
		if (among(integers[i].words, word)) {
			type->size = integers[i].size;
			type->is_signed = integers[i].is_signed;
			return true;
		}
	}
	return false;
}

const char *type_describe(const struct type *type)
{
	static const char *const names[] = {
		[TYPE_UNKNOWN] = "an unknown value",
		[TYPE_VOID] = "no value",
		[TYPE_INT] = "an integer",
		[TYPE_POINTER] = "a pointer",
		[TYPE_STRING] = "a string",
		[TYPE_RECORD] = "a struct",
		[TYPE_ARRAY] = "an array",
		[TYPE_USTACK] = "a user stack",
		[TYPE_KSTACK] = "a kernel stack",
		[TYPE_KSYM] = "a kernel symbol",
		[TYPE_TIMESTAMP] = "a timestamp",
		[TYPE_LABEL] = "a value that can only be printed",
		[TYPE_TUPLE] = "a tuple",
		[TYPE_BUFFER] = "a buffer",
		[TYPE_INET] = "an IP address",
		[TYPE_USYM] = "a user symbol",
	};

	return names[type->kind];
}

bool type_starts_with(const char *word)
{
	struct type unused;

	return find_integer(word, &unused) || among(qualifiers, word) ||
	       among(" struct union enum unsigned signed int void ", word);
}

struct type type_pointer(struct script *script, struct type target)
{
	struct type *copy = script_alloc(script, sizeof(*copy));

	*copy = target;
	return (struct type){ .kind = TYPE_POINTER, .size = 8, .target = copy };
}

struct type type_array(struct script *script, struct type element, u32 count)
{
	struct type array = type_pointer(script, element);

	array.kind = TYPE_ARRAY;
	array.size = MIN((u64)type_memory_size(&element) * count, INT32_MAX);
	if (element.name && element.kind == TYPE_INT && !strcmp(element.name, "char")) {
		array = type_string(count && count < SCRIPT_MAX_STRING ? count
								       : script->max_string);
		array.extent = MIN(count, INT32_MAX);
	}
	return array;
}

u32 type_element_offset(const struct type *tuple, u32 index)
{
	u32 offset = 0;

	for (u32 i = 0; i < index; i++)
		offset += type_slot_size(&tuple->target[i]);
	return offset;
}

struct type type_tuple(const struct type *elements, const char *const *names, u32 count)
{
	struct type tuple = { TYPE_TUPLE, .count = count, .target = elements, .names = names };

	tuple.size = type_element_offset(&tuple, count);
	for (u32 i = 0; i < count; i++)
		tuple.depth = MAX(tuple.depth, elements[i].depth + 1);
	return tuple;
}

static bool parse_base(char *words, struct type *type)
{
	bool is_unsigned = false;
	char *rest;

	*type = (struct type){ .kind = TYPE_INT, .is_signed = true, .size = 4 };
	for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
		if (among(" struct union enum ", word)) {
			type->is_enum = !strcmp(word, "enum");
			if (!type->is_enum)
				*type = (struct type){ .kind = TYPE_RECORD };
			type->name = strtok_r(NULL, " ", &rest);
			if (!type->name)
				return false;
		} else if (among(qualifiers, word)) {
			continue;
		} else if (type->kind != TYPE_INT) {
			return false;
		} else if (!strcmp(word, "void")) {
			*type = (struct type){ .kind = TYPE_VOID, .size = 1 };
		} else if (!strcmp(word, "unsigned")) {
			is_unsigned = true;
		} else if (find_integer(word, type)) {
			type->name = is_unsigned ? NULL : word;
		} else if (!among(" int signed ", word)) {
			return false;
		}
	}
	type->is_signed &= !is_unsigned;
	return true;
}

bool type_parse(struct script *script, const char *text, struct type *type)
{
	size_t length = strcspn(text, "*");
	struct type result;

	if (!parse_base(script_strndup(script, text, length), &result))
		return false;
	for (const char *star = strchr(text, '*'); star; star = strchr(star + 1, '*'))
		result = type_pointer(script, result);
	*type = result;
	return true;
}

static bool same_name(const char *a, const char *b)
{
	return !strcmp(a ?: "", b ?: "");
}

static void merge_integers(struct type *into, const struct type *type, bool *changed)
{
	bool is_bool = into->is_bool && type->is_bool;
	bool is_enum = into->is_enum && type->is_enum && same_name(into->name, type->name);

	*changed |= into->size < type->size || into->is_bool != is_bool || into->is_enum != is_enum;
	into->size = MAX(into->size, type->size);
	into->is_bool = is_bool;
	into->is_enum = is_enum;
}

static bool merge_tuples(struct script *script, struct type *into, const struct type *type,
			 bool *changed)
{
	struct type elements[SCRIPT_MAX_ELEMENTS];
	bool grew = false;

	if (into->count != type->count || !into->names != !type->names)
		return false;
	for (u32 i = 0; i < into->count; i++) {
		elements[i] = into->target[i];
		if ((into->names && !same_name(into->names[i], type->names[i])) ||
		    !type_merge(script, &elements[i], &type->target[i], &grew))
			return false;
	}
	if (grew)
		*into = type_tuple(script_copy(script, elements, into->count * sizeof(*elements)),
				   into->names, into->count);
	*changed |= grew;
	return true;
}

static bool replaces_placeholder(const struct type *type)
{
	return !type->is_placeholder && (type->kind == TYPE_STRING || type->kind == TYPE_KSYM);
}

bool type_merge(struct script *script, struct type *into, const struct type *type, bool *changed)
{
	bool has_length = into->kind == TYPE_STRING || into->kind == TYPE_BUFFER;

	if (type->kind == TYPE_UNKNOWN || (type->is_placeholder && replaces_placeholder(into)))
		return true;
	if (into->kind == TYPE_UNKNOWN || (into->is_placeholder && replaces_placeholder(type)) ||
	    (has_length && into->kind == type->kind && into->size < type->size)) {
		*into = *type;
		*changed = true;
		return true;
	}
	if (type_is_number(into) && type_is_number(type)) {
		merge_integers(into, type, changed);
		return true;
	}
	if (into->kind != type->kind || has_length)
		return into->kind == type->kind;
	if (into->kind == TYPE_TUPLE)
		return merge_tuples(script, into, type, changed);
	if (into->kind == TYPE_ARRAY && into->target->size != type->target->size)
		return false;
	return into->size == type->size && into->count == type->count &&
	       into->stack_mode == type->stack_mode && into->label == type->label &&
	       same_name(into->name, type->name);
}

struct definition *definition_create(struct script *script, struct type type)
{
	struct definition *definition = script_alloc(script, sizeof(*definition));

	definition->type = type;
	definition->type.definition = definition;
	definition->alignment = 1;
	return definition;
}

struct member *definition_add_member(struct script *script, struct definition *definition,
				     const char *name)
{
	struct member *member = script_alloc(script, sizeof(*member));

	member->name = name;
	*(definition->last_member ? &definition->last_member->next : &definition->members) = member;
	definition->last_member = member;
	return member;
}

const struct member *definition_members(struct script *script, struct definition *definition)
{
	if (definition->read_members)
		TAKE(definition->read_members)(script, definition);
	return definition->members;
}

bool type_complete(struct script *script, struct type *type)
{
	struct definition *found = script->definitions;

	if ((type->kind != TYPE_RECORD && !type->is_enum) || type->definition)
		return true;
	while (found &&
	       (found->type.kind != type->kind || !same_name(found->type.name, type->name)))
		found = found->next;
	if (!found) {
		found = kernel_find_definition(script, type->name, type->is_enum);
		if (!found)
			return false;
		found->next = script->definitions;
		script->definitions = found;
	}
	type->definition = found;
	if (type->kind == TYPE_RECORD)
		*type = found->type;
	return true;
}

static bool find_member(struct script *script, struct definition *record, const char *name,
			struct member *out, int depth)
{
	for (const struct member *each = definition_members(script, record); each;
	     each = each->next) {
		if (!strcmp(each->name, name)) {
			*out = *each;
			return true;
		}
		if (!*each->name && each->type.definition && depth < ANONYMOUS_DEPTH &&
		    find_member(script, each->type.definition, name, out, depth + 1)) {
			out->bit_offset += each->bit_offset;
			return true;
		}
	}
	return false;
}

bool type_find_member(struct script *script, const struct type *record, const char *name,
		      struct member *member)
{
	return find_member(script, record->definition, name, member, 0);
}
