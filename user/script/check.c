/* Types for expressions, statements and variables. */
#include "script/check.h"

#include <string.h>

#include "script/builtin.h"

static const struct type unknown = { .kind = TYPE_UNKNOWN };
static const struct type nothing = { .kind = TYPE_VOID };

static struct type fail_type(struct checker *c, const struct node *node, const char *expected)
{
	script_fail(c->script, node->position, "expected %s, found %s", expected,
		    type_describe(&node->type));
	return unknown;
}

struct type check_value(struct checker *c, struct node *node)
{
	struct type type = check_node(c, node);

	if (type.kind == TYPE_VOID || type.kind == TYPE_RECORD || type.kind == TYPE_ARRAY)
		return fail_type(c, node, "an integer, a string or a stack");
	return type;
}

struct type check_number(struct checker *c, struct node *node)
{
	struct type type = check_node(c, node);

	if (type.kind == TYPE_UNKNOWN)
		return TYPE_INT64;
	return type_is_number(&type) ? type : fail_type(c, node, "an integer");
}

s64 check_constant(struct checker *c, struct node *node, s64 min, s64 max, const char *what)
{
	s64 value = (s64)node->value;

	if (node->kind != NODE_INT)
		script_fail(c->script, node->position, "expected a plain number as %s", what);
	else if (value < min || value > max)
		script_fail(c->script, node->position, "expected %s between %lld and %lld", what,
			    min, max);
	node->type = TYPE_INT64;
	return c->script->error ? min : value;
}

bool check_merge(struct checker *c, struct type *into, const struct type *type)
{
	if (type->kind == TYPE_UNKNOWN)
		return true;
	if (into->kind == TYPE_UNKNOWN ||
	    (into->kind == TYPE_STRING && type->kind == TYPE_STRING && into->size < type->size)) {
		*into = *type;
		c->changed = true;
		return true;
	}
	if (type_is_number(into) && type_is_number(type))
		return true;
	if (into->kind == TYPE_TIMESTAMP && type->kind == TYPE_TIMESTAMP)
		return !strcmp(into->name, type->name);
	return into->kind == type->kind && into->frames == type->frames;
}

struct type check_arithmetic(enum op_kind op, const struct type *left, const struct type *right)
{
	if (op == OP_SHL || op == OP_SHR)
		return left->is_signed ? TYPE_INT64 : TYPE_UINT64;
	if (left->kind == TYPE_POINTER && right->kind == TYPE_INT && (op == OP_ADD || op == OP_SUB))
		return *left;
	return left->is_signed && right->is_signed ? TYPE_INT64 : TYPE_UINT64;
}

/* Anything that can be true or false: a string is true unless it is empty. */
static void check_condition(struct checker *c, struct node *node)
{
	struct type type = check_node(c, node);

	if (type.kind != TYPE_UNKNOWN && type.kind != TYPE_STRING && !type_is_number(&type))
		fail_type(c, node, "a condition");
}

/* Arithmetic on a pointer and reading through it need the size of what it points to. */
static struct type complete_target(struct checker *c, struct node *pointer)
{
	struct type target = *pointer->type.target;

	if (!type_complete(c->script, &target))
		script_fail(c->script, pointer->position, "this kernel has no struct %s",
			    target.name);
	else if (target.btf_id != pointer->type.target->btf_id)
		pointer->type.target = type_pointer(c->script, target).target;
	return target;
}

static struct type check_equality(struct checker *c, struct node *node)
{
	struct type left = check_value(c, node->left), right = check_value(c, node->right);

	if (left.kind == TYPE_UNKNOWN || right.kind == TYPE_UNKNOWN)
		return TYPE_INT64;
	if (left.kind == TYPE_STRING && right.kind != TYPE_STRING)
		return fail_type(c, node->right, "a string to compare with a string");
	if (type_is_number(&left) && !type_is_number(&right))
		return fail_type(c, node->right, "an integer to compare with an integer");
	if (left.kind != TYPE_STRING && !type_is_number(&left))
		return fail_type(c, node->left, "an integer or a string");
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
	complete_target(c, node->left);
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

static struct type check_ternary(struct checker *c, struct node *node)
{
	struct checker scratch = { 0 };

