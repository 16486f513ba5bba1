#include "script/type.h"

#include <bpf/btf.h>
#include <string.h>

#include "base/util.h"
#include "script/ast.h"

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
		[TYPE_UNKNOWN] = "an unknown value", [TYPE_VOID] = "no value",
		[TYPE_INT] = "an integer",	     [TYPE_POINTER] = "a pointer",
		[TYPE_STRING] = "a string",	     [TYPE_RECORD] = "a struct",
		[TYPE_ARRAY] = "an array",	     [TYPE_USTACK] = "a user stack",
		[TYPE_KSTACK] = "a kernel stack",    [TYPE_KSYM] = "a kernel symbol",
		[TYPE_TIMESTAMP] = "a timestamp",
	};

	return names[type->kind];
}

bool type_starts_with(const char *word)
{
	struct type unused;

	return find_integer(word, &unused) || among(qualifiers, word) ||
	       among(" struct union unsigned signed int void ", word);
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
	array.size = element.size * count;
	if (element.name && element.kind == TYPE_INT && !strcmp(element.name, "char"))
		return type_string(count && count < SCRIPT_MAX_STRING ? count : script->max_string);
	return array;
}

static bool parse_base(char *words, struct type *type)
{
	bool is_unsigned = false;
	char *rest;

	*type = (struct type){ .kind = TYPE_INT, .is_signed = true, .size = 4 };
	for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
		if (among(" struct union ", word)) {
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

static struct type from_btf(struct script *script, u32 id)
{
	const struct btf *btf = script->kernel_types;
	int resolved = btf__resolve_type(btf, id);
	struct type type = { .kind = TYPE_VOID, .size = 1 };

	if (resolved <= 0)
		return type;

	const struct btf_type *found = btf__type_by_id(btf, resolved);

	if (btf_is_ptr(found))
		return type_pointer(script, from_btf(script, found->type));
	if (btf_is_array(found))
		return type_array(script, from_btf(script, btf_array(found)->type),
				  btf_array(found)->nelems);
	type.name = btf__name_by_offset(btf, found->name_off);
	if (btf_is_composite(found)) {
		type.kind = TYPE_RECORD;
		type.size = found->size;
		type.btf_id = resolved;
	} else if ((btf_is_int(found) || btf_is_any_enum(found)) && found->size <= 8) {
		type.kind = TYPE_INT;
		type.size = found->size;
		type.is_signed = btf_is_int(found) && (btf_int_encoding(found) & BTF_INT_SIGNED);
	}
	return type;
}

bool type_complete(struct script *script, struct type *record)
{
	if (record->kind != TYPE_RECORD || record->btf_id)
		return true;
	if (!script->kernel_types)
		script->kernel_types = btf__load_vmlinux_btf();
	if (!script->kernel_types)
		return false;

	int id = btf__find_by_name_kind(script->kernel_types, record->name, BTF_KIND_STRUCT);

	if (id < 0)
		id = btf__find_by_name_kind(script->kernel_types, record->name, BTF_KIND_UNION);
	if (id <= 0)
		return false;
	*record = from_btf(script, id);
	return true;
}

bool type_find_member(struct script *script, const struct type *record, const char *name,
		      struct member *member)
{
	const struct btf_type *found = btf__type_by_id(script->kernel_types, record->btf_id);
	const struct btf_member *members = btf_members(found);

	for (int i = 0; i < btf_vlen(found); i++) {
		const char *own = btf__name_by_offset(script->kernel_types, members[i].name_off);

		if (*own && strcmp(own, name) != 0)
			continue;

		struct type type = from_btf(script, members[i].type);

		if (*own)
			*member = (struct member){ type, 0, btf_member_bitfield_size(found, i) };
		else if (type.kind != TYPE_RECORD || !type_find_member(script, &type, name, member))
			continue;
		member->bit_offset += btf_member_bit_offset(found, i);
		return true;
	}
	return false;
}
