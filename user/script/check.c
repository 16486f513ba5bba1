/* Types for expressions, and the passes over a script. */
#include "script/check.h"

#include <string.h>

#include "script/builtin.h"

/* A label is compared with a text by looking for that text among the labels of these numbers. */
#define LABELS_SEARCHED 1024

struct type check_fail(struct checker *c, const struct node *node, const char *expected)
{
	script_fail(c->script, node->position, "expected %s, found %s", expected,
		    type_describe(&node->type));
	return TYPE_NOT_KNOWN;
}

struct type check_value(struct checker *c, struct node *node)
{
	struct type type = check_node(c, node);

	if (type.kind == TYPE_VOID)
		return check_fail(c, node, "a value");
	if (type.kind == TYPE_RECORD || type.kind == TYPE_ARRAY)
		check_copyable(c, node);
	return type;
}

struct type check_number(struct checker *c, struct node *node)
{
	struct type type = check_node(c, node);

	if (type.kind == TYPE_UNKNOWN)
		return TYPE_INT64;
	return type_is_number(&type) ? type : check_fail(c, node, "an integer");
}

struct type check_string(struct checker *c, struct node *node)
{
	struct type type = check_node(c, node);

	if (type.kind != TYPE_STRING && type.kind != TYPE_UNKNOWN)
		script_fail(c->script, node->position, "expected a string, found %s%s",
			    type_describe(&type),
			    type_is_number(&type) ? ": str() reads the string at an address" : "");
	return type;
}

bool check_merge(struct checker *c, struct type *into, const struct type *type)
{
	return type_merge(c->script, into, type, &c->changed);
}

struct type check_arithmetic(enum op_kind op, const struct type *left, const struct type *right)
{
	if (op == OP_SHL || op == OP_SHR)
		return left->is_signed ? TYPE_INT64 : TYPE_UINT64;
	if (left->kind == TYPE_POINTER && right->kind == TYPE_INT && (op == OP_ADD || op == OP_SUB))
		return *left;
	return left->is_signed && right->is_signed ? TYPE_INT64 : TYPE_UINT64;
}

/* A string is true unless it is empty. */
void check_condition(struct checker *c, struct node *node)
{
	struct type type = check_node(c, node);

	if (type.kind != TYPE_UNKNOWN && type.kind != TYPE_STRING && !type_is_number(&type))
		check_fail(c, node, "a condition");
}

/* Turns the text in `syscall_name(n) == "read"` into the number that has that label. */
static void compare_with_label(struct checker *c, const struct type *label, struct node *text)
{
	for (u64 value = 0; value < LABELS_SEARCHED; value++) {
		AUTO_FREE char *each = label->label(label, value);

		if (!strcmp(each, text->text)) {
			text->type = node_set_constant(text, value, *label);
			return;
		}
	}
	script_fail(c->script, text->position, "expected a text that this function can give");
}

static struct type check_equality(struct checker *c, struct node *node)
{
	struct type left = check_value(c, node->left), right = check_value(c, node->right);

	if (left.kind == TYPE_UNKNOWN || right.kind == TYPE_UNKNOWN)
		return TYPE_INT64;
	if (left.kind == TYPE_LABEL && node->right->kind == NODE_STRING) {
		if (c->final)
			compare_with_label(c, &left, node->right);
		return TYPE_INT64;
	}
	if (left.kind == TYPE_STRING && right.kind != TYPE_STRING)
		return check_fail(c, node->right, "a string to compare with a string");
	if (type_is_number(&left) && !type_is_number(&right))
		return check_fail(c, node->right, "an integer to compare with an integer");
	if ((!type_is_wide(&left) && !type_is_number(&left)) || left.kind == TYPE_USYM)
		return check_fail(c, node->left, "an integer, a string, an array or a tuple");
	if (!type_merge(c->script, &left, &right, &(bool){ false }))
		return check_fail(c, node->right, "the same type on both sides");
	return TYPE_INT64;
}

static struct type check_binary(struct checker *c, struct node *node)
{
	if (node->op == OP_LOGICAL_AND || node->op == OP_LOGICAL_OR) {
		check_condition(c, node->left);
		check_condition(c, node->right);
		return TYPE_INT64;
	}
	if (node->op == OP_EQ || node->op == OP_NE)
		return check_equality(c, node);

	struct type left = check_number(c, node->left), right = check_number(c, node->right);

	if (operator_compares(node->op))
		return TYPE_INT64;

	struct type type = check_arithmetic(node->op, &left, &right);

	if (type.kind != TYPE_POINTER)
		return type;
	check_target(c, node->left);
	return node->left->type;
}

static struct type check_unary(struct checker *c, struct node *node)
{
	if (node->op == OP_NOT) {
		check_condition(c, node->left);
		return TYPE_INT64;
	}
	return check_number(c, node->left).is_signed ? TYPE_INT64 : TYPE_UINT64;
}

static struct type check_choice(struct checker *c, struct node *node)
{
	if (!node->right) {
		check_statement(c, node);
		return TYPE_NOTHING;
	}
	check_condition(c, node->condition);

	struct type type = check_node(c, node->left), right = check_node(c, node->right);

	if (type.kind == TYPE_INT && right.kind == TYPE_INT && !(type.is_bool && right.is_bool))
		return check_arithmetic(OP_NONE, &type, &right);
	if (type.kind == TYPE_VOID || right.kind == TYPE_VOID)
		return TYPE_NOTHING;
	if (!type_merge(c->script, &type, &right, &(bool){ false }))
		return check_fail(c, node->right, "the same type in both branches");
	return type;
}

