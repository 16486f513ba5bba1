/* A script's life, its memory and its error messages. */
#include "script/ast.h"

#include <stdarg.h>

#include "base/text.h"

/* How much of a long line an error shows on each side of the caret. */
#define CONTEXT_BYTES 70

struct script *script_create(const struct script_source *source)
{
	struct script *script = xcalloc(1, sizeof(*script));
	size_t skipped = text_mark_size(source->text, source->length);

	script->source = *source;
	script->source.length = MIN(source->length - skipped, SCRIPT_MAX_BYTES + 1);
	script->source.text = script_strndup(script, source->text + skipped, script->source.length);
	script->max_string = (source->max_string ?: SCRIPT_DEFAULT_STRING) - 1;
	script->config.max_keys = source->max_keys ?: SCRIPT_DEFAULT_ENTRIES;
	script->config.max_cat_bytes = SCRIPT_DEFAULT_CAT_BYTES;
	script->constants = definition_create(script, TYPE_NOTHING);
	script->typedefs = definition_create(script, TYPE_NOTHING);
	script->fewest_turns = SCRIPT_MAX_TURNS;
	vec_for_each(pattern, &source->everywhere)
		vec_push(&script->everywhere, *pattern);
	if (script->source.length > SCRIPT_MAX_BYTES)
		script->error = xformat("%s: error: a script may have at most %d bytes\n",
					source->name, SCRIPT_MAX_BYTES);
	return script;
}

void script_destroy(struct script *script)
{
	probe_files_close(&script->files);
	vec_for_each(allocation, &script->allocations)
		free(*allocation);
	vec_free(&script->allocations);
	vec_free(&script->everywhere);
	vec_free(&script->options);
	vec_free(&script->macro_names);
	vec_free(&script->declared_maps);
	vec_free(&script->read_places);
	free(script->error);
	free(script);
}

static void *own(struct script *script, void *allocation)
{
	vec_push(&script->allocations, allocation);
	return allocation;
}

void *script_alloc(struct script *script, size_t size)
{
	return own(script, xcalloc(1, size));
}

void *script_copy(struct script *script, const void *data, size_t size)
{
	return own(script, xdup(data, size));
}

char *script_strndup(struct script *script, const char *text, size_t length)
{
	return script_copy(script, text, length);
}

char *script_format(struct script *script, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	char *text = xvformat(format, arguments);

	va_end(arguments);
	return own(script, text);
}

static bool continues_character(char byte)
{
	return (byte & 0xc0) == 0x80;
}

static int count_characters(const char *from, const char *to)
{
	int count = 0;

	for (; from < to; from++)
		count += !continues_character(*from);
	return count;
}

/* The part of the line around `at`, and under it a caret. */
static char *excerpt(const char *line, const char *at)
{
	const char *start = at - line > CONTEXT_BYTES + 3 ? at - CONTEXT_BYTES : line;
	size_t rest = strcspn(at, "\r\n");
	const char *end = at + MIN(rest, CONTEXT_BYTES);

	while (start > line && continues_character(*start))
		start--;
	while (end < at + rest && continues_character(*end))
		end++;

	AUTO_FREE char *shown = xdup(start, end - start);
	const char *cut = start > line ? "..." : "";

	for (char *tab = strchr(shown, '\t'); tab; tab = strchr(tab, '\t'))
		*tab = ' ';
	return xformat("%s%s%s\n%*s^\n", cut, text_sanitize(shown), end < at + rest ? "..." : "",
		       count_characters(start, at) + (int)strlen(cut), "");
}

struct place {
	const char *at, *line;
	int line_number;
};

static struct place find_place(const struct script *script, u32 position)
{
	const char *text = script->source.text;
	struct place place = { text + position, text, 1 };

	/* At the end of the script, point after its last word rather than into an empty line. */
	if (position == script->source.length) {
		while (place.at > text && strchr(" \t\r\n", place.at[-1]))
			place.at--;
	}
	for (const char *c = text; c < place.at; c++) {
		if (*c == '\n') {
			place.line = c + 1;
			place.line_number++;
		}
	}
	return place;
}

char *script_locate(const struct script *script, u32 position)
{
	struct place place = find_place(script, position);

	return xformat("%s:%d:%d", script->source.name, place.line_number,
		       count_characters(place.line, place.at) + 1);
}

bool script_fail(struct script *script, u32 position, const char *format, ...)
{
	va_list arguments;

	if (script->error)
		return false;
	va_start(arguments, format);

	struct place place = find_place(script, position);
	AUTO_FREE char *message = xvformat(format, arguments);
	AUTO_FREE char *where = script_locate(script, position);
	AUTO_FREE char *shown = excerpt(place.line, place.at);

	va_end(arguments);
	script->error = xformat("%s: error: %s\n%s", where, text_sanitize(message), shown);
	return false;
}

const char *script_nearest(struct script *script, const char *wanted, const name_list *names)
{
	AUTO_FREE char *nearest = text_nearest(wanted, names->items, names->count);

	return names->count ? script_format(script, "; the nearest %s %s",
					    strchr(nearest, ',') ? "are" : "is", nearest)
			    : "";
}
