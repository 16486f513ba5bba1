#include "script/lexer.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/util.h"
#include "script/probe.h"

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

/* Longest first. */
static const char *const symbols[] = {
	"<<=", ">>=", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "++", "--",
	"->",  "+=",  "-=", "*=", "/=", "%=", "&=", "|=", "^=", "..", "+",  "-",
	"*",   "/",   "%",  "&",  "|",	"^",  "~",  "!",  "<",	">",  "=",  "?",
	":",   ";",   ",",  ".",  "(",	")",  "[",  "]",  "{",	"}",
};

static const char *here(const struct lexer *lexer)
{
	return lexer->text + lexer->position;
}

const char *script_parameter(const struct script *script, u64 number)
{
	return number >= 1 && number <= script->source.parameter_count
		       ? script->source.parameters[number - 1]
		       : "";
}

char lexer_peek(struct lexer *lexer)
{
	while (!lexer->script->error) {
		const char *at = here(lexer);

		if (lexer->in_directive && *at == '\n')
			break;
		if (isspace((unsigned char)*at)) {
			lexer->position++;
		} else if (starts_with(at, "\\\n") || starts_with(at, "\\\r\n")) {
			lexer->position += strcspn(at, "\n") + 1;
		} else if (!strncmp(at, "//", 2) || (!lexer->position && !strncmp(at, "#!", 2))) {
			lexer->position += strcspn(at, "\n");
		} else if (!strncmp(at, "/*", 2)) {
			const char *end = strstr(at + 2, "*/");

			if (end)
				lexer->position += end + 2 - at;
			else
				script_fail(lexer->script, lexer->position,
					    "expected */ to close this comment");
		} else {
			return *at;
		}
	}
	return '\0';
}

void lexer_skip(struct lexer *lexer)
{
	const char *at = here(lexer);

	if (*at++ == '"') {
		while (*at && !strchr("\"\n", *at))
			at += at[0] == '\\' && at[1] ? 2 : 1;
		at += *at == '"';
	}
	lexer->position = at - lexer->text;
}

bool lexer_at_word(const struct lexer *lexer, const char *word)
{
	return starts_with(here(lexer), word) &&
	       strspn(here(lexer), NAME_CHARACTERS) == strlen(word);
}

/* Reads the escape whose backslash has just been passed. */
static char read_escape(struct lexer *lexer)
{
	static const char letters[] = "ntrabfve\\\"'", values[] = "\n\t\r\a\b\f\v\033\\\"'";
	const char *at = here(lexer);
	const char *letter = *at ? strchr(letters, *at) : NULL;
	bool hex = *at == 'x';
	char digits[4] = { 0 }, *end;

	if (letter) {
		lexer->position++;
		return values[letter - letters];
	}
	memcpy(digits, at + hex, strnlen(at + hex, hex ? 2 : 3));

	unsigned long value = strtoul(digits, &end, hex ? 16 : 8);

	if (!isxdigit((unsigned char)digits[0]) || !value || value > 0xff)
		script_fail(lexer->script, lexer->position - 1,
			    "expected an escape such as \\n, \\t, \\\", \\x41 or \\101");
	else
		lexer->position += hex + (end - digits);
	return (char)value;
}

static const char *read_string(struct lexer *lexer)
{
	u32 start = lexer->position++;
	char text[SCRIPT_MAX_STRING];
	size_t length = 0;

	while (!lexer->script->error) {
		char c = *here(lexer);

		if (!c || c == '\n') {
			script_fail(lexer->script, start, "expected a \" to close this string");
			break;
		}
		lexer->position++;
		if (c == '"')
			return script_strndup(lexer->script, text, length);
		if (length == sizeof(text) - 1)
			script_fail(lexer->script, start, "a string may hold at most %zu bytes",
				    length);
		else if (c == '\\')
			text[length++] = read_escape(lexer);
		else
			text[length++] = c;
	}
	return "";
}

/* Takes `prefix` characters and the name that follows them. */
static const char *read_word(struct lexer *lexer, size_t prefix)
{
	const char *at = here(lexer);
	size_t length = prefix + strspn(at + prefix, NAME_CHARACTERS);

	lexer->position += length;
	return script_strndup(lexer->script, at, length);
}

static void read_dollar(struct lexer *lexer, struct token *token)
{
	if (here(lexer)[1] == '#') {
		lexer->position += 2;
		token->kind = TOKEN_PARAMETER_COUNT;
		return;
	}
	token->text = read_word(lexer, 1);
	token->kind = isdigit((unsigned char)token->text[1]) ? TOKEN_PARAMETER : TOKEN_VARIABLE;
	if (!token->text[1])
		script_fail(lexer->script, token->position, "expected a name or a number after $");
	else if (token->kind == TOKEN_PARAMETER &&
		 (!probe_integer(token->text + 1, &token->value) || !token->value))
		script_fail(lexer->script, token->position, "expected a parameter: $1, $2...");
}

static void read_symbol(struct lexer *lexer, struct token *token)
{
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++) {
		if (!strncmp(here(lexer), symbols[i], strlen(symbols[i]))) {
			token->kind = TOKEN_SYMBOL;
			token->text = symbols[i];
			lexer->position += strlen(symbols[i]);
			return;
		}
	}
	if (*here(lexer) == '\'' || !strncmp(here(lexer), "“", 3))
		script_fail(lexer->script, token->position, "expected a plain \" around a string");
	else
		script_fail(lexer->script, token->position, "unexpected character");
}

