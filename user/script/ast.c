/* A script's life, its memory and its error messages. */
#include "script/ast.h"

#include <bpf/btf.h>
#include <stdarg.h>

#include "base/text.h"

/* How much of a long line an error shows on each side of the caret. */
#define CONTEXT_BYTES 70

struct script *script_create(const struct script_source *source)
{
	struct script *script = xcalloc(1, sizeof(*script));
	size_t skipped = text_mark_size(source->text, source->length);

	script->name = source->name;
	script->length = MIN(source->length - skipped, SCRIPT_MAX_BYTES + 1);
	script->text = script_strndup(script, source->text + skipped, script->length);
	script->parameters = source->parameters;
	script->parameter_count = source->parameter_count;
	script->max_string = (source->max_string ?: SCRIPT_DEFAULT_STRING) - 1;
	script->has_command = source->has_command;
	script->unsafe = source->unsafe;
	if (script->length > SCRIPT_MAX_BYTES)
		script->error = xformat("%s: error: a script may have at most %d bytes\n",
					script->name, SCRIPT_MAX_BYTES);
	return script;
}

void script_destroy(struct script *script)
{
	probe_files_close(&script->files);
	vec_for_each(allocation, &script->allocations)
		free(*allocation);
	vec_free(&script->allocations);
	btf__free(script->kernel_types);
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

char *script_strndup(struct script *script, const char *text, size_t length)
{
	return own(script, xdup(text, length));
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

bool script_fail(struct script *script, u32 position, const char *format, ...)
{
	const char *at = script->text + position, *line = script->text;
	va_list arguments;
	int number = 1;

	if (script->error)
		return false;
	/* At the end of the script, point after its last word rather than into an empty line. */
	if (position == script->length) {
		while (at > script->text && strchr(" \t\r\n", at[-1]))
			at--;
	}
	for (const char *c = script->text; c < at; c++) {
		if (*c == '\n') {
			line = c + 1;
			number++;
		}
	}
	va_start(arguments, format);

	AUTO_FREE char *message = xvformat(format, arguments);
	AUTO_FREE char *shown = excerpt(line, at);

	va_end(arguments);
	script->error = xformat("%s:%d:%d: error: %s\n%s", script->name, number,
				count_characters(line, at) + 1, text_sanitize(message), shown);
	return false;
}
