#include "export/source_check.h"

#include <ctype.h>

#include "base/cleanup.h"

/* How far decorators, or a signature and comments, may part a function's name from its first line.
 */
#define DEFINITION_REACH 40

static bool is_word_byte(char c)
{
	return isalnum((u8)c) || c == '_' || c == '$' || c & 0x80;
}

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, " ");
}

/* The name as its definition has it: "get" of "Cache::get(int)". NULL if there is no such word. */
static char *own_name(const struct symbol *function)
{
	const char *name = function->name, *end = name + strlen(name), *start;

	if (function->language == LANGUAGE_NATIVE && !strstr(name, ".("))
		end = name + strcspn(name, "(<[");
	/* Ruby's "block in Parser#parse" is no definition of parse, nor is a template's <T> one. */
	if (memchr(name, ' ', end - name))
		return NULL;
	if (function->language == LANGUAGE_RUBY && end > name && strchr("?!=", end[-1]))
		end--;
	for (start = end; start > name && is_word_byte(start[-1]);)
		start--;
	return start < end ? xdup(start, end - start) : NULL;
}

static const char *find_word(const char *line, const char *word)
{
	for (const char *at = line; (at = strstr(at, word)); at++) {
		if ((at == line || !is_word_byte(at[-1])) && !is_word_byte(at[strlen(word)]))
			return at;
	}
	return NULL;
}

static bool has_def(const char *line)
{
	line = skip_spaces(line);
	return starts_with(line, "def ") || starts_with(line, "async def ");
}

/* A guess, which errs towards no. In a language with braces, it is `name(...)` that is no call. */
static bool defines(const char *line, const char *name, enum language language)
{
	const char *at = find_word(line, name), *start = skip_spaces(line);

	if (!at)
		return false;
	if (language == LANGUAGE_PYTHON || language == LANGUAGE_RUBY)
		return has_def(line) && !memchr(line, '(', at - line);
	if (language == LANGUAGE_JAVASCRIPT && (strstr(at, "=>") || strstr(at, "function")) &&
	    *skip_spaces(at + strlen(name)) == '=')
		return true;
	if (*skip_spaces(at + strlen(name)) != '(' || strchr("/*#", *start) ||
	    starts_with(start, "return ") || strcspn(line, "=(.") < (size_t)(at - line))
		return false;
	return strchr(at, '{') || (at > start && ends_with(at, ")"));
}

/* Python's first line is that of the first decorator. */
static u32 after_decorators(const struct source_file *file, u32 line)
{
	if (*skip_spaces(source_file_line(file, line)) != '@')
		return line;
	for (u32 i = 1; i < DEFINITION_REACH; i++) {
		const char *text = source_file_line(file, (u64)line + i);

		if (has_def(text) || starts_with(skip_spaces(text), "class "))
			return line + i;
	}
	return 0;
}

/* Where the first line is that of the first statement, the name is above it. */
static bool is_named_above(const struct source_file *file, u32 line, const char *name)
{
	for (u32 i = 0; i < MIN(line, DEFINITION_REACH); i++) {
		const char *text = skip_spaces(source_file_line(file, line - i));

		if (find_word(text, name))
			return true;
		if (i && (!strcmp(text, "}") || !strcmp(text, "end")))
			return false;
	}
	return line >= DEFINITION_REACH;
}

/* javac gives such a line to the bridge methods that it adds. */
static bool begins_class(const char *line)
{
	return find_word(line, "class") || find_word(line, "enum") || find_word(line, "record") ||
	       find_word(line, "interface") || (find_word(line, "new") && ends_with(line, "{"));
}

static bool begins_where_recorded(const struct source_check *check, const char *name)
{
	const struct symbol *function = &check->function;
	u32 line = function->first_line;
	const char *before = source_file_line(check->file, line - 1);

	if (function->language == LANGUAGE_JAVA &&
	    begins_class(source_file_line(check->file, line)))
		return true;
	if (function->language == LANGUAGE_JAVA || function->language == LANGUAGE_RUBY)
		return is_named_above(check->file, line, name);
	if (function->language == LANGUAGE_PYTHON)
		line = after_decorators(check->file, line);
	if (function->language == LANGUAGE_JAVASCRIPT &&
	    find_word(source_file_line(check->file, line), "constructor"))
		return true;
	/* An assignment that names a JavaScript function may be broken before the function. */
	if (function->language == LANGUAGE_JAVASCRIPT && find_word(before, name) &&
	    (ends_with(before, "=") || ends_with(before, ":")))
		return true;
	return !line || find_word(source_file_line(check->file, line), name);
}

