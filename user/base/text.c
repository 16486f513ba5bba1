#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <strings.h>
#include <wchar.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/util.h"

#define NEAREST_SHOWN 3
#define NEAREST_COMPARED 128

static locale_t utf8;

static void open_utf8(void)
{
	utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

static bool is_harmless(wchar_t c)
{
	bool reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);

	return c >= 0xa0 && c <= 0x10ffff && !reorders;
}

/* The length of the harmless multi-byte character at `text`, or 0. */
static size_t wide_length(const char *text)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	mbstate_t state = { 0 };
	locale_t before;
	size_t length;
	wchar_t c;

	pthread_once(&once, open_utf8);
	before = uselocale(utf8);
	length = mbrtowc(&c, text, strnlen(text, 4), &state);
	uselocale(before);
	return length <= 4 && is_harmless(c) ? length : 0;
}

char *text_sanitize(char *text)
{
	for (char *at = text; *at;) {
		size_t length = *at & 0x80 ? wide_length(at) : *at >= ' ' && *at != 0x7f;

		if (length)
			at += length;
		else
			*at++ = '?';
	}
	return text;
}

bool text_to_number(const char *text, u64 min, u64 max, u64 *number)
{
	char *end;
	u64 value;

	errno = 0;
	value = strtoull(text, &end, 10);
	if (!isdigit((u8)*text) || *end || errno || value < min || value > max)
		return false;
	*number = value;
	return true;
}

bool text_to_duration(const char *text, u64 *nanoseconds)
{
	static const struct {
		const char *suffix;
		u64 scale;
	} units[] = {
		{ "", SECOND },	      { "s", SECOND },	      { "ms", MILLISECOND },
		{ "m", 60 * SECOND }, { "h", 3600 * SECOND },
	};
	char *end;
	double value = strtod(text, &end);

	if (end == text || strspn(text, "0123456789.") != (size_t)(end - text))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (strcasecmp(end, units[i].suffix) == 0 && value * units[i].scale < 0x1p62) {
			*nanoseconds = value * units[i].scale;
			return true;
		}
	}
	return false;
}

/* Edits from `wanted` to the best part of `name`, weighted above the rest of that name. */
static size_t distance(const char *wanted, const char *name)
{
	size_t length = strnlen(wanted, NEAREST_COMPARED), best = length, row[NEAREST_COMPARED + 1];

	for (size_t i = 0; i <= length; i++)
		row[i] = i;
	for (const char *c = name; *c; c++) {
		size_t diagonal = 0;

		for (size_t i = 1; i <= length; i++) {
			size_t replace = diagonal + (tolower((u8)*c) != tolower((u8)wanted[i - 1]));

			diagonal = row[i];
			row[i] = MIN(replace, MIN(row[i], row[i - 1]) + 1);
		}
		best = MIN(best, row[length]);
	}
	return best * 1024 + MIN(strlen(name), 1023);
}

char *text_nearest(const char *wanted, const char *const *names, size_t count)
{
	AUTO_FREE size_t *scores = xcalloc(count, sizeof(*scores));
	char *list = xdup_string("");

	for (size_t i = 0; i < count; i++)
		scores[i] = distance(wanted, names[i]);
	for (int shown = 0; shown < NEAREST_SHOWN && count; shown++) {
		size_t best = 0;

		for (size_t i = 1; i < count; i++)
			best = scores[i] < scores[best] ? i : best;
		if (scores[best] == (size_t)-1)
			break;

		AUTO_FREE char *before = list;

		list = xformat("%s%s%s", before, shown ? ", " : "", names[best]);
		for (size_t i = 0; i < count; i++)
			scores[i] = strcmp(names[i], names[best]) == 0 ? (size_t)-1 : scores[i];
	}
	return list;
}
