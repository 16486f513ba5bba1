/*
 * bpftrace's `macro`. A use is replaced with a copy of the body's tokens, which is then parsed as a
 * block. The copy's own variables get a new scope, so that they are not those of the caller.
 */
#include "script/builtin.h"
#include "script/parser.h"

struct macro {
	const char *name;
	const struct token *parameters[SCRIPT_MAX_PARAMETERS]; /* names, $variables and @maps */
	u32 parameter_count;
	struct token_range body; /* with its braces */
	bool is_built_in;
	struct macro *next;
};

struct use {
	u32 position;
	struct token_range arguments[SCRIPT_MAX_PARAMETERS];
	u32 count;
};

/* The token after the brace that closes the one at `open`; or TOKEN_END. */
static const struct token *skip_braces(const struct token *open)
{
	const struct token *token = open;

	for (int depth = 0; token->kind != TOKEN_END && (depth || token == open); token++)
		depth += token_is(token, "{") - token_is(token, "}");
	return token;
}

/* Reads the definition that follows the word "macro". */
static void read_macro(struct script *script, const struct token *name, struct macro *macro)
{
	struct token_range items[SCRIPT_MAX_PARAMETERS];
	const struct token *open = name + 1;

	if (name->kind != TOKEN_NAME) {
		script_fail(script, name->position, "expected the name of the macro");
		return;
	}
	macro->name = name->text;
	if (token_is(open, "("))
		open = tokens_split_list(script, open, items, &macro->parameter_count);
	for (u32 i = 0; open && i < macro->parameter_count; i++) {
		enum token_kind kind = items[i].start->kind;

		macro->parameters[i] = items[i].start;
		if (items[i].end != items[i].start + 1 ||
		    (kind != TOKEN_NAME && kind != TOKEN_VARIABLE && kind != TOKEN_MAP))
			script_fail(script, items[i].start->position,
				    "expected a parameter: a name, a $variable or a @map");
	}
	if (open && !token_is(open, "{"))
		script_fail(script, open->position, "expected '{' and the body of the macro");
	else if (open)
		macro->body = (struct token_range){ open, skip_braces(open) };
}

void macros_collect(struct parser *p, const struct token *tokens, bool are_built_in)
{
	for (const struct token *token = tokens; token->kind != TOKEN_END && !p->script->error;) {
		if (token_is(token, "macro")) {
			struct macro macro = { .is_built_in = are_built_in, .next = p->macros };

			read_macro(p->script, token + 1, &macro);
			p->macros = script_copy(p->script, &macro, sizeof(macro));
			vec_push(&p->script->macro_names, macro.name);
		}
		token = token_is(token, "{") ? skip_braces(token) : token + 1;
	}
}

void parse_past_macro(struct parser *p)
{
	while (p->token.kind != TOKEN_END && !at(p, "{"))
		advance(p);
	if (p->token.kind != TOKEN_END)
		p->next = skip_braces(p->next - 1);
	advance(p);
}

static bool fits(const struct macro *macro, const struct use *use)
{
	if (macro->parameter_count != use->count)
		return false;
	for (u32 i = 0; i < use->count; i++) {
		enum token_kind kind = macro->parameters[i]->kind;
		struct token_range argument = use->arguments[i];

		if (kind != TOKEN_NAME &&
		    (argument.end != argument.start + 1 || argument.start->kind != kind))
			return false;
	}
	return true;
}

static const char *usage_of(struct script *script, const struct macro *macro)
{
	const char *list = "";

	for (u32 i = 0; i < macro->parameter_count; i++)
		list = script_format(script, "%s%s%s", list, i ? ", " : "",
				     macro->parameters[i]->text);
	return script_format(script, "%s(%s)", macro->name, list);
}

/* The argument that a token of the body stands for, or NULL. */
static const struct token_range *argument_for(const struct macro *macro, const struct use *use,
					      const struct token *token)
{
	if (token_is(token - 1, ".") || token_is(token - 1, "->"))
		return NULL;
	for (u32 i = 0; i < use->count; i++) {
		if (token->kind == macro->parameters[i]->kind &&
		    !strcmp(token->text, macro->parameters[i]->text))
			return &use->arguments[i];
	}
	return NULL;
}

static void put_symbol(token_list *out, const char *symbol, u32 position)
{
	vec_push(out, { TOKEN_SYMBOL, position, .text = symbol, .spelling = symbol, .length = 1 });
}

static void put_argument(token_list *out, const struct token_range *argument)
{
	size_t count = argument->end - argument->start;

	if (count != 1)
		put_symbol(out, "(", argument->start->position);
	memcpy(vec_extend(out, count), argument->start, count * sizeof(struct token));
	if (count != 1)
		put_symbol(out, ")", argument->end->position);
}

static void copy_body(struct parser *p, const struct macro *macro, const struct use *use,
		      token_list *out)
{
	u64 scope = ++p->scope_count;

	for (const struct token *token = macro->body.start;
	     token < macro->body.end && p->tokens_made + out->count <= SCRIPT_MAX_TOKENS; token++) {
		const struct token_range *argument = argument_for(macro, use, token);
		struct token copy = *token;

		if (copy.kind == TOKEN_VARIABLE)
			copy.value = scope;
		if (macro->is_built_in)
			copy.position = use->position;
		if (argument)
			put_argument(out, argument);
		else
			vec_push(out, copy);
	}
	p->tokens_made += out->count;
	vec_push(out, { TOKEN_END, p->script->source.length, .text = "" });
}

static struct node *expand(struct parser *p, const struct macro *macro, const struct use *use,
			   const struct token *after)
{
	AUTO_VEC token_list tokens = { 0 };

	copy_body(p, macro, use, &tokens);
	if (++p->macro_depth > SCRIPT_MAX_MACRO_DEPTH)
		script_fail(p->script, use->position,
			    "macros may nest at most %d deep, so none may use itself",
			    SCRIPT_MAX_MACRO_DEPTH);
	if (p->tokens_made > SCRIPT_MAX_TOKENS)
		script_fail(p->script, use->position, "macros may expand to at most %d tokens",
			    SCRIPT_MAX_TOKENS);
	p->next = tokens.items;
	advance(p);

	struct node *block = nested(p, parse_braces);

	p->macro_depth--;
	p->next = after;
	advance(p);
	/* So that a macro can stand where a constant must. */
	return block->has_result && block->arg_count == 1 ? block->args : block;
}

struct node *parse_macro_use(struct parser *p)
{
	struct use use = { .position = p->token.position };
	const struct token *after = p->next;
	const struct macro *namesake = NULL;

	for (const struct macro *macro = p->macros; macro; macro = macro->next) {
		if (strcmp(macro->name, p->token.text) != 0)
			continue;
		if (!namesake && token_is(after, "("))
			after = tokens_split_list(p->script, after, use.arguments, &use.count);
		if (!after)
			return NULL;
		if (fits(macro, &use))
			return expand(p, macro, &use, after);
		namesake = macro;
	}
	if (namesake && !builtin_exists(namesake->name))
		script_fail(p->script, use.position, "expected %s", usage_of(p->script, namesake));
	return NULL;
}
