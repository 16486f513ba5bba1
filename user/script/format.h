/* printf() formats: parsed when a script is checked, and filled in when its events arrive. */
#pragma once

#include "script/ast.h"

struct format_piece {
	char conversion;  /* 0 for plain text */
	char style;	  /* the x of %rx or the h of %rh; else 0 */
	const char *text; /* that text, or the conversion's flags, width and precision */
	u32 bits;	  /* of an integer, as its length modifier says */
	struct format_piece *next;
};

/* Never NULL. `position` is that of the string in the script. */
const struct format_piece *format_parse(struct script *script, const char *format, u32 position);

/* The caller frees the results. */
char *format_number(const struct format_piece *piece, u64 value);
char *format_string(const struct format_piece *piece, const char *text);
