/* A recursive-descent parser. It never returns NULL for an expression: errors end the tokens. */
#include <string.h>

#include "base/util.h"
#include "script/lexer.h"

struct parser {
	struct script *script;
	struct lexer lexer;
	struct token token;
	unsigned int depth;
};

static const struct binary_operator {
	const char *symbol;
	enum operator op;
	int precedence;
} binary_operators[] = {
	{ "||", OP_LOGICAL_OR, 1 }, { "&&", OP_LOGICAL_AND, 2 }, { "|", OP_OR, 3 },
	{ "^", OP_XOR, 4 },	    { "&", OP_AND, 5 },		 { "==", OP_EQ, 6 },
	{ "!=", OP_NE, 6 },	    { "<", OP_LT, 7 },		 { "<=", OP_LE, 7 },
	{ ">", OP_GT, 7 },	    { ">=", OP_GE, 7 },		 { "<<", OP_SHL, 8 },
	{ ">>", OP_SHR, 8 },	    { "+", OP_ADD, 9 },		 { "-", OP_SUB, 9 },
	{ "*", OP_MUL, 10 },	    { "/", OP_DIV, 10 },	 { "%", OP_MOD, 10 },
};

static struct node *parse_expression(struct parser *p);
static struct node *parse_unary(struct parser *p);
static struct node *parse_statements(struct parser *p);

static void advance(struct parser *p)
{
	p->token = lexer_next(&p->lexer);
}

/* Whether the current token is this symbol or word. */
static bool at(const struct parser *p, const char *text)
{
	return !p->script->error &&
	       (p->token.kind == TOKEN_SYMBOL || p->token.kind == TOKEN_NAME) &&
	       !strcmp(p->token.text, text);
}

static bool take(struct parser *p, const char *text)
{
	if (!at(p, text))
		return false;
	advance(p);
	return true;
}

static void fail_expected(struct parser *p, const char *what)
{
	const struct token *token = &p->token;

	if (token->kind == TOKEN_END)
		script_fail(p->script, token->position, "expected %s, but the script ends", what);
	else
		script_fail(p->script, token->position, "expected %s, found '%.*s'", what,
			    (int)token->length, p->script->text + token->position);
}

static void expect(struct parser *p, const char *symbol)
{
	if (!take(p, symbol))
		fail_expected(p, script_format(p->script, "'%s'", symbol));
}

static void check_depth(struct parser *p, unsigned int depth)
{
	if (depth > SCRIPT_MAX_DEPTH)
		script_fail(p->script, p->token.position, "a script may nest at most %d deep",
			    SCRIPT_MAX_DEPTH);
}

/* Calls @parse one level deeper. */
static struct node *nested(struct parser *p, struct node *(*parse)(struct parser *))
{
	check_depth(p, ++p->depth);

	struct node *node = parse(p);

	p->depth--;
	return node;
}

static struct node *new_node(struct parser *p, enum node_kind kind)
{
	struct node *node = script_alloc(p->script, sizeof(*node));

	node->kind = kind;
	node->position = p->token.position;
	return node;
}

static struct node *new_integer(struct parser *p, u64 value)
{
	struct node *node = new_node(p, NODE_INT);

	node->value = value;
	return node;
}

/* A chain such as a+b+c is parsed in a loop but walked by recursion, so its height counts too. */
static struct node *adopt(struct parser *p, struct node *parent, struct node *child)
{
	if (child->height >= parent->height)
		parent->height = child->height + 1;
	check_depth(p, parent->height);
	return child;
}

/* Takes the operator at hand, and makes @left the first operand of its node. */
static struct node *new_parent(struct parser *p, enum node_kind kind, struct node *left)
{
	struct node *node = new_node(p, kind);

	node->left = adopt(p, node, left);
	advance(p);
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
	else if (*text && !lexer_integer(text + negative, &node->value))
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

/* The slash that closes a predicate is told from a division by the brace that follows it. */
static bool at_predicate_end(struct parser *p)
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

static struct node *parse_expression(struct parser *p)
{
	return nested(p, parse_ternary);
}

static struct node *parse_if(struct parser *p)
{
	struct node *node = new_node(p, NODE_IF);