/* An integer, or a time such as 10ms, which is its number of nanoseconds. */
static bool parse_number(const char *word, u64 *value)
{
	static const struct {
		const char *suffix;
		u64 nanoseconds;
	} units[] = { { "ns", 1 },
		      { "us", 1000 },
		      { "ms", MILLISECOND },
		      { "s", SECOND },
		      { "m", 60 * SECOND },
		      { "h", 3600 * SECOND },
		      { "d", 86400 * SECOND } };

	if (probe_integer(word, value))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (!ends_with(word, units[i].suffix))
			continue;

		AUTO_FREE char *digits = xdup(word, strlen(word) - strlen(units[i].suffix));

		return probe_integer(digits, value) &&
		       !__builtin_mul_overflow(*value, units[i].nanoseconds, value);
	}
	return false;
}

static void read_number(struct lexer *lexer, struct token *token)
{
	/* In $tuple.0.1 there is no fraction. */
	bool is_index = lexer->position && here(lexer)[-1] == '.';

	token->kind = TOKEN_INT;
	if (!parse_number(read_word(lexer, 0), &token->value))
		script_fail(lexer->script, token->position,
			    "expected an integer of at most 64 bits, or a time such as 10ms");
	else if (!is_index && here(lexer)[0] == '.' && here(lexer)[1] != '.')
		script_fail(lexer->script, token->position,
			    "expected an integer: BPF has no floating point");
}

struct token lexer_next(struct lexer *lexer)
{
	unsigned char c = lexer_peek(lexer);
	struct token token = { .position = lexer->position, .text = "", .spelling = here(lexer) };

	if (isdigit(c)) {
		read_number(lexer, &token);
	} else if (c == '@' || (c && strchr(NAME_CHARACTERS, c))) {
		token.kind = c == '@' ? TOKEN_MAP : TOKEN_NAME;
		token.text = read_word(lexer, 1);
	} else if (c == '"') {
		token.kind = TOKEN_STRING;
		token.text = read_string(lexer);
	} else if (c == '$') {
		read_dollar(lexer, &token);
	} else if (c) {
		read_symbol(lexer, &token);
	}
	token.length = lexer->position - token.position;
	if (lexer->script->error)
		token.kind = TOKEN_END;
	return token;
}

const struct token *tokens_split_list(struct script *script, const struct token *open,
				      struct token_range items[SCRIPT_MAX_PARAMETERS], u32 *count)
{
	const struct token *start = open + 1;
	int depth = 0;

	*count = 0;
	if (token_is(start, ")"))
		return start + 1;
	for (const struct token *at = start; at->kind != TOKEN_END; at++) {
		if (!depth && (token_is(at, ",") || token_is(at, ")"))) {
			if (*count == SCRIPT_MAX_PARAMETERS) {
				script_fail(script, at->position,
					    "a macro may have at most %d parameters",
					    SCRIPT_MAX_PARAMETERS);
				return NULL;
			}
			items[(*count)++] = (struct token_range){ start, at };
			start = at + 1;
			if (token_is(at, ")"))
				return start;
		} else if (at->kind == TOKEN_SYMBOL) {
			depth += !!strchr("([{", *at->text) - !!strchr(")]}", *at->text);
		}
	}
	script_fail(script, open->position, "expected a ')' to close this '('");
	return NULL;
}

/* One part of a probe, up to a colon. A slash starts the predicate, except in a path. */
static const char *read_probe_part(struct lexer *lexer, bool is_path)
{
	struct script *script = lexer->script;
	const char *part = "";

	for (unsigned int pieces = 0; !script->error; pieces++) {
		const char *at = here(lexer), *piece;
		size_t length = strcspn(at, is_path ? " \t\r\n,{:\"$" : " \t\r\n,{:\"$/");

		if (length) {
			piece = script_strndup(script, at, length);
			lexer->position += length;
		} else if (*at == '"') {
			piece = read_string(lexer);
		} else if (*at == '$') {
			u32 position = lexer->position;

			length = strspn(at + 1, DIGITS);
			piece = script_parameter(script, length ? strtoull(at + 1, NULL, 10) : 0);
			lexer->position += 1 + length;
			if (!*piece)
				script_fail(script, position,
					    "expected a parameter that was given");
		} else {
			break;
		}
		if (pieces == 16)
			script_fail(script, lexer->position, "expected a probe of fewer pieces");
		part = script_format(script, "%s%s", part, piece);
	}
	return part;
}

struct probe *lexer_probe(struct lexer *lexer)
{
	struct script *script = lexer->script;
	struct probe *probe = script_alloc(script, sizeof(*probe));

	lexer_peek(lexer);
	probe->position = lexer->position;
	probe->type = probe_type_find(script, read_word(lexer, 0), probe->position);
	if (!probe->type)
		return probe;

	probe->text = probe->type->name;
	while (*here(lexer) == ':' && !script->error) {
		if (probe->part_count == probe->type->max_parts)
			break;
		lexer->position++;

		const char *part =
			read_probe_part(lexer, probe->type->in_file && !probe->part_count);

		probe->parts[probe->part_count++] = part;
		probe->text = script_format(script, "%s:%s", probe->text, part);
	}
	if (*here(lexer) == ':' || probe->part_count < probe->type->min_parts)
		script_fail(script, probe->position, "expected %s", probe->type->usage);
	return probe;
}
