/* Parses expressions. */
#include "script/check.h"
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

/* An element of a list. In a tuple it may have a name: (size = 2, colour = "red"). */
static struct node *parse_element(struct parser *p, const struct node *list)
{
	const char *label = NULL;

	if (list->kind == NODE_TUPLE && p->token.kind == TOKEN_NAME && token_is(p->next, "=")) {
		label = p->token.text;
		advance(p);
		advance(p);
	}

	struct node *element = parse_expression(p);

	element->label = label;
	return element;
}

/* Returns whether it has met a comma. */
static bool parse_list(struct parser *p, struct node *node, const char *close)
{
	struct node **tail = &node->args;
	bool has_comma = false;

	do {
		has_comma = node->arg_count;
		if (node->kind == NODE_TUPLE && has_comma && at(p, close))
			break;
		*tail = adopt(p, node, parse_element(p, node));
		tail = &(*tail)->next;
		node->arg_count++;
	} while (take(p, ","));
	if (!take(p, close))
		fail_expected(p, script_format(p->script, "',' or '%s'", close));
	return has_comma;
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

/* The name of a field, or the number of a tuple's element. */
static const char *parse_member_name(struct parser *p)
{
	if (p->token.kind == TOKEN_INT)
		p->token.text = script_format(p->script, "%llu", p->token.value);
	return expect_kind(p, p->token.kind == TOKEN_INT ? TOKEN_INT : TOKEN_NAME,
			   "the name of a field");
}

static bool names_argument(const char *name)
{
	const char *rest = name + starts_with(name, "sarg");

	return !strcmp(name, "retval") ||
	       (starts_with(rest, "arg") && rest[3] && !rest[3 + strspn(rest + 3, "0123456789")]);
}

/* What follows "sizeof" or "offsetof". */
static void parse_measure(struct parser *p, struct node *node)
{
	struct node **tail = &node->args;

	expect(p, "(");
	if (at_type(p))
		node->written = parse_type(p);
	else
		node->left = adopt(p, node, parse_expression(p));
	if (node->kind == NODE_OFFSETOF) {
		expect(p, ",");
		do {
			*tail = new_node(p, NODE_NAME);
			(*tail)->text = parse_member_name(p);
			tail = &(*tail)->next;
		} while (take(p, "."));
	}
	expect(p, ")");
}

static void parse_args(struct parser *p, struct node *node)
{
	node->kind = NODE_ARGUMENTS;
	if (p->block)
		p->block->reads_args = true;
	if (take(p, ".") || take(p, "->")) {
		node->kind = NODE_ARGUMENT;
		node->in_record = true;
		node->position = p->token.position;
		node->text = parse_member_name(p);
	}
}

static struct node *parse_name(struct parser *p)
{
	struct node *node = new_node(p, NODE_NAME);

	node->text = p->token.text;
	advance(p);
	if (!strcmp(node->text, "args")) {
		parse_args(p, node);
	} else if (names_argument(node->text)) {
		node->kind = NODE_ARGUMENT;
		if (take(p, "("))
			expect(p, ")");
	} else if (!strcmp(node->text, "sizeof") || !strcmp(node->text, "offsetof")) {
		node->kind = *node->text == 's' ? NODE_SIZEOF : NODE_OFFSETOF;
		parse_measure(p, node);
	} else if (!strcmp(node->text, "typeof") || !strcmp(node->text, "comptime")) {
		script_fail(p->script, node->position, "bpftrace's '%s' is not supported",
			    node->text);
	} else if (take(p, "(")) {
		node->kind = NODE_CALL;
		if (!take(p, ")"))
			parse_list(p, node, ")");
	}
	return node;
}

/* A cast, a tuple or an expression, after its '('. */
static struct node *parse_parentheses(struct parser *p)
{
	struct node *node = new_node(p, NODE_TUPLE);

	if (!at_cast(p))
		return parse_list(p, node, ")") || node->args->label ? node : node->args;
	node->kind = NODE_CAST;
	node->written = parse_type(p);
	expect(p, ")");
	node->left = adopt(p, node, nested(p, parse_unary));
	return node;
}

/* A block, an `if` or the use of a macro, which is as tall as its tallest expression; or NULL. */
static struct node *parse_statements_as_value(struct parser *p)
{
	u32 tallest = p->tallest;
	struct node *node = NULL;

	p->tallest = 0;
	if (at(p, "{") || at(p, "if"))
		node = nested(p, at(p, "if") ? parse_if : parse_braces);
	else if (p->token.kind == TOKEN_NAME && !p->script->error)
		node = parse_macro_use(p);
	if (node)
		node->height = p->tallest;
	p->tallest = MAX(p->tallest, tallest);
	return node;
}

static struct node *parse_primary(struct parser *p)
{
	struct node *node = parse_statements_as_value(p);

	if (node)
		return node;
	if (take(p, "("))
		return parse_parentheses(p);
	if (p->token.kind == TOKEN_NAME)
		return parse_name(p);
	if (p->token.kind == TOKEN_VARIABLE)
		return parse_variable(p);

	node = new_integer(p, 0);
	switch (p->token.kind) {
	case TOKEN_INT:
		node->value = p->token.value;
		break;
	case TOKEN_PARAMETER_COUNT:
		node->value = p->script->source.parameter_count;
		break;
	case TOKEN_PARAMETER:
		substitute_parameter(p, node);
		break;
	case TOKEN_STRING:
	case TOKEN_MAP:
		node->kind = p->token.kind == TOKEN_MAP ? NODE_MAP : NODE_STRING;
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
	} else if (at(p, "&")) {
		node = new_node(p, NODE_ADDRESS);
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
	return at(p, "/") && token_is(p->next, "{");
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

/* `a ?: b` becomes { $hidden = a; $hidden ? $hidden : b }, so that `a` is evaluated once. */
static struct node *remember_condition(struct parser *p, struct node *ternary)
{
	struct node *block = new_node(p, NODE_BLOCK), *let = new_node(p, NODE_LET);
	struct node hidden = { NODE_VARIABLE, .position = ternary->position,
			       .text = "the left of ?:", .value = ++p->scope_count };

	let->left = script_copy(p->script, &hidden, sizeof(hidden));
	let->right = ternary->condition;
	let->next = ternary;
	ternary->condition = script_copy(p->script, &hidden, sizeof(hidden));
	ternary->left = script_copy(p->script, &hidden, sizeof(hidden));
	block->args = let;
	block->has_result = true;
	adopt(p, block, ternary);
	return block;
}

static struct node *parse_ternary(struct parser *p)
{
	struct node *condition = parse_binary(p, 1);

	if (!at(p, "?"))
		return condition;

	struct node *node = new_node(p, NODE_TERNARY);

	advance(p);
	node->condition = adopt(p, node, condition);
	if (!at(p, ":"))
		node->left = adopt(p, node, parse_expression(p));
	expect(p, ":");
	node->right = adopt(p, node, parse_expression(p));
	return node->left ? node : remember_condition(p, node);
}

struct node *parse_expression(struct parser *p)
{
	return nested(p, parse_ternary);
}

s64 parse_constant(struct parser *p, s64 min, s64 max, const char *what)
{
	struct checker checker = { .script = p->script, .block = &(struct block){ 0 } };

	return check_constant(&checker, parse_expression(p), min, max, what);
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