	advance(p);
	expect(p, "(");
	node->condition = parse_expression(p);
	expect(p, ")");
	node->left = nested(p, parse_statements);
	expect(p, "}");
	if (!take(p, "else"))
		return node;
	if (at(p, "if")) {
		node->right = nested(p, parse_if);
	} else {
		node->right = nested(p, parse_statements);
		expect(p, "}");
	}
	return node;
}

/* Whether the current token is = or an operator with =, and which operator. */
static bool at_assignment(struct parser *p, enum operator* op)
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

static struct node *parse_simple_statement(struct parser *p)
{
	static const char *const missing[] = {
		"while", "for", "unroll", "break", "continue", "let"
	};
	struct node *node = new_node(p, NODE_RETURN);
	enum operator op;

	for (size_t i = 0; i < ARRAY_SIZE(missing); i++) {
		if (at(p, missing[i]))
			script_fail(p->script, p->token.position,
				    "bpftrace's '%s' is not supported", missing[i]);
	}
	if (take(p, "return"))
		return node;
	node = parse_expression(p);
	if (at_assignment(p, &op)) {
		node = new_parent(p, NODE_ASSIGN, node);
		node->op = op;
		node->right = parse_expression(p);
	}
	return node;
}

/* Parses from an opening brace up to the closing one, which it leaves as the current token. */
static struct node *parse_statements(struct parser *p)
{
	struct node *first = NULL, **tail = &first;

	expect(p, "{");
	while (!p->script->error && !at(p, "}")) {
		if (take(p, ";"))
			continue;
		if (p->token.kind == TOKEN_END) {
			fail_expected(p, "'}'");
		} else if (at(p, "if")) {
			*tail = parse_if(p);
			tail = &(*tail)->next;
		} else {
			*tail = parse_simple_statement(p);
			tail = &(*tail)->next;
			if (!at(p, "}") && !take(p, ";"))
				fail_expected(p, "';' or '}'");
		}
	}
	return first;
}

static struct block *parse_block(struct parser *p)
{
	struct block *block = script_alloc(p->script, sizeof(*block));
	struct probe **tail = &block->probes;

	block->position = p->lexer.position;
	do {
		*tail = lexer_probe(&p->lexer);
		tail = &(*tail)->next;
		advance(p);
	} while (at(p, ","));

	if (take(p, "/")) {
		block->predicate = parse_expression(p);
		if (!at_predicate_end(p))
			fail_expected(p, "'/' and '{' after the predicate");
		advance(p);
	} else if (!at(p, "{")) {
		fail_expected(p, "'{', a /predicate/ or ',' after the probe");
	}
	block->body = parse_statements(p);
	return block;
}

/* The kernel's BTF has the structs for which bpftrace scripts include its headers. */
static void skip_includes(struct parser *p)
{
	while (lexer_peek(&p->lexer) == '#') {
		const char *line = p->script->text + p->lexer.position;

		if (!starts_with(line, "#include <"))
			script_fail(
				p->script, p->lexer.position,
				"bpftrace's preprocessor is not supported, but for #include <...>; comments start with //");
		p->lexer.position += strcspn(line, "\n");
	}
}

bool script_parse(struct script *script)
{
	struct parser p = { .script = script, .lexer = { .script = script } };
	struct block **tail = &script->blocks;
	int count = 0;

	if (strlen(script->text) != script->length)
		return script_fail(script, strlen(script->text),
				   "expected UTF-8 text, found a NUL byte (is this UTF-16?)");
	do {
		skip_includes(&p);
		if (++count > SCRIPT_MAX_BLOCKS)
			script_fail(script, p.lexer.position, "a script may have at most %d blocks",
				    SCRIPT_MAX_BLOCKS);
		*tail = parse_block(&p);
		tail = &(*tail)->next;
	} while (lexer_peek(&p.lexer));
	return !script->error;
}
