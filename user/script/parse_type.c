/* Parses C's types: those of casts, and the definitions of structs, unions, enums and typedefs. */
#include <linux/btf.h>

#include "script/builtin.h"
#include "script/kernel_types.h"
#include "script/parser.h"

#define MAX_TYPE_WORDS 8
#define MAX_DIMENSIONS 8
#define MAX_TYPE_BYTES (1 << 27) /* so that an offset in bits fits in 32 */
#define MAX_ALIGNMENT 4096

struct attributes {
	bool is_packed;
	u32 alignment; /* 0 for the natural one */
};

/* A member as it is written, before it has its place. */
struct declaration {
	struct member member;
	struct attributes attributes;
	bool is_bit_field;
};

typedef VEC(struct declaration) declaration_list;

static struct type parse_base_type(struct parser *p);

static bool find_typedef(struct parser *p, const char *name, struct type *type)
{
	struct member own;

	if (type_find_member(p->script, &p->script->typedefs->type, name, &own))
		*type = own.type;
	else if (!strcmp(name, "float") || !strcmp(name, "double"))
		*type = (struct type){ .kind = TYPE_VOID, .size = *name == 'f' ? 4 : 8 };
	else if (!strcmp(name, "string"))
		*type = type_string(p->script->max_string);
	else
		return kernel_find_typedef(p->script, name, type);
	return true;
}

bool at_type(struct parser *p)
{
	const char *name = p->token.text;

	return p->token.kind == TOKEN_NAME &&
	       (type_starts_with(name) ||
		(!builtin_exists(name) && find_typedef(p, name, &(struct type){ 0 })));
}

/* "(name *)" is always a cast, and so is "(name)" where an operand follows it. */
bool at_cast(struct parser *p)
{
	const struct token *close = p->next;

	if (p->token.kind != TOKEN_NAME || type_starts_with(p->token.text))
		return p->token.kind == TOKEN_NAME;
	while (token_is(close, "*"))
		close++;
	if (!token_is(close, ")"))
		return false;
	if (close != p->next || token_is(close + 1, "(") ||
	    (close[1].kind != TOKEN_SYMBOL && close[1].kind != TOKEN_END))
		return true;
	return (token_is(close + 1, "*") || token_is(close + 1, "-")) && at_type(p);
}

static void parse_attributes(struct parser *p, struct attributes *attributes)
{
	while (take(p, "__attribute__")) {
		expect(p, "(");
		expect(p, "(");
		do {
			if (take(p, "packed") || take(p, "__packed__")) {
				attributes->is_packed = true;
			} else if (take(p, "aligned") || take(p, "__aligned__")) {
				expect(p, "(");
				attributes->alignment =
					parse_constant(p, 1, MAX_ALIGNMENT, "an alignment");
				expect(p, ")");
			} else {
				fail_expected(
					p,
					"packed or aligned, the only attributes that are supported");
			}
		} while (take(p, ","));
		expect(p, ")");
		expect(p, ")");
	}
}

/* An array's elements and a struct's members need their size. */
static struct type completed(struct parser *p, struct type type)
{
	if (type.kind == TYPE_RECORD && !type_complete(p->script, &type))
		script_fail(p->script, p->token.position,
			    "expected a definition of struct %s above this", type.name);
	return type;
}

static u32 parse_dimension(struct parser *p)
{
	u32 count = at(p, "]") ? 0 : parse_constant(p, 0, MAX_TYPE_BYTES, "a number of elements");

	expect(p, "]");
	return count;
}

static struct type parse_stars(struct parser *p, struct type type)
{
	for (int count = 0; count < MAX_DIMENSIONS && take(p, "*"); count++) {
		type = type_pointer(p->script, type);
		while (take(p, "const") || take(p, "volatile") || take(p, "restrict"))
			continue;
	}
	return type;
}

const struct type *parse_type(struct parser *p)
{
	bool is_string = at(p, "string");
	struct type type = parse_stars(p, parse_base_type(p));

	for (int count = 0; count < MAX_DIMENSIONS && take(p, "["); count++) {
		u32 length = parse_dimension(p);

		type = is_string
			       ? type_string(MIN(MAX(length, 1), SCRIPT_MAX_STRING) - 1)
			       : parse_stars(p, type_array(p->script, completed(p, type), length));
	}
	return script_copy(p->script, &type, sizeof(type));
}