/* The line that defines the function now, if that is not where it began when it ran; else 0. */
static u32 find_moved_definition(const struct source_check *check, const char *name)
{
	const struct symbol *function = &check->function;

	if (!name || !function->first_line || (function->first_file && *function->first_file) ||
	    begins_where_recorded(check, name))
		return 0;
	for (u32 line = 1; line <= check->file->lines.count; line++) {
		if (defines(source_file_line(check->file, line), name, function->language))
			return line;
	}
	return 0;
}

static bool has_no_code(const char *line, enum language language)
{
	line = skip_spaces(line);
	if (language == LANGUAGE_PYTHON || language == LANGUAGE_RUBY)
		return !*line || (*line == '#' && !strchr(line, '{'));
	return !*line || starts_with(line, "//");
}

/* Code with no line of its own may be given the first of its file, so that one proves nothing. */
static u32 find_line_without_code(const struct source_check *check)
{
	for (size_t i = 0; i < check->line_count; i++) {
		u32 line = check->lines[i];

		if (line > 1 &&
		    has_no_code(source_file_line(check->file, line), check->function.language))
			return line;
	}
	return 0;
}

static char *check_looks(const struct source_check *check)
{
	AUTO_FREE char *name = own_name(&check->function);
	u32 line = find_moved_definition(check, name);

	if (line)
		return xformat(
			"seems to have changed: it defines %s at line %u, but the code that ran began at line %u",
			name, line, check->function.first_line);
	line = find_line_without_code(check);
	return line ? xformat("seems to have changed: line %u has samples, but no code", line)
		    : NULL;
}

static char *check_dates(const struct source_check *check, bool is_as_recorded)
{
	const struct profile_source *recorded = check->recorded;
	const struct source_file *file = check->file;
	bool is_native = check->function.language == LANGUAGE_NATIVE;
	u64 changed_at = file->modified_at;

	if (!is_as_recorded && file->replaced_at > check->recorded_at)
		return xdup_string(
			"was modified or replaced after the recording began, and may have changed");
	/* Installing or copying the sources of a program after its build is usual, and no edit. */
	if (is_as_recorded)
		changed_at = is_native ? recorded->modified_at : recorded->replaced_at;
	if (!recorded || !recorded->code_time || changed_at <= recorded->code_time)
		return NULL;
	return xformat("was modified after %s, and may have changed",
		       is_native ? "the program was built" : "the process started");
}

/* Java's classes were compiled at some unknown time before the process started. */
static bool is_older_than_code(const struct source_check *check)
{
	return check->function.language != LANGUAGE_JAVA &&
	       check->recorded->replaced_at <= check->recorded->code_time;
}

char *source_check(const struct source_check *check, enum source_verdict *verdict)
{
	u64 fingerprint = check->recorded ? check->recorded->fingerprint : 0;
	u32 last = check->line_count ? check->lines[check->line_count - 1] : 0;
	size_t length = check->file->lines.count;
	/* A script's last instructions may lie just after its last newline. */
	bool is_short = last > length + (check->function.language == LANGUAGE_JAVASCRIPT);

	*verdict = SOURCE_CHANGED;
	if (fingerprint && fingerprint != check->file->fingerprint)
		return xdup_string("has changed since the recording");
	if (fingerprint && is_older_than_code(check)) {
		*verdict = SOURCE_TRANSLATED;
		return is_short
			       ? xformat("ends at line %zu, but line %u has samples: the lines are those of code that was generated from it",
					 length, last)
			       : NULL;
	}
	if (is_short)
		return xformat("has changed: it ends at line %zu, but line %u has samples", length,
			       last);
	*verdict = SOURCE_SUSPECT;
	return check_looks(check) ?: check_dates(check, fingerprint);
}
