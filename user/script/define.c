#include "script/define.h"

struct define *defines_find(const struct defines *defines, const char *name)
{
	struct define *define = defines->first;

	while (define && strcmp(define->name, name) != 0)
		define = define->next;
	return define;
}

void defines_remove(struct defines *defines, const char *name)
{
	struct define **link = &defines->first;

	while (*link && strcmp((*link)->name, name) != 0)
		link = &(*link)->next;
	if (*link)
		*link = (*link)->next;
}

static void read_parameters(struct define *define, struct lexer *lexer)
{
	struct token token;

	define->has_parameters = true;
	lexer_next(lexer);
	do {
		token = lexer_next(lexer);
		if (token.kind != TOKEN_NAME || define->parameter_count == SCRIPT_MAX_PARAMETERS)
			break;
		define->parameters[define->parameter_count++] = token.text;
		token = lexer_next(lexer);
	} while (token_is(&token, ","));
	if (!token_is(&token, ")"))
		script_fail(lexer->script, token.position,
			    "expected at most %d names of parameters, and then ')'",
			    SCRIPT_MAX_PARAMETERS);
}

void defines_add(struct defines *defines, struct lexer *lexer)
{
	struct define *define = script_alloc(defines->script, sizeof(*define));
	struct token name = lexer_next(lexer);

	if (name.kind != TOKEN_NAME)
		script_fail(defines->script, name.position, "expected a name after #define");
	else if (lexer->text[lexer->position] == '(')
		read_parameters(define, lexer);
	defines_remove(defines, name.text);
	define->name = name.text;
	define->body = *lexer;
	define->next = defines->first;
	defines->first = define;
}

static void put(struct defines *defines, struct token token, token_list *out)
{
	if (++defines->tokens_made > SCRIPT_MAX_TOKENS)
		script_fail(defines->script, token.position,
			    "macros may expand to at most %d tokens", SCRIPT_MAX_TOKENS);
	else
		vec_push(out, token);
}

static void expand_range(struct defines *defines, struct token_range range, token_list *out);

static u32 parameter_index(const struct define *define, const struct token *token)
{
	u32 index = 0;

	while (index < define->parameter_count && !token_is(token, define->parameters[index]))
		index++;
	return index;
}

static void expand_use(struct defines *defines, struct define *define, u32 position,
		       const struct token_range *arguments, token_list *out)
{
	AUTO_VEC token_list body = { 0 };
	struct lexer lexer = define->body;

	for (char next; (next = lexer_peek(&lexer));) {
		if (next == '#')
			script_fail(defines->script, position,
				    "%s uses C's # or ##, which are not supported", define->name);

		struct token token = lexer_next(&lexer);
		u32 index = parameter_index(define, &token);

		token.position = position;
		if (index < define->parameter_count)
			expand_range(defines, arguments[index], &body);
		else
			put(defines, token, &body);
	}
	define->is_expanding = true;
	defines_expand(defines, &body, out);
	define->is_expanding = false;
}

/* Expands the macro at `name`, and returns the token after its arguments. */
static const struct token *expand_name(struct defines *defines, struct define *define,
				       const struct token *name, token_list *out)
{
	struct token_range arguments[SCRIPT_MAX_PARAMETERS] = { 0 };
	const struct token *after = name + 1;
	u32 count = 0;

	if (define->has_parameters)
		after = tokens_split_list(defines->script, after, arguments, &count);
	if (count != define->parameter_count)
		script_fail(defines->script, name->position,
			    "expected %u arguments for %s, found %u", define->parameter_count,
			    define->name, count);
	if (++defines->depth > SCRIPT_MAX_MACRO_DEPTH)
		script_fail(defines->script, name->position, "macros may nest at most %d deep",
			    SCRIPT_MAX_MACRO_DEPTH);
	/* A macro that expands to nothing counts too, or such macros could take for ever. */
	if (++defines->tokens_made > SCRIPT_MAX_TOKENS)
		put(defines, *name, out);
	if (!defines->script->error)
		expand_use(defines, define, name->position, arguments, out);
	defines->depth--;
	return after;
}

static void expand_range(struct defines *defines, struct token_range range, token_list *out)
{
	for (const struct token *at = range.start; !defines->script->error && at < range.end;) {
		struct define *define =
			at->kind == TOKEN_NAME ? defines_find(defines, at->text) : NULL;

		if (define && !define->is_expanding &&
		    (!define->has_parameters || token_is(at + 1, "(")))
			at = expand_name(defines, define, at, out);
		else
			put(defines, *at++, out);
	}
}

void defines_expand(struct defines *defines, token_list *tokens, token_list *out)
{
	vec_push(tokens, { .kind = TOKEN_END });
	expand_range(defines,
		     (struct token_range){ tokens->items, tokens->items + tokens->count - 1 }, out);
	tokens->count = 0;
}
