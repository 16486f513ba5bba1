/* What a user types to pick names: the text itself, or an extended regular expression. */
#pragma once

#include <regex.h>

#include "types.h"

#define PATTERN_WHOLE 1 /* it must match all of a name */
#define PATTERN_ANY_CASE 2

/* Names are full of $, [ and +, so a name that holds the text matches whatever else it means. */
struct pattern {
	const char *text; /* borrowed */
	int flags;
	bool is_regex;
	regex_t regex;
};

void pattern_init(struct pattern *pattern, const char *text, int flags);
void pattern_deinit(struct pattern *pattern);
bool pattern_matches(const struct pattern *pattern, const char *name);