/* "(*name)(parameters)", after its first parenthesis. */
static void parse_function_pointer(struct parser *p, struct member *member)
{
	struct token_range parameters[SCRIPT_MAX_PARAMETERS];

	expect(p, "*");
	member->name = expect_kind(p, TOKEN_NAME, "a name");
	member->type = type_pointer(p->script, (struct type){ .kind = TYPE_VOID, .size = 1 });
	expect(p, ")");
	if (!at(p, "("))
		fail_expected(p, "the parameters of a function");
	else
		p->next = tokens_split_list(p->script, p->next - 1, parameters, &(u32){ 0 })
				  ?: p->next;
	advance(p);
}

/* What follows the base type: stars, a name, dimensions, and a width in bits. */
static struct declaration parse_declarator(struct parser *p, struct type base)
{
	struct declaration declared = { .member = { .name = "", .type = parse_stars(p, base) } };
	struct member *member = &declared.member;
	u32 dimensions[MAX_DIMENSIONS], count = 0;

	if (take(p, "("))
		parse_function_pointer(p, member);
	else if (!at(p, ":") && !at(p, ";"))
		member->name = expect_kind(p, TOKEN_NAME, "a name");
	while (count < MAX_DIMENSIONS && take(p, "["))
		dimensions[count++] = parse_dimension(p);
	while (count)
		member->type =
			type_array(p->script, completed(p, member->type), dimensions[--count]);
	if (at(p, ":") && member->type.kind != TYPE_INT)
		script_fail(p->script, p->token.position,
			    "expected an integer type in a bit field");
	declared.is_bit_field = take(p, ":");
	if (declared.is_bit_field)
		member->bits = parse_constant(p, 0, member->type.size * 8LL, "a number of bits");
	parse_attributes(p, &declared.attributes);
	return declared;
}

static u32 alignment_of(const struct type *type)
{
	while (type->kind == TYPE_ARRAY)
		type = type->target;
	if (type->kind == TYPE_RECORD)
		return type->definition ? type->definition->alignment : 1;
	return type->kind == TYPE_STRING ? 1 : MAX(type->size, 1);
}

/* Places a member at or after bit `start` as C compilers do, and returns the bit where it ends. */
static u64 place_member(struct parser *p, struct definition *record, struct declaration *declared,
			u64 start)
{
	struct member *member = &declared->member;
	u32 natural = declared->attributes.is_packed ? 1 : alignment_of(&member->type);
	u32 alignment = MAX(natural, declared->attributes.alignment);
	u64 unit = 8ULL * alignment_of(&member->type);

	if (!declared->is_bit_field)
		start = roundup(start, 8ULL * alignment);
	else if (!member->bits ||
		 (!declared->attributes.is_packed && start % unit + member->bits > unit))
		start = roundup(start, unit);
	member->bit_offset = start;
	if (*member->name || member->type.kind == TYPE_RECORD) {
		*definition_add_member(p->script, record, "") = *member;
		record->alignment = MAX(record->alignment, alignment);
	}
	return start +
	       (declared->is_bit_field ? member->bits : 8ULL * type_memory_size(&member->type));
}

static void parse_members(struct parser *p, declaration_list *members)
{
	while (!p->script->error && !take(p, "}")) {
		struct type base = parse_base_type(p);

		do {
			struct declaration declared = parse_declarator(p, base);

			declared.member.type = completed(p, declared.member.type);
			/* Only a struct that has no tag either lends its members to the outer one.
			 */
			if (*declared.member.name || declared.is_bit_field || !*(base.name ?: ""))
				vec_push(members, declared);
		} while (take(p, ","));
		if (!at(p, "}"))
			expect(p, ";");
	}
}

static void parse_record_body(struct parser *p, struct definition *record, bool is_union,
			      struct attributes attributes)
{
	AUTO_VEC declaration_list members = { 0 };
	u32 position = p->token.position;
	u64 end = 0;

	parse_members(p, &members);
	parse_attributes(p, &attributes);
	vec_for_each(declared, &members) {
		declared->attributes.is_packed |= attributes.is_packed;

		u64 member_end = place_member(p, record, declared, is_union ? 0 : end);

		end = MAX(end, member_end);
	}
	if (end / 8 > MAX_TYPE_BYTES)
		script_fail(p->script, position, "a struct may take at most %d bytes",
			    MAX_TYPE_BYTES);
	record->alignment = MAX(record->alignment, attributes.alignment);
	record->type.size = roundup(howmany(end, 8), record->alignment);
}

