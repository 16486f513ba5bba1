#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <locale.h>
#include <pthread.h>
#include <strings.h>
#include <wchar.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/cursor.h"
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
		size_t length;

		if (*at >= ' ' && *at <= '~') {
			at++;
			continue;
		}
		length = *at & 0x80 ? wide_length(at) : 0;
		if (length)
			at += length;
		else
			*at++ = '?';
	}
	return text;
}

char *text_sanitize_lines(char *text)
{
	for (char *line = text; *line;) {
		char *end = line + strcspn(line, "\n\t");
		char separator = *end;

		*end = '\0';
		text_sanitize(line);
		*end = separator;
		line = separator ? end + 1 : end;
	}
	return text;
}

static u32 next_character(struct cursor *units, size_t width)
{
	u32 c = cursor_uint(units, width);
	struct cursor ahead = *units;
	u32 next = cursor_uint(&ahead, width);

	if (width == 2 && (c & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
		*units = ahead;
		return 0x10000 + ((c & 0x3ff) << 10 | (next & 0x3ff));
	}
	return c && c <= 0x10ffff && (c < 0xd800 || c > 0xdfff) ? c : '?';
}

/* glibc has UCS-4 built in. Latin-1 and UTF-16 are modules, which a container may lack. */
char *text_from_units(const void *units, size_t count, size_t width)
{
	struct cursor rest = cursor_over(units, count * width);
	AUTO_FREE u32 *characters = xcalloc(count, sizeof(u32));
	size_t in_left = 0, out_left = count * sizeof(u32);
	char *text = xcalloc(out_left + 1, 1), *in = (char *)characters, *out = text;
	iconv_t converter = iconv_open("UTF-8", "UCS-4LE");

	for (; cursor_left(&rest); in_left += sizeof(u32))
		characters[in_left / sizeof(u32)] = next_character(&rest, width);
	iconv(converter, &in, &in_left, &out, &out_left);
	iconv_close(converter);
	return text;
}

size_t text_mark_size(const void *text, size_t size)
{
	return size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3) ? 3 : 0;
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
