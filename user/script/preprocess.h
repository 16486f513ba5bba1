/* Turns text into the tokens that the parser reads: carries out #define, #if and the like. */
#pragma once

#include "script/lexer.h"

/*
 * Appends the script's tokens to `tokens`, and those of the built-in macros to `prelude`. Each list
 * ends with TOKEN_END, also after an error.
 */
void script_preprocess(struct script *script, token_list *tokens, token_list *prelude);
