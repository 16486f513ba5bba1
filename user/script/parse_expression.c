/* Parses expressions. */
#include "script/parser.h"

static const struct binary_operator {
	const char *symbol;
	enum op_kind op;
	int precedence;
} binary_operators[] = {
	{ "||", OP_LOGICAL_OR, 1 }, { "&&", OP_LOGICAL_AND, 2 }, { "|", OP_OR, 3 },
	{ "^", OP_XOR, 4 },	    { "&", OP_AND, 5 },		 { "==", OP_EQ, 6 },
	{ "!=", OP_NE, 6 },	    { "<", OP_LT, 7 },		 { "<=", OP_LE, 7 },
	{ ">", OP_GT, 7 },	    { ">=", OP_GE, 7 },		 { "<<", OP_SHL, 8 },
	{ ">>", OP_SHR, 8 },	    { "+", OP_ADD, 9 },		 { "-", OP_SUB, 9 },
	{ "*", OP_MUL, 10 },	    { "/", OP_DIV, 10 },	 { "%", OP_MOD, 10 },
};

static struct node *parse_unary(struct parser *p);

static struct node *new_integer(struct parser *p, u64 value)
{
	struct node *node = new_node(p, NODE_INT);

	node->value = value;
	return node;
}

static void parse_list(struct parser *p, struct node *node, const char *close)
{
	struct node **tail = &node->args;

	do {
		*tail = adopt(p, node, parse_expression(p));
		tail = &(*tail)->next;
		node->arg_count++;
	} while (take(p, ","));
	if (!take(p, close))
		fail_expected(p, script_format(p->script, "',' or '%s'", close));
}

/* A parameter is a number if it reads as one, and text otherwise. str() always gives its text. */
static void substitute_parameter(struct parser *p, struct node *node)
{
	const char *text = script_parameter(p->script, p->token.value);
	bool negative = *text == '-';

	node->text = text;
	if (strlen(text) >= SCRIPT_MAX_STRING)
		script_fail(p->script, node->position, "a parameter may hold at most %d bytes",
			    SCRIPT_MAX_STRING - 1);
	else if (*text && !probe_integer(text + negative, &node->value))
		node->kind = NODE_STRING;
	else if (negative)
		node->value = -node->value;
}

static const char *parse_member_name(struct parser *p)
{
	const char *name = p->token.text;

	if (p->token.kind != TOKEN_NAME)
		fail_expected(p, "the name of a field");
	advance(p);
	return name;
}

static bool names_argument(const char *name)
{
	return !strcmp(name, "retval") ||
	       (!strncmp(name, "arg", 3) && name[3] && !name[3 + strspn(name + 3, "0123456789")]);
}

static struct node *parse_name(struct parser *p)
{
	struct node *node = new_node(p, NODE_NAME);

	node->text = p->token.text;
	advance(p);
	if (!strcmp(node->text, "args")) {
		if (!take(p, ".") && !take(p, "->"))
			fail_expected(p, "a field after args, as in args.fd");
		node->kind = NODE_ARGUMENT;
		node->in_record = true;
		node->position = p->token.position;
		node->text = parse_member_name(p);
	} else if (names_argument(node->text)) {
		node->kind = NODE_ARGUMENT;
	} else if (take(p, "(")) {
		node->kind = NODE_CALL;
		if (!strcmp(node->text, "sizeof") || !strcmp(node->text, "offsetof"))
			script_fail(p->script, node->position, "bpftrace's %s() is not supported",
				    node->text);
		if (!take(p, ")"))
			parse_list(p, node, ")");
	}
	return node;
}

static struct node *parse_cast(struct parser *p)
{
	struct node *node = new_node(p, NODE_CAST);

	node->text = "";
	for (int words = 0; words < 16 && (p->token.kind == TOKEN_NAME || at(p, "*")); words++) {
		node->text = script_format(p->script, "%s%s%s", node->text, words ? " " : "",
					   p->token.text);
		advance(p);
	}
	expect(p, ")");
	node->left = adopt(p, node, nested(p, parse_unary));
	return node;
}

static struct node *parse_parentheses(struct parser *p)
{
	if (p->token.kind == TOKEN_NAME && type_starts_with(p->token.text))
		return parse_cast(p);

	struct node *node = parse_expression(p);

	if (at(p, ","))
		script_fail(p->script, p->token.position, "bpftrace's tuples are not supported");
	expect(p, ")");
	return node;
}

static struct node *parse_primary(struct parser *p)
{
	if (take(p, "("))
		return parse_parentheses(p);
	if (p->token.kind == TOKEN_NAME)
		return parse_name(p);

	struct node *node = new_integer(p, 0);

