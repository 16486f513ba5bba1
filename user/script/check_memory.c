/* Types for what looks into memory or into a composite value: members, elements and casts. */
#include <linux/btf.h>

#include "base/text.h"
#include "script/check.h"
#include "script/kernel_types.h"

/* Of a struct that is copied whole: how deep its members nest, and how many there are in all. */
#define COPY_DEPTH 16
#define COPY_MEMBERS 65536

bool node_is_in_memory(const struct node *node)
{
	if (node->kind == NODE_MEMBER || node->kind == NODE_INDEX)
		return node->left->type.kind != TYPE_TUPLE;
	return node->kind == NODE_ARGUMENT && type_is_wide(&node->type);
}

static void complete(struct checker *c, struct type *type, u32 position)
{
	AUTO_VEC name_list names = { 0 };

	if (type->kind != TYPE_RECORD || type_complete(c->script, type))
		return;
	for (const struct definition *own = c->script->definitions; own; own = own->next)
		vec_push(&names, own->type.name);
	kernel_list_types(BTF_KIND_STRUCT, &names);
	script_fail(c->script, position,
		    "this kernel has no struct %s, nor does the script define it%s", type->name,
		    script_nearest(c->script, type->name, &names));
}

struct type check_target(struct checker *c, struct node *pointer)
{
	struct type target = *pointer->type.target;

	complete(c, &target, pointer->position);
	if (target.definition != pointer->type.target->definition)
		pointer->type.target = type_pointer(c->script, target).target;
	return target;
}

/* Returns false if the type is past the limits. */
static bool read_all_members(struct script *script, const struct type *type, int depth, int *left)
{
	if (depth > COPY_DEPTH || --*left < 0)
		return false;
	if (type->kind == TYPE_ARRAY)
		return read_all_members(script, type->target, depth + 1, left);
	if (type->kind != TYPE_RECORD || !type->definition)
		return true;
	for (const struct member *each = definition_members(script, type->definition); each;
	     each = each->next) {
		if (!read_all_members(script, &each->type, depth + 1, left))
			return false;
	}
	return true;
}

void check_copyable(struct checker *c, const struct node *node)
{
	if (!node->type.size)
		script_fail(c->script, node->position,
			    "expected one of its elements: the length of this is not known");
	else if (node->type.size > SCRIPT_MAX_FRAME_BYTES ||
		 !read_all_members(c->script, &node->type, 0, &(int){ COPY_MEMBERS }))
		script_fail(c->script, node->position,
			    "expected a part of this or a pointer to it: it is too large to copy");
}

static struct type check_element(struct checker *c, struct node *node, u64 index)
{
	const struct type *tuple = &node->left->type;

	if (index >= tuple->count) {
		script_fail(c->script, node->position, "expected an element from 0 to %u",
			    tuple->count - 1);
		return TYPE_NOT_KNOWN;
	}
	node->value = index;
	return tuple->target[index];
}

struct type check_index(struct checker *c, struct node *node)
{
	static const struct type character = { TYPE_INT, .is_signed = true, .size = 1 };
	struct type base = check_node(c, node->left);
	u64 index;

	if (base.kind == TYPE_TUPLE)
		return check_element(c, node,
				     check_constant(c, node->right, 0, INT64_MAX, "an index"));
	check_number(c, node->right);
	if (base.kind == TYPE_UNKNOWN || c->script->error)
		return TYPE_NOT_KNOWN;
	/* As in bpftrace, *arg0 reads a word. */
	if (base.kind == TYPE_INT)
		return TYPE_UINT64;
	if (base.kind == TYPE_STRING)
		return character;
	if (base.kind != TYPE_POINTER && base.kind != TYPE_ARRAY)
		return check_fail(c, node->left, "a pointer, an array, a string or a tuple");
	if (base.target->kind == TYPE_VOID)
		script_fail(c->script, node->position,
			    "expected a pointer to a known type: cast it, as in *(uint32 *)p");
	else if (base.kind == TYPE_ARRAY && !node_is_in_memory(node->left) &&
		 node_constant(node->right, &index) &&
		 index >= base.size / MAX(type_memory_size(base.target), 1))
		script_fail(c->script, node->right->position, "expected an index within the array");
	return check_target(c, node->left);
}

static struct type check_tuple_member(struct checker *c, struct node *node)
{
	const struct type *tuple = &node->left->type;
	name_list names = { (const char **)tuple->names, tuple->names ? tuple->count : 0, 0 };
	u64 index;

	if (text_to_number(node->text, 0, UINT32_MAX, &index))
		return check_element(c, node, index);
	for (index = 0; index < names.count; index++) {
		if (!strcmp(names.items[index], node->text))
			return check_element(c, node, index);
	}
	script_fail(c->script, node->position, "this tuple has no element %s%s", node->text,
		    script_nearest(c->script, node->text, &names));
	return TYPE_NOT_KNOWN;
}