static struct type check_tuple(struct checker *c, struct node *node)
{
	struct type elements[SCRIPT_MAX_ELEMENTS], tuple;
	const char *names[SCRIPT_MAX_ELEMENTS];
	bool is_known = true;
	u32 count = 0;

	for (struct node *each = node->args; each && count < SCRIPT_MAX_ELEMENTS;
	     each = each->next) {
		if (!each->label != !node->args->label)
			script_fail(c->script, each->position,
				    "expected a name for every element, or for none");
		names[count] = each->label;
		elements[count] = check_value(c, each);
		is_known &= elements[count++].kind != TYPE_UNKNOWN;
	}
	if (!is_known)
		return TYPE_NOT_KNOWN;
	tuple = type_tuple(script_copy(c->script, elements, count * sizeof(*elements)),
			   node->args->label ? script_copy(c->script, names, count * sizeof(*names))
					     : NULL,
			   count);
	if (count < node->arg_count || tuple.depth > SCRIPT_MAX_TUPLE_DEPTH ||
	    tuple.size > SCRIPT_MAX_FRAME_BYTES)
		script_fail(c->script, node->position,
			    "a tuple may have at most %d elements and %d bytes, and nest %d deep",
			    SCRIPT_MAX_ELEMENTS, SCRIPT_MAX_FRAME_BYTES, SCRIPT_MAX_TUPLE_DEPTH);
	return tuple;
}

static struct type check_builtin(struct checker *c, struct node *node)
{
	if (!node->builtin && node->kind == NODE_NAME &&
	    (node->is_constant || !builtin_exists(node->text)))
		return check_named_constant(c, node);
	if (!node->builtin)
		node->builtin = builtin_find(c->script, node);
	if (!node->builtin)
		return TYPE_NOT_KNOWN;
	if (node->builtin->aggregate) {
		script_fail(c->script, node->position,
			    "expected %s() to be assigned to a map, as in @name = %s(%s)",
			    node->text, node->text, node->builtin->arguments);
		return TYPE_NOT_KNOWN;
	}
	return node->builtin->check ? node->builtin->check(c, node) : TYPE_UINT64;
}

static struct type infer(struct checker *c, struct node *node)
{
	switch (node->kind) {
	case NODE_INT:
		return TYPE_INT64;
	case NODE_STRING:
		return type_string(strlen(node->text));
	case NODE_NAME:
	case NODE_CALL:
		return check_builtin(c, node);
	case NODE_ARGUMENT:
		return check_argument(c, node);
	case NODE_ARGUMENTS:
		check_expand_arguments(c, node);
		return check_node(c, node);
	case NODE_TUPLE:
		return check_tuple(c, node);
	case NODE_VARIABLE:
		return check_variable(c, node);
	case NODE_MAP:
		return check_map_read(c, node);
	case NODE_UNARY:
		return check_unary(c, node);
	case NODE_BINARY:
		return check_binary(c, node);
	case NODE_IF:
	case NODE_TERNARY:
		return check_choice(c, node);
	case NODE_CAST:
		return check_cast(c, node);
	case NODE_INDEX:
		return check_index(c, node);
	case NODE_MEMBER:
		return check_member(c, node);
	case NODE_ADDRESS:
		return check_address(c, node);
	case NODE_SIZEOF:
	case NODE_OFFSETOF:
		return check_measure(c, node);
	case NODE_ASSIGN:
		return check_assignment(c, node);
	case NODE_BLOCK:
		return check_block_value(c, node);
	default:
		check_statement(c, node);
		return TYPE_NOTHING;
	}
}

struct type check_node(struct checker *c, struct node *node)
{
	if (c->script->error)
		return TYPE_NOT_KNOWN;
	node->type = infer(c, node);
	return c->script->error ? TYPE_NOT_KNOWN : node->type;
}

/* A block whose probes are all missing is not run, but it may give the maps their types. */
static void check_blocks(struct checker *c)
{
	c->changed = false;
	for (c->block = c->script->blocks; c->block && !c->script->error;
	     c->block = c->block->next) {
		for (struct variable *each = c->block->variables; each; each = each->next)
			each->assigned = false;
		if (c->block->predicate)
			check_condition(c, c->block->predicate);
		check_statement(c, c->block->body);
		if (!c->block->sites)
			free(TAKE(c->script->error));
	}
}

static void settle(struct checker *c)
{
	/* A type moves at least one map or variable along a chain of assignments in every pass. */
	for (int pass = 0; c->changed && !c->script->error; pass++) {
		if (pass > SCRIPT_MAX_DEPTH)
			script_fail(c->script, 0, "the types in this script do not settle");
		check_blocks(c);
	}
}

static void assume_integer(struct checker *c, struct type *type)
{
	if (type->kind == TYPE_UNKNOWN)
		check_merge(c, type, &TYPE_INT64);
}

/* What `let` declares and nothing assigns is 0. So is a map that only a missing probe fills. */
static void assume_integers(struct checker *c)
{
	struct script *script = c->script;

	for (struct block *block = script->blocks; block; block = block->next) {
		for (struct variable *each = block->variables; each; each = each->next)
			assume_integer(c, &each->type);
		for (u32 i = 0; i < script->map_count && !block->sites; i++) {
			script->maps[i].kind = script->maps[i].kind ?: MAP_VALUE;
			assume_integer(c, &script->maps[i].value);
			for (u32 key = 0; key < script->maps[i].key_count; key++)
				assume_integer(c, &script->maps[i].keys[key]);
		}
	}
}

bool script_check(struct script *script)
{
	struct checker c = { .script = script, .changed = true };

	settle(&c);
	assume_integers(&c);
	settle(&c);
	c.final = true;
	check_blocks(&c);
	return builtin_check_options(script);
}
