#include "kernel/probe_text.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

bool probe_has_wildcard(const char *text)
{
	return strpbrk(text, "*?[");
}

bool probe_matches(const char *pattern, const char *name)
{
	/* Go's methods have names such as main.(*T).run, which must match themselves. */
	return !strcmp(pattern, name) || !fnmatch(pattern, name, FNM_NOESCAPE);
}

bool probe_integer(const char *text, u64 *value)
{
	char digits[64], *end;
	size_t length = 0;

	if (!isdigit((unsigned char)*text) || strlen(text) >= sizeof(digits))
		return false;
	for (; *text; text++) {
		if (*text != '_')
			digits[length++] = *text;
	}
	digits[length] = '\0';

	errno = 0;
	u64 number = strtoull(digits, &end, 0);

	if (tolower((unsigned char)*end) == 'e' && isdigit((unsigned char)end[1])) {
		for (unsigned long power = strtoul(end + 1, &end, 10); power && number; power--) {
			if (__builtin_mul_overflow(number, 10, &number))
				return false;
		}
	}
	if (errno || end[strspn(end, "uUlL")])
		return false;
	*value = number;
	return true;
}

size_t probe_split_offset(const char *text, u64 *offset)
{
	const char *plus = strrchr(text, '+');

	*offset = 0;
	return plus && probe_integer(plus + 1, offset) ? (size_t)(plus - text) : strlen(text);
}
