/* Values that must be known when the script is compiled. The arithmetic is that of gen_number.c. */
#include <ctype.h>

#include "script/builtin.h"
#include "script/check.h"
#include "script/constants.h"

static u64 divide(enum op_kind op, u64 left, u64 right, bool is_signed)
{
	bool left_negative = is_signed && (s64)left < 0,
	     right_negative = is_signed && (s64)right < 0;
	u64 a = left_negative ? -left : left, b = right_negative ? -right : right;

	if (!b)
		return op == OP_DIV ? 0 : left;
	if (op == OP_DIV)
		return left_negative != right_negative ? -(a / b) : a / b;
	return left_negative ? -(a % b) : a % b;
}

static u64 apply(const struct node *node, u64 left, u64 right)
{
	bool is_signed =
		node->left->type.is_signed && (!node->right || node->right->type.is_signed);
	int order = is_signed ? COMPARE((s64)left, (s64)right) : COMPARE(left, right);
	const u64 results[] = {
		[OP_ADD] = left + right,
		[OP_SUB] = left - right,
		[OP_MUL] = left * right,
		[OP_DIV] = divide(OP_DIV, left, right, is_signed),
		[OP_MOD] = divide(OP_MOD, left, right, is_signed),
		[OP_AND] = left & right,
		[OP_OR] = left | right,
		[OP_XOR] = left ^ right,
		[OP_SHL] = left << right % 64,
		[OP_SHR] = node->left->type.is_signed ? (u64)((s64)left >> right % 64)
						      : left >> right % 64,
		[OP_EQ] = order == 0,
		[OP_NE] = order != 0,
		[OP_LT] = order<0, [OP_LE] = order <= 0, [OP_GT] = order> 0,
		[OP_GE] = order >= 0,
		[OP_LOGICAL_AND] = left && right,
		[OP_LOGICAL_OR] = left || right,
		[OP_NOT] = !left,
		[OP_COMPLEMENT] = ~left,
		[OP_NEGATE] = -left,
	};

	return results[node->op];
}

bool node_constant(const struct node *node, u64 *value)
{
	u64 left, right = 0;

	*value = node->value;
	if (node->kind == NODE_INT || node->is_constant)
		return true;
	if (node->type.kind != TYPE_INT)
		return false;
	if (node->kind == NODE_TERNARY)
		return node_constant(node->condition, &left) &&
		       node_constant(left ? node->left : node->right, value);
	if ((node->kind != NODE_UNARY && node->kind != NODE_BINARY && node->kind != NODE_CAST) ||
	    !node_constant(node->left, &left) ||
	    (node->right && !node_constant(node->right, &right)))
		return false;
	*value = node->kind == NODE_CAST
			 ? extend_bits(left, 8 * node->type.size, node->type.is_signed)
			 : apply(node, left, right);
	return true;
}

struct type node_set_constant(struct node *node, u64 value, struct type type)
{
	node->is_constant = true;
	node->value = value;
	return type;
}

s64 check_constant(struct checker *c, struct node *node, s64 min, s64 max, const char *what)
{
	u64 value = 0;

	check_node(c, node);
	if (!c->script->error && !node_constant(node, &value))
		script_fail(c->script, node->position, "expected a plain number as %s", what);
	else if ((s64)value < min || (s64)value > max)
		script_fail(c->script, node->position, "expected %s between %lld and %lld", what,
			    min, max);
	return c->script->error ? min : (s64)value;
}

const char *node_literal(const struct node *node)
{
	if (node->kind == NODE_CALL && node->arg_count == 1 && !strcmp(node->text, "str"))
		node = node->args;
	return node->kind == NODE_STRING ? node->text : NULL;
}

const char *check_literal(struct checker *c, struct node *node, const char *what)
{
	check_node(c, node);
	if (!node_literal(node))
		script_fail(c->script, node->position, "expected %s in double quotes", what);
	return node_literal(node) ?: "";
}

struct type check_named_constant(struct checker *c, struct node *node)
{
	AUTO_VEC name_list names = { 0 };
	struct member constant;

	if (node->is_constant)
		return node->type;
	if (builtin_refuse(c->script, node))
		return TYPE_NOT_KNOWN;
	if (constant_find(c->script, node->text, &constant)) {
		/* Like any integer in a script it has 64 bits, whatever those of its enum. */
		constant.type.size = 8;
		constant.type.is_signed = true;
		return node_set_constant(node, constant.value, constant.type);
	}
	if (isupper((u8)*node->text))
		constants_list(c->script, &names);
	builtin_list(c->script, &names);
	script_fail(c->script, node->position,
		    "unknown name %s%s; variables start with $ and maps with @", node->text,
		    script_nearest(c->script, node->text, &names));
	return TYPE_NOT_KNOWN;
}
