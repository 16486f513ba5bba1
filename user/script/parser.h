/*
 * What the two halves of the recursive-descent parser share. Neither ever gives NULL for an
 * expression: an error ends the tokens.
 */
#pragma once

#include "script/lexer.h"

struct parser {
	struct script *script;
	struct lexer lexer;
	struct token token;
	unsigned int depth;
};

static inline void advance(struct parser *p)
{
	p->token = lexer_next(&p->lexer);
}

/* Whether the current token is this symbol or word. */
static inline bool at(const struct parser *p, const char *text)
{
	return !p->script->error &&
	       (p->token.kind == TOKEN_SYMBOL || p->token.kind == TOKEN_NAME) &&
	       !strcmp(p->token.text, text);
}

static inline bool take(struct parser *p, const char *text)
{
	if (!at(p, text))
		return false;
	advance(p);
	return true;
}

static inline void fail_expected(struct parser *p, const char *what)
{
	const struct token *token = &p->token;

	if (token->kind == TOKEN_END)
		script_fail(p->script, token->position, "expected %s, but the script ends", what);
	else
		script_fail(p->script, token->position, "expected %s, found '%.*s'", what,
			    (int)token->length, p->script->text + token->position);
}

static inline void expect(struct parser *p, const char *symbol)
{
	if (!take(p, symbol))
		fail_expected(p, script_format(p->script, "'%s'", symbol));
}

static inline void check_depth(struct parser *p, unsigned int depth)
{
	if (depth > SCRIPT_MAX_DEPTH)
		script_fail(p->script, p->token.position, "a script may nest at most %d deep",
			    SCRIPT_MAX_DEPTH);
}

/* Calls `parse` one level deeper. */
static inline struct node *nested(struct parser *p, struct node *(*parse)(struct parser *))
{
	check_depth(p, ++p->depth);

	struct node *node = parse(p);

	p->depth--;
	return node;
}

static inline struct node *new_node(struct parser *p, enum node_kind kind)
{
	struct node *node = script_alloc(p->script, sizeof(*node));

	node->kind = kind;
	node->position = p->token.position;
	return node;
}

/* A chain such as a+b+c is parsed in a loop but walked by recursion, so its height counts too. */
static inline struct node *adopt(struct parser *p, struct node *parent, struct node *child)
{
	if (child->height >= parent->height)
		parent->height = child->height + 1;
	check_depth(p, parent->height);
	return child;
}

/* Takes the operator at hand, and makes `left` the first operand of its node. */
static inline struct node *new_parent(struct parser *p, enum node_kind kind, struct node *left)
{
	struct node *node = new_node(p, kind);

	node->left = adopt(p, node, left);
	advance(p);
	return node;
}

/* From parse_expression.c. */
struct node *parse_expression(struct parser *p);
/* The slash that closes a predicate is told from a division by the brace that follows it. */
bool at_predicate_end(struct parser *p);
/* Whether the current token is = or an operator with =, and which operator. */
bool at_assignment(struct parser *p, enum op_kind *op);