static void parse_enum_body(struct parser *p, struct definition *enumeration)
{
	s64 value = 0;

	while (!p->script->error && !take(p, "}")) {
		const char *name = expect_kind(p, TOKEN_NAME, "the name of a constant");

		if (take(p, "="))
			value = parse_constant(p, INT64_MIN, INT64_MAX, "its value");
		if (value < INT32_MIN || value > UINT32_MAX)
			enumeration->type.size = 8;
		enumeration->type.is_signed |= value < 0;

		struct member constant = { name, enumeration->type, .value = value };

		*definition_add_member(p->script, enumeration, name) = constant;
		*definition_add_member(p->script, p->script->constants, name) = constant;
		value = (s64)((u64)value + 1);
		if (!at(p, "}"))
			expect(p, ",");
	}
}

/* A struct, union or enum: its tag, its body, or both. */
static struct type parse_tagged_type(struct parser *p)
{
	bool is_union = at(p, "union");
	struct type type = at(p, "enum") ? (struct type){ TYPE_INT, .is_enum = true, .size = 4 }
					 : (struct type){ .kind = TYPE_RECORD };
	struct attributes attributes = { 0 };

	advance(p);
	parse_attributes(p, &attributes);
	type.name = at(p, "{") ? "" : expect_kind(p, TOKEN_NAME, "a name or '{'");
	if (!take(p, "{"))
		return type.is_enum && type_complete(p->script, &type) ? type.definition->type
								       : type;

	struct definition *definition = definition_create(p->script, type);

	check_depth(p, ++p->depth);
	if (type.is_enum)
		parse_enum_body(p, definition);
	else
		parse_record_body(p, definition, is_union, attributes);
	p->depth--;
	definition->next = p->script->definitions;
	p->script->definitions = definition;
	return definition->type;
}

static void fail_unknown_type(struct parser *p)
{
	static const char *const integers[] = { "int8",	  "int16",  "int32",  "int64", "uint8",
						"uint16", "uint32", "uint64", "int",   "char" };
	AUTO_VEC name_list names = { 0 };

	memcpy(vec_extend(&names, ARRAY_SIZE(integers)), integers, sizeof(integers));
	for (const struct member *own = p->script->typedefs->members; own; own = own->next)
		vec_push(&names, own->name);
	kernel_list_types(BTF_KIND_TYPEDEF, &names);
	script_fail(p->script, p->token.position, "unknown type %s%s", p->token.text,
		    script_nearest(p->script, p->token.text, &names));
}

/* Words such as "unsigned long", which type_parse() knows. */
static struct type parse_integer_type(struct parser *p)
{
	u32 position = p->token.position;
	const char *text = "";
	struct type type = TYPE_INT64;

	for (int words = 0; words < MAX_TYPE_WORDS && p->token.kind == TOKEN_NAME &&
			    type_starts_with(p->token.text);
	     words++) {
		text = script_format(p->script, "%s %s", text, p->token.text);
		advance(p);
	}
	if (!type_parse(p->script, text, &type))
		script_fail(p->script, position, "expected a type, found%s", text);
	return type;
}

static bool has_own_typedef(struct parser *p)
{
	return type_find_member(p->script, &p->script->typedefs->type, p->token.text,
				&(struct member){ 0 });
}

static struct type parse_base_type(struct parser *p)
{
	struct type type = TYPE_INT64;

	while (take(p, "const") || take(p, "volatile"))
		continue;
	if (at(p, "struct") || at(p, "union") || at(p, "enum"))
		type = parse_tagged_type(p);
	else if (p->script->error || p->token.kind != TOKEN_NAME)
		fail_expected(p, "a type");
	else if (at(p, "typeof"))
		script_fail(p->script, p->token.position, "bpftrace's 'typeof' is not supported");
	else if (type_starts_with(p->token.text) && !has_own_typedef(p))
		type = parse_integer_type(p);
	else if (find_typedef(p, p->token.text, &type))
		advance(p);
	else
		fail_unknown_type(p);
	while (take(p, "const") || take(p, "volatile") || take(p, "__user"))
		continue;
	return type;
}

void parse_definition(struct parser *p)
{
	bool is_typedef = take(p, "typedef");
	struct type base = parse_base_type(p);

	/* In `typedef unsigned int u32;` the name is one of ours, and has been read with the type.
	 */
	if (!is_typedef || take(p, ";"))
		return;
	do {
		struct member declared = parse_declarator(p, base).member;

		*definition_add_member(p->script, p->script->typedefs, "") = declared;
	} while (take(p, ","));
	expect(p, ";");
}
