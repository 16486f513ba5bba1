/* Splits a script into tokens. After an error it gives only TOKEN_END, which unwinds the parser. */
#pragma once

#include "script/ast.h"

enum token_kind {
	TOKEN_END,
	TOKEN_INT,
	TOKEN_STRING,
	TOKEN_NAME,
	TOKEN_VARIABLE,
	TOKEN_MAP,
	TOKEN_PARAMETER, /* $1; value is its number */
	TOKEN_PARAMETER_COUNT,
	TOKEN_SYMBOL,
	TOKEN_PROBE,
};

struct token {
	enum token_kind kind;
	u32 position; /* in the script; for what a built-in macro or a #define gave, that of its use
		       */
	u64 value;    /* for a variable, the number of the macro's expansion that it belongs to */
	const char *text;     /* for a string, its value */
	const char *spelling; /* as it was written */
	u32 length;	      /* of that */
	struct probe *probe;
};

typedef VEC(struct token) token_list;

/* Whether it is this symbol or word. */
static inline bool token_is(const struct token *token, const char *text)
{
	return (token->kind == TOKEN_SYMBOL || token->kind == TOKEN_NAME) &&
	       !strcmp(token->text, text);
}

/* The tokens from `start` up to, but without, `end`. */
struct token_range {
	const struct token *start, *end;
};

/*
 * Splits the list in the parentheses that open at `open` at its own commas. Returns the token after
 * them, or fails and returns NULL. The tokens must end with TOKEN_END.
 */
const struct token *tokens_split_list(struct script *script, const struct token *open,
				      struct token_range items[SCRIPT_MAX_PARAMETERS], u32 *count);

struct lexer {
	struct script *script;
	const char *text;
	u32 position;
	bool in_directive; /* the end of the line counts as the end of the text */
};

/* Skips space and comments, and returns the next character without taking it. */
char lexer_peek(struct lexer *lexer);

/* Passes the next character, or the whole string that it opens, whatever is in it. */
void lexer_skip(struct lexer *lexer);

/* Whether this whole word comes next. Call lexer_peek() first. */
bool lexer_at_word(const struct lexer *lexer, const char *word);

struct token lexer_next(struct lexer *lexer);

/* Reads a probe, such as uprobe:/bin/sh:main, which follows none of the rules for tokens. */
struct probe *lexer_probe(struct lexer *lexer);

/* The text of $number, or "" if it was not given. */
const char *script_parameter(const struct script *script, u64 number);
