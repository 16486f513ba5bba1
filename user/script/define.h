/* The macros of #define, and their expansion. */
#pragma once

#include "script/lexer.h"

struct define {
	const char *name;
	const char *parameters[SCRIPT_MAX_PARAMETERS];
	u32 parameter_count;
	bool has_parameters;
	bool is_expanding; /* as in C, its name is then left as it is */
	struct lexer body; /* read at each use, so that a body that is never used is no error */
	struct define *next;
};

struct defines {
	struct script *script;
	struct define *first;
	size_t tokens_made;
	u32 depth;
};

/* Reads what follows "#define", up to the start of the body. */
void defines_add(struct defines *defines, struct lexer *lexer);
void defines_remove(struct defines *defines, const char *name);
struct define *defines_find(const struct defines *defines, const char *name);

/* Appends `tokens` to `out`, with their macros expanded, and empties `tokens`. */
void defines_expand(struct defines *defines, token_list *tokens, token_list *out);
