/* Types for statements, loops and variables. */
#include "script/check.h"

static struct variable *find_variable(struct checker *c, struct node *node)
{
	struct block *block = c->block;

	for (struct variable *known = block->variables; known && !node->variable;
	     known = known->next) {
		if (known->scope == node->value && !strcmp(known->name, node->text))
			node->variable = known;
	}
	if (node->variable)
		return node->variable;
	if (++block->variable_count > SCRIPT_MAX_VARIABLES)
		script_fail(c->script, node->position, "a block may have at most %d variables",
			    SCRIPT_MAX_VARIABLES);
	node->variable = script_alloc(c->script, sizeof(*node->variable));
	*node->variable = (struct variable){ .name = node->text,
					     .scope = node->value,
					     .next = block->variables };
	block->variables = node->variable;
	return node->variable;
}

struct type check_variable(struct checker *c, struct node *node)
{
	struct variable *variable = find_variable(c, node);
	AUTO_VEC name_list names = { 0 };

	if (variable->assigned)
		return variable->type;
	for (const struct variable *each = c->block->variables; each; each = each->next) {
		if (each->assigned && *each->name == '$' && strcmp(each->name, node->text) != 0)
			vec_push(&names, each->name);
	}
	script_fail(c->script, node->position,
		    "expected an assignment to %s above this, in the same block%s", node->text,
		    script_nearest(c->script, node->text, &names));
	return TYPE_NOT_KNOWN;
}

/* Stores a value of this type, which stands at `position`, in the variable that `node` names. */
static void assign(struct checker *c, struct node *node, struct type type, u32 position)
{
	struct variable *variable = find_variable(c, node);
	bool are_numbers = type_is_number(&type) && type_is_number(&variable->type);

	/* The first assignment decides between signed and unsigned, once its maps are known. */
	if (are_numbers && !variable->assigned &&
	    (type.kind != TYPE_INT || variable->type.kind != TYPE_INT ||
	     type.is_signed != variable->type.is_signed))
		variable->type = type;
	variable->assigned = true;
	if (!(are_numbers && variable->is_declared) && !check_merge(c, &variable->type, &type))
		script_fail(c->script, position,
			    "expected %s like the one that %s already holds, found %s",
			    type_describe(&variable->type), variable->name, type_describe(&type));
	node->type = variable->type;
}

static struct type check_variable_assignment(struct checker *c, struct node *node)
{
	if (node->op == OP_NONE) {
		assign(c, node->left, check_value(c, node->right), node->right->position);
		return TYPE_NOTHING;
	}
	check_number(c, node->right);

	struct type type = check_number(c, node->left);

	if (type.kind != TYPE_POINTER)
		return type;
	check_target(c, node->left);
	return node->left->type;
}

struct type check_assignment(struct checker *c, struct node *node)
{
	if (node->left->kind == NODE_VARIABLE)
		return check_variable_assignment(c, node);
	if (node->left->kind == NODE_MAP)
		return check_map_assignment(c, node);
	script_fail(c->script, node->left->position, "expected a $variable or a @map to assign to");
	return TYPE_NOT_KNOWN;
}

static void check_let(struct checker *c, struct node *node)
{
	struct variable *variable = find_variable(c, node->left);

	if (node->written && !type_is_number(node->written) && node->written->kind != TYPE_STRING)
		script_fail(
			c->script, node->position,
			"expected an integer, a pointer or a string as the type; others need none");
	if (node->written) {
		assign(c, node->left, *node->written, node->position);
		variable->is_declared = true;
	}
	if (node->right)
		assign(c, node->left, check_value(c, node->right), node->right->position);
	/* Without a value, a later assignment gives the type, and the variable is 0 until then. */
	variable->assigned = true;
}

static void check_loop_head(struct checker *c, struct node *node)
{
	if (node->kind == NODE_FOR_RANGE) {
		struct type start = check_number(c, node->left), end = check_number(c, node->right);

		assign(c, node->condition, check_arithmetic(OP_NONE, &start, &end), node->position);
	} else if (node->kind == NODE_FOR_MAP) {
		assign(c, node->condition, check_map_entry(c, node->left), node->position);
	} else if (node->kind == NODE_UNROLL) {
		node->value = check_constant(c, node->condition, 1, SCRIPT_MAX_UNROLL, "a count");
	}
}

static void check_loop(struct checker *c, struct node *node)
{
	struct checker outside = *c;

	check_loop_head(c, node);
	if (node->kind != NODE_UNROLL) {
		c->outer_loop = c->outer_loop ?: node;
		if (++c->loop_depth > SCRIPT_MAX_LOOP_DEPTH)
			script_fail(c->script, node->position, "loops may nest at most %d deep",
				    SCRIPT_MAX_LOOP_DEPTH);
	}
	c->can_break = true;
	if (node->kind == NODE_WHILE)
		check_condition(c, node->condition);
	check_statement(c, node->body);
	c->outer_loop = outside.outer_loop;
	c->loop_depth = outside.loop_depth;
	c->can_break = outside.can_break;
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

/* With `wants_result`, it gives the type of the last statement. */
static struct type check_statements(struct checker *c, struct node *block, bool wants_result)
{
	struct type type = TYPE_NOTHING;

	for (struct node *node = block->args, *previous = NULL; node; node = node->next) {
		if (wants_result && !node->next)
			type = check_node(c, node);
		else
			check_statement(c, node);
		if (previous)
			fuse_print_and_clear(previous, node);
		previous = node;
	}
	return type;
}

struct type check_block_value(struct checker *c, struct node *node)
{
	return check_statements(c, node, node->has_result);
}

void check_statement(struct checker *c, struct node *node)
{
	if (c->script->error)
		return;
	switch (node->kind) {
	case NODE_BLOCK:
		check_statements(c, node, false);
		break;
	case NODE_IF:
		check_condition(c, node->condition);
		check_statement(c, node->left);
		if (node->right)
			check_statement(c, node->right);
		break;
	case NODE_LET:
		check_let(c, node);
		break;
	case NODE_WHILE:
	case NODE_FOR_RANGE:
	case NODE_FOR_MAP:
	case NODE_UNROLL:
		check_loop(c, node);
		break;
	case NODE_BREAK:
	case NODE_CONTINUE:
		if (!c->can_break)
			script_fail(c->script, node->position,
				    "expected a loop around this; return ends the block");
		break;
	case NODE_RETURN:
		break;
	default:
		check_node(c, node);
		return;
	}
	node->type = TYPE_NOTHING;
}