	check_condition(c, node->condition);

	struct type type = check_node(c, node->left), right = check_node(c, node->right);

	if (type.kind == TYPE_INT && right.kind == TYPE_INT)
		return check_arithmetic(OP_NONE, &type, &right);
	if (type.kind == TYPE_RECORD || type.kind == TYPE_ARRAY)
		return fail_type(c, node->left, "an integer, a string or a stack");
	if (!check_merge(&scratch, &type, &right))
		return fail_type(c, node->right, "the same type on both sides of ':'");
	return type;
}

static struct type check_cast(struct checker *c, struct node *node)
{
	struct type type = node->type;

	if (type.kind == TYPE_UNKNOWN &&
	    (!type_parse(c->script, node->text, &type) || !type_is_number(&type))) {
		script_fail(c->script, node->position,
			    "expected a cast to an integer or a pointer, such as "
			    "(int32), (uint8 *) or (struct path *)");
		return unknown;
	}
	if (check_node(c, node->left).kind != TYPE_ARRAY && node->left->type.kind != TYPE_UNKNOWN &&
	    !type_is_number(&node->left->type))
		return fail_type(c, node->left, "an integer or a pointer to cast");
	return type;
}

static struct type check_index(struct checker *c, struct node *node)
{
	struct type base = check_node(c, node->left);

	check_number(c, node->right);
	if (base.kind == TYPE_UNKNOWN)
		return unknown;
	/* As in bpftrace, *arg0 reads a word. */
	if (base.kind == TYPE_INT)
		return TYPE_UINT64;
	if (base.kind != TYPE_POINTER && base.kind != TYPE_ARRAY)
		return fail_type(c, node->left, "a pointer or an array");
	if (base.target->kind == TYPE_VOID) {
		script_fail(c->script, node->position,
			    "expected a pointer to a known type: cast it, as in *(uint32 *)p");
		return unknown;
	}
	return complete_target(c, node->left);
}

static struct type check_member(struct checker *c, struct node *node)
{
	struct type record = check_node(c, node->left);

	if (record.kind == TYPE_POINTER)
		record = complete_target(c, node->left);
	if (record.kind == TYPE_UNKNOWN || c->script->error)
		return unknown;
	if (record.kind != TYPE_RECORD)
		return fail_type(c, node->left, "a pointer to a struct, as in ((struct path *)p)");
	if (!type_find_member(c->script, &record, node->text, &node->member))
		script_fail(c->script, node->position, "struct %s has no field %s", record.name,
			    node->text);
	else if (node->member.type.kind == TYPE_VOID || node->member.bits > 56)
		script_fail(c->script, node->position, "the type of this field is not supported");
	return node->member.type;
}

static struct variable *find_variable(struct checker *c, struct node *node)
{
	struct block *block = c->block;

	for (struct variable *known = block->variables; known && !node->variable;
	     known = known->next) {
		if (!strcmp(known->name, node->text))
			node->variable = known;
	}
	if (node->variable)
		return node->variable;
	if (++block->variable_count > SCRIPT_MAX_VARIABLES)
		script_fail(c->script, node->position, "a block may have at most %d variables",
			    SCRIPT_MAX_VARIABLES);
	node->variable = script_alloc(c->script, sizeof(*node->variable));
	*node->variable = (struct variable){ .name = node->text, .next = block->variables };
	block->variables = node->variable;
	return node->variable;
}

static struct type check_variable(struct checker *c, struct node *node)
{
	struct variable *variable = find_variable(c, node);

	if (!variable->assigned)
		script_fail(c->script, node->position,
			    "expected an assignment to %s above this, in the same block",
			    node->text);
	return variable->type;
}

static struct type check_variable_assignment(struct checker *c, struct node *node)
{
	struct variable *variable = find_variable(c, node->left);
	struct type type;

