/* The operands of USDT probes, which are written in the assembly language of the architecture. */
#pragma once

#include "script/machine.h"

/* Each architecture defines this. `out` starts as zeros. The rest is as in machine.h. */
bool machine_parse_operand(const char *text, struct object *object, u64 address,
			   struct location *out);

/* Moves past `text`, if that comes next. */
static inline bool skip_text(const char **at, const char *text)
{
	if (!starts_with(*at, text))
		return false;
	*at += strlen(text);
	return true;
}

/* 0 if no number comes next. */
static inline s64 parse_number(const char **at)
{
	return strtoull(*at, (char **)at, 0);
}