	switch (p->token.kind) {
	case TOKEN_INT:
		node->value = p->token.value;
		break;
	case TOKEN_PARAMETER_COUNT:
		node->value = p->script->parameter_count;
		break;
	case TOKEN_PARAMETER:
		substitute_parameter(p, node);
		break;
	case TOKEN_STRING:
		node->kind = NODE_STRING;
		node->text = p->token.text;
		break;
	case TOKEN_VARIABLE:
	case TOKEN_MAP:
		node->kind = p->token.kind == TOKEN_MAP ? NODE_MAP : NODE_VARIABLE;
		node->text = p->token.text;
		break;
	default:
		fail_expected(p, "an expression");
	}
	advance(p);
	if (node->kind == NODE_MAP && take(p, "["))
		parse_list(p, node, "]");
	return node;
}

/* Takes ++ or --. The caller adds the operand. */
static struct node *parse_step(struct parser *p)
{
	struct node *node = new_node(p, NODE_ASSIGN);

	node->op = at(p, "++") ? OP_ADD : OP_SUB;
	node->right = new_integer(p, 1);
	advance(p);
	return node;
}

static struct node *parse_postfix(struct parser *p)
{
	struct node *node = parse_primary(p);

	for (;;) {
		if (at(p, ".") || at(p, "->")) {
			node = new_parent(p, NODE_MEMBER, node);
			node->position = p->token.position;
			node->text = parse_member_name(p);
		} else if (at(p, "[")) {
			node = new_parent(p, NODE_INDEX, node);
			node->right = adopt(p, node, parse_expression(p));
			expect(p, "]");
		} else if (at(p, "++") || at(p, "--")) {
			struct node *step = parse_step(p);

			step->postfix = true;
			step->left = adopt(p, step, node);
			node = step;
		} else {
			return node;
		}
	}
}

static struct node *parse_unary(struct parser *p)
{
	struct node *node;

	if (at(p, "++") || at(p, "--")) {
		node = parse_step(p);
	} else if (at(p, "*")) {
		node = new_node(p, NODE_INDEX);
		node->right = new_integer(p, 0);
		advance(p);
	} else if (at(p, "-") || at(p, "!") || at(p, "~")) {
		node = new_node(p, NODE_UNARY);
		node->op = at(p, "-") ? OP_NEGATE : at(p, "!") ? OP_NOT : OP_COMPLEMENT;
		advance(p);
	} else {
		return parse_postfix(p);
	}
	node->left = adopt(p, node, nested(p, parse_unary));
	if (node->op == OP_NEGATE && node->left->kind == NODE_INT) {
		/* So that lhist(x, -10, 10, 1) has constants. */
		*node = (struct node){ .kind = NODE_INT,
				       .position = node->position,
				       .value = -node->left->value };
	}
	return node;
}

bool at_predicate_end(struct parser *p)
{
	return at(p, "/") && lexer_peek(&p->lexer) == '{';
}

static const struct binary_operator *find_binary(struct parser *p)
{
	for (size_t i = 0; i < ARRAY_SIZE(binary_operators); i++) {
		if (at(p, binary_operators[i].symbol) && !at_predicate_end(p))
			return &binary_operators[i];
	}
	return NULL;
}

static struct node *parse_binary(struct parser *p, int precedence)
{
	struct node *node = parse_unary(p);
	const struct binary_operator *found;

	while ((found = find_binary(p)) && found->precedence >= precedence) {
		node = new_parent(p, NODE_BINARY, node);
		node->op = found->op;
		node->right = adopt(p, node, parse_binary(p, found->precedence + 1));
	}
	return node;
}

static struct node *parse_ternary(struct parser *p)
{
	struct node *condition = parse_binary(p, 1);

	if (!at(p, "?"))
		return condition;

	struct node *node = new_node(p, NODE_TERNARY);

	advance(p);
	node->condition = adopt(p, node, condition);
	node->left = adopt(p, node, parse_expression(p));
	expect(p, ":");
	node->right = adopt(p, node, parse_expression(p));
	return node;
}

struct node *parse_expression(struct parser *p)
{
	return nested(p, parse_ternary);
}

bool at_assignment(struct parser *p, enum op_kind *op)
{
	*op = OP_NONE;
	if (p->token.kind != TOKEN_SYMBOL || p->token.text[p->token.length - 1] != '=')
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(binary_operators); i++) {
		const char *symbol = binary_operators[i].symbol;

		if (strlen(symbol) == p->token.length - 1 &&
		    !strncmp(p->token.text, symbol, strlen(symbol)))
			*op = binary_operators[i].op;
	}
	return true;
}