static void list_members(struct script *script, struct definition *record, int depth,
			 name_list *out)
{
	for (const struct member *each = definition_members(script, record); each;
	     each = each->next) {
		if (*each->name)
			vec_push(out, each->name);
		else if (each->type.definition && depth < COPY_DEPTH && out->count < COPY_MEMBERS)
			list_members(script, each->type.definition, depth + 1, out);
	}
}

static bool find_member(struct checker *c, const struct type *record, const struct node *name,
			struct member *member)
{
	AUTO_VEC name_list names = { 0 };

	if (type_find_member(c->script, record, name->text, member))
		return true;
	list_members(c->script, record->definition, 0, &names);
	return script_fail(c->script, name->position, "struct %s has no field %s%s", record->name,
			   name->text, script_nearest(c->script, name->text, &names));
}

struct type check_member(struct checker *c, struct node *node)
{
	struct type record = check_node(c, node->left);
	struct member member;

	if (record.kind == TYPE_TUPLE)
		return check_tuple_member(c, node);
	if (record.kind == TYPE_POINTER)
		record = check_target(c, node->left);
	complete(c, &record, node->left->position);
	if (record.kind == TYPE_UNKNOWN || c->script->error)
		return TYPE_NOT_KNOWN;
	if (record.kind != TYPE_RECORD)
		return check_fail(c, node->left, "a pointer to a struct, as in ((struct path *)p)");
	if (!find_member(c, &record, node, &member))
		return TYPE_NOT_KNOWN;
	if (member.type.kind == TYPE_VOID || member.bit_offset % 8 + member.bits > 64)
		script_fail(c->script, node->position, "the type of this field is not supported");
	node->member = script_copy(c->script, &member, sizeof(member));
	return member.type;
}

struct type check_address(struct checker *c, struct node *node)
{
	struct type type = check_node(c, node->left);

	if (type.kind == TYPE_UNKNOWN)
		return type;
	if (!node_is_in_memory(node->left) && node->left->kind != NODE_VARIABLE)
		script_fail(c->script, node->position,
			    "expected a field, an element or a $variable after &");
	else if (!type_is_number(&type) && type.kind != TYPE_STRING && type.kind != TYPE_RECORD &&
		 type.kind != TYPE_ARRAY)
		check_fail(c, node->left, "an integer, a string, an array or a struct after &");
	return type_pointer(c->script, type);
}

struct type check_measure(struct checker *c, struct node *node)
{
	struct type type = node->written ? *node->written : check_node(c, node->left);
	struct member member;
	u64 offset = 0;

	complete(c, &type, node->position);
	if (type.kind == TYPE_UNKNOWN || c->script->error)
		return node_set_constant(node, 1, TYPE_UINT64);
	for (const struct node *name = node->args; name; name = name->next) {
		if (type.kind != TYPE_RECORD || !type.definition)
			script_fail(c->script, name->position,
				    "expected a struct that has this field");
		if (c->script->error || !find_member(c, &type, name, &member))
			return TYPE_NOT_KNOWN;
		offset += member.bit_offset / 8;
		type = member.type;
	}
	return node_set_constant(node, node->kind == NODE_SIZEOF ? type_memory_size(&type) : offset,
				 TYPE_UINT64);
}

/* An array in memory that is cast to 64 bits gives its address, as a cast to a pointer does. */
bool cast_takes_bytes(const struct node *cast)
{
	const struct node *value = cast->left;

	return cast->type.kind == TYPE_INT && value->type.kind == TYPE_ARRAY &&
	       value->type.size == cast->type.size &&
	       (cast->type.size < 8 || !node_is_in_memory(value));
}

/* (uint8[4])x lays a value's bytes out as an array. Without a length, it takes them all. */
static struct type check_array_cast(struct checker *c, struct node *node, struct type value)
{
	struct type array = *node->written;
	u32 bytes = type_memory_size(&value);

	if (array.target->kind != TYPE_INT)
		script_fail(c->script, node->position, "expected a cast to an array of integers");
	else if (!array.size)
		array = type_array(c->script, *array.target, bytes / array.target->size);
	if (value.kind != TYPE_INT && value.kind != TYPE_STRING && value.kind != TYPE_ARRAY)
		return check_fail(c, node->left, "an integer, a string or an array to cast");
	if (!array.size || array.size > (value.kind == TYPE_INT ? 8 : bytes))
		script_fail(c->script, node->position,
			    "expected an array that this value can fill");
	return array;
}

struct type check_cast(struct checker *c, struct node *node)
{
	struct type value = check_node(c, node->left);

	if (node->written->kind == TYPE_ARRAY)
		return value.kind == TYPE_UNKNOWN ? value : check_array_cast(c, node, value);
	if (!type_is_number(node->written))
		script_fail(c->script, node->position,
			    "expected a cast to an integer, a pointer or an array, such as "
			    "(int32), (uint8 *) or (struct path *)");
	else if (value.kind != TYPE_UNKNOWN && !type_is_number(&value) &&
		 value.kind != TYPE_ARRAY &&
		 !(value.kind == TYPE_STRING && node_is_in_memory(node->left)))
		return check_fail(c, node->left, "an integer or a pointer to cast");
	return *node->written;
}
