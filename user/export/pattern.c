#include "export/pattern.h"

#include <string.h>

void pattern_init(struct pattern *pattern, const char *text, int flags)
{
	int how = REG_EXTENDED | (flags & PATTERN_ANY_CASE ? REG_ICASE : 0);

	pattern->text = text;
	pattern->flags = flags;
	/* "[stale]" is a frame's name, and as a class of letters it would match nearly all. */
	pattern->is_regex = strpbrk(text, "\\^$.|?*+(") && regcomp(&pattern->regex, text, how) == 0;
}

void pattern_deinit(struct pattern *pattern)
{
	if (pattern->is_regex)
		regfree(&pattern->regex);
	pattern->is_regex = false;
}

bool pattern_matches(const struct pattern *pattern, const char *name)
{
	const char *found = pattern->flags & PATTERN_ANY_CASE ? strcasestr(name, pattern->text)
							      : strstr(name, pattern->text);
	bool whole = pattern->flags & PATTERN_WHOLE;
	regmatch_t match;

	if (found && (!whole || strlen(name) == strlen(pattern->text)))
		return true;
	if (!pattern->is_regex || regexec(&pattern->regex, name, 1, &match, 0))
		return false;
	return !whole || (match.rm_so == 0 && !name[match.rm_eo]);
}
