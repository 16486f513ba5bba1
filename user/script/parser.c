/* Parses a script's blocks and their statements. */
#include "script/parser.h"

static struct node *parse_statements(struct parser *p);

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

static struct node *parse_simple_statement(struct parser *p)
{
	static const char *const missing[] = {
		"while", "for", "unroll", "break", "continue", "let"
	};
	struct node *node = new_node(p, NODE_RETURN);
	enum op_kind op;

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