	if (node->op != OP_NONE) {
		check_number(c, node->right);
		type = check_number(c, node->left);
		if (type.kind != TYPE_POINTER)
			return type;
		complete_target(c, node->left);
		return node->left->type;
	}

	type = check_value(c, node->right);
	if (type.kind == TYPE_INT)
		type.size = 8;
	/* The first assignment decides between signed and unsigned, once its maps are known. */
	if (!variable->assigned && type_is_number(&type) && type_is_number(&variable->type))
		variable->type = type;
	variable->assigned = true;
	if (!check_merge(c, &variable->type, &type))
		script_fail(c->script, node->right->position,
			    "expected %s like the one that %s already holds, found %s",
			    type_describe(&variable->type), variable->name, type_describe(&type));
	node->left->type = variable->type;
	return nothing;
}

static struct type check_assignment(struct checker *c, struct node *node)
{
	if (node->left->kind == NODE_VARIABLE)
		return check_variable_assignment(c, node);
	if (node->left->kind == NODE_MAP)
		return check_map_assignment(c, node);
	script_fail(c->script, node->left->position, "expected a $variable or a @map to assign to");
	return unknown;
}

static struct type check_builtin(struct checker *c, struct node *node)
{
	if (!node->builtin)
		node->builtin = builtin_find(c->script, node);
	if (!node->builtin)
		return unknown;
	if (node->builtin->id == BUILTIN_AGGREGATE) {
		script_fail(c->script, node->position,
			    "expected %s() to be assigned to a map, as in @name = %s", node->text,
			    node->builtin->usage);
		return unknown;
	}
	return node->builtin->check ? node->builtin->check(c, node) : TYPE_UINT64;
}

/* print(@m); clear(@m); becomes one step, so that no update falls between the two. */
static void fuse_print_and_clear(const struct node *first, const struct node *second)
{
	struct action *print = first->action, *clear = second->action;

	if (print && clear && print->kind == ACTION_PRINT_MAP && clear->kind == ACTION_CLEAR &&
	    print->map == clear->map) {
		print->clears = true;
		clear->absorbed = true;
	}
}

static void check_statements(struct checker *c, struct node *statements)
{
	for (struct node *node = statements, *previous = NULL; node; node = node->next) {
		check_node(c, node);
		if (previous)
			fuse_print_and_clear(previous, node);
		previous = node;
	}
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
	case NODE_VARIABLE:
		return check_variable(c, node);
	case NODE_MAP:
		return check_map_read(c, node);
	case NODE_UNARY:
		return check_unary(c, node);
	case NODE_BINARY:
		return check_binary(c, node);
	case NODE_TERNARY:
		return check_ternary(c, node);
	case NODE_CAST:
		return check_cast(c, node);
	case NODE_INDEX:
		return check_index(c, node);
	case NODE_MEMBER:
		return check_member(c, node);
	case NODE_ASSIGN:
		return check_assignment(c, node);
	case NODE_IF:
		check_condition(c, node->condition);
		check_statements(c, node->left);
		check_statements(c, node->right);
		break;
	case NODE_RETURN:
		break;
	}
	return nothing;
}

struct type check_node(struct checker *c, struct node *node)
{
	if (c->script->error)
		return unknown;
	node->type = infer(c, node);
	return c->script->error ? unknown : node->type;
}

static void check_blocks(struct checker *c)
{
	c->changed = false;
	for (c->block = c->script->blocks; c->block; c->block = c->block->next) {
		for (struct variable *each = c->block->variables; each; each = each->next)
			each->assigned = false;
		if (c->block->predicate)
			check_condition(c, c->block->predicate);
		check_statements(c, c->block->body);
	}
}

bool script_check(struct script *script)
{
	struct checker c = { .script = script, .changed = true };

	/* A type moves at least one map or variable along a chain of assignments in every pass. */
	for (int pass = 0; c.changed && !script->error; pass++) {
		if (pass > SCRIPT_MAX_DEPTH)
			return script_fail(script, 0, "the types in this script do not settle");
		check_blocks(&c);
	}
	c.final = true;
	check_blocks(&c);
	return !script->error;
}
