/*
 * What the parts of the recursive-descent parser share. None ever gives NULL for an expression: an
 * error ends the tokens.
 */
#pragma once

#include "script/lexer.h"

struct macro;

/* A variable that `let` or `for` has declared in a block that is still open. */
struct binding {
	const char *name;
	u64 written_scope, scope;
	struct binding *next;
};

struct parser {
	struct script *script;
	struct token token;
	const struct token *next; /* the tokens end with TOKEN_END */
	/* The script's own last token, and the mistake that the lexer found there, if it found one.
	 */
	const struct token *last;
	char *lexer_error;

	struct block *block;
	unsigned int depth;
	u32 tallest; /* the greatest height of a node so far */
	struct binding *bindings;
	u64 scope_count;

	struct macro *macros;
	unsigned int macro_depth;
	size_t tokens_made;
};

static inline void advance(struct parser *p)
{
	if (p->next == p->last && !p->script->error)
		p->script->error = TAKE(p->lexer_error);
	p->token = *p->next;
	if (p->script->error)
		p->token.kind = TOKEN_END;
	else if (p->token.kind != TOKEN_END)
		p->next++;
}

/* Whether the current token is this symbol or word. */
static inline bool at(const struct parser *p, const char *text)
{
	return !p->script->error && token_is(&p->token, text);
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
			    (int)token->length, token->spelling);
}

static inline void expect(struct parser *p, const char *symbol)
{
	if (!take(p, symbol))
		fail_expected(p, script_format(p->script, "'%s'", symbol));
}

/* Takes a token of this kind, and gives its text. */
static inline const char *expect_kind(struct parser *p, enum token_kind kind, const char *what)
{
	const char *text = p->token.text;

	if (p->token.kind != kind)
		fail_expected(p, what);
	advance(p);
	return text;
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
	if (p->script->error)
		p->token.kind = TOKEN_END;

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
	p->tallest = MAX(p->tallest, parent->height);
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

/* parser.c: the value of a constant expression that is all of these tokens. */
u64 parse_constant_tokens(struct script *script, const struct token *tokens);

/* parse_statement.c. Each is at its first token. */
struct node *parse_braces(struct parser *p);
struct node *parse_if(struct parser *p);
struct node *parse_variable(struct parser *p);

/* parse_expression.c */
struct node *parse_expression(struct parser *p);
/* An expression whose value is known now, and within bounds. `what` names it in the error. */
s64 parse_constant(struct parser *p, s64 min, s64 max, const char *what);
/* The slash that closes a predicate is told from a division by the brace that follows it. */
bool at_predicate_end(struct parser *p);
/* Whether the current token is = or an operator with =, and which operator. */
bool at_assignment(struct parser *p, enum op_kind *op);

/* parse_type.c */
/* Whether what follows a '(' is the type of a cast. */
bool at_cast(struct parser *p);
/* Whether what follows "sizeof(" is a type. */
bool at_type(struct parser *p);
/* A type as casts write it, with its stars and brackets. */
const struct type *parse_type(struct parser *p);
/* A struct, union, enum or typedef at the top of a script. */
void parse_definition(struct parser *p);

/* parse_macro.c */
/* Notes the macros that these tokens define. They take the place of those noted before. */
void macros_collect(struct parser *p, const struct token *tokens, bool are_built_in);
/* Passes the definition at hand. */
void parse_past_macro(struct parser *p);
/* If the name at hand is the use of a macro, takes it and gives its expansion. Otherwise NULL. */
struct node *parse_macro_use(struct parser *p);

/* parse_config.c */
void parse_config(struct parser *p);
void parse_map_declaration(struct parser *p);
/* Fails if there is no stack mode of this name. */
enum stack_mode parse_stack_mode(struct script *script, const char *name, u32 position);
