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
};

struct token {
	enum token_kind kind;
	u32 position, length;
	u64 value;
	const char *text; /* for a string, its value */
};

struct lexer {
	struct script *script;
	u32 position;
};

/* Skips space and comments, and returns the next character without taking it. */
char lexer_peek(struct lexer *lexer);

struct token lexer_next(struct lexer *lexer);

/* Reads a probe, such as uprobe:/bin/sh:main, which follows none of the rules for tokens. */
struct probe *lexer_probe(struct lexer *lexer);

/* The text of $number, or "" if it was not given. */
const char *script_parameter(const struct script *script, u64 number);
