/* Parses statements, and gives each variable that `let` or `for` declares a scope of its own. */
#include "script/parser.h"

struct node *parse_variable(struct parser *p)
{
	struct node *node = new_node(p, NODE_VARIABLE);
	const struct binding *binding = p->bindings;

	node->value = p->token.value;
	node->text = expect_kind(p, TOKEN_VARIABLE, "a $variable");
	while (binding &&
	       (binding->written_scope != node->value || strcmp(binding->name, node->text) != 0))
		binding = binding->next;
	if (binding)
		node->value = binding->scope;
	return node;
}

/* From here to the end of the open block, the name in `token` means a new variable. */
static void declare(struct parser *p, const struct token *token, struct node *variable)
{
	struct binding binding = { token->text, token->value, ++p->scope_count, p->bindings };

	p->bindings = script_copy(p->script, &binding, sizeof(binding));
	variable->value = binding.scope;
}

static struct node *parse_let(struct parser *p)
{
	struct node *node = new_node(p, NODE_LET);

	advance(p);

	struct token name = p->token;

	node->left = parse_variable(p);
	if (take(p, ":"))
		node->written = parse_type(p);
	if (take(p, "="))
		node->right = adopt(p, node, parse_expression(p));
	declare(p, &name, node->left);
	return node;
}

struct node *parse_if(struct parser *p)
{
	struct node *node = new_node(p, NODE_IF);

	advance(p);
	node->condition = parse_expression(p);
	node->left = nested(p, parse_braces);
	if (take(p, "else"))
		node->right = nested(p, at(p, "if") ? parse_if : parse_braces);
	return node;
}

static struct node *parse_for(struct parser *p)
{
	struct node *node = new_node(p, NODE_FOR_MAP);
	struct binding *outer = p->bindings;

	advance(p);

	bool in_parentheses = take(p, "(");
	struct token name = p->token;

	node->condition = parse_variable(p);
	if (!take(p, ":"))
		fail_expected(p, "':', as in for ($i : 0..10) or for ($entry : @map)");
	node->left = parse_expression(p);
	if (take(p, "..")) {
		node->kind = NODE_FOR_RANGE;
		node->right = parse_expression(p);
	}
	if (in_parentheses)
		expect(p, ")");
	declare(p, &name, node->condition);
	node->body = nested(p, parse_braces);
	p->bindings = outer;
	return node;
}

static struct node *parse_while_or_unroll(struct parser *p)
{
	struct node *node = new_node(p, at(p, "while") ? NODE_WHILE : NODE_UNROLL);

	advance(p);
	node->condition = parse_expression(p);
	node->body = nested(p, parse_braces);
	return node;
}

/* One that needs no semicolon after it, or NULL. */
static struct node *parse_compound_statement(struct parser *p)
{
	if (at(p, "if"))
		return parse_if(p);
	if (at(p, "for"))
		return parse_for(p);
	if (at(p, "while") || at(p, "unroll"))
		return parse_while_or_unroll(p);
	return at(p, "{") ? nested(p, parse_braces) : NULL;
}

static struct node *parse_simple_statement(struct parser *p)
{
	struct node *node;
	enum op_kind op;

	if (at(p, "return") || at(p, "break") || at(p, "continue")) {
		node = new_node(p, at(p, "return")  ? NODE_RETURN
				   : at(p, "break") ? NODE_BREAK
						    : NODE_CONTINUE);
		advance(p);
		return node;
	}
	if (at(p, "let"))
		return parse_let(p);
	/* bpftrace writes `_ = f();` for a value that is dropped on purpose. */
	if (take(p, "_"))
		expect(p, "=");
	node = parse_expression(p);
	if (at_assignment(p, &op)) {
		node = new_parent(p, NODE_ASSIGN, node);
		node->op = op;
		node->right = parse_expression(p);
	}
	return node;
}

struct node *parse_braces(struct parser *p)
{
	struct node *block = new_node(p, NODE_BLOCK), **tail = &block->args;
	struct binding *outer = p->bindings;

	expect(p, "{");
	while (!p->script->error && !take(p, "}")) {
		block->has_result = !take(p, ";");
		if (!block->has_result)
			continue;
		if (p->token.kind == TOKEN_END)
			fail_expected(p, "'}'");
		*tail = parse_compound_statement(p);
		if (!*tail) {
			*tail = parse_simple_statement(p);
			if (!at(p, "}") && !at(p, ";"))
				fail_expected(p, "';' or '}'");
		}
		tail = &(*tail)->next;
		block->arg_count++;
	}
	p->bindings = outer;
	return block;
}
