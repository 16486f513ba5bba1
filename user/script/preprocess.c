#include "script/preprocess.h"

#include <stdio.h>
#include <sys/utsname.h>

#include "base/embed.h"
#include "script/constants.h"
#include "script/define.h"
#include "script/parser.h"

EMBED_TEXT(prelude_text, "user/script/prelude.bt");

/* An #if with its #elif and #else. */
struct conditional {
	u32 position;
	bool is_active;
	bool is_settled; /* no later branch is taken */
	bool saw_else;
};

/* A probe follows none of the rules for tokens, so we must know where a block can start. */
enum place {
	AT_START,
	AFTER_PROBE,
	INSIDE,
};

struct preprocessor {
	struct script *script;
	struct lexer lexer;
	struct defines defines;
	VEC(struct conditional) conditionals;
	token_list waiting; /* read, but not expanded yet */
	token_list *out;

	enum place place;
	const char
		*brackets; /* the pair whose end is the end of this block or definition, or NULL */
	int depth;
};

static bool is_skipping(const struct preprocessor *pp)
{
	return pp->conditionals.count &&
	       !pp->conditionals.items[pp->conditionals.count - 1].is_active;
}

static const char *read_name(struct preprocessor *pp)
{
	struct token name = lexer_next(&pp->lexer);

	if (name.kind != TOKEN_NAME)
		script_fail(pp->script, name.position, "expected the name of a macro");
	return name.text;
}

static bool read_whether_defined(struct preprocessor *pp)
{
	bool in_parentheses = lexer_peek(&pp->lexer) == '(';

	pp->lexer.position += in_parentheses;

	const char *name = read_name(pp);

	if (in_parentheses && lexer_peek(&pp->lexer) == ')')
		pp->lexer.position++;
	return defines_find(&pp->defines, name) || constant_from_headers(name, &(u64){ 0 });
}

/* As in C, a name that stands for nothing is 0. */
static bool read_condition(struct preprocessor *pp)
{
	AUTO_VEC token_list written = { 0 }, expanded = { 0 };

	while (lexer_peek(&pp->lexer)) {
		struct token token = lexer_next(&pp->lexer);

		if (token_is(&token, "defined")) {
			token.kind = TOKEN_INT;
			token.value = read_whether_defined(pp);
		}
		vec_push(&written, token);
	}
	defines_expand(&pp->defines, &written, &expanded);
	vec_for_each(token, &expanded) {
		if (token->kind == TOKEN_NAME) {
			token->kind = TOKEN_INT;
			constant_from_headers(token->text, &token->value);
		}
	}
	vec_push(&expanded, lexer_next(&pp->lexer));
	return parse_constant_tokens(pp->script, expanded.items);
}

/* `test` is what follows "if" or "elif" in the directive's name. */
static void take_branch(struct preprocessor *pp, struct conditional *conditional, const char *test)
{
	if (conditional->is_settled)
		conditional->is_active = false;
	else if (*test)
		conditional->is_active = read_whether_defined(pp) == (strcmp(test, "def") == 0);
	else
		conditional->is_active = read_condition(pp);
	conditional->is_settled |= conditional->is_active;
}

static void continue_conditional(struct preprocessor *pp, const char *name, u32 position)
{
	struct conditional *last =
		pp->conditionals.count ? &pp->conditionals.items[pp->conditionals.count - 1] : NULL;

	if (!last) {
		script_fail(pp->script, position, "expected an #if above this #%s", name);
	} else if (!strcmp(name, "endif")) {
		pp->conditionals.count--;
	} else if (last->saw_else) {
		script_fail(pp->script, position, "expected #endif after #else");
	} else if (!strcmp(name, "else")) {
		last->saw_else = true;
		last->is_active = !last->is_settled;
	} else {
		take_branch(pp, last, "");
	}
}

static void run_directive(struct preprocessor *pp, const char *name, u32 position)
{
	static const char *names[] = { "define", "undef", "if",	     "ifdef", "ifndef", "elif",
				       "else",	 "endif", "include", "error", "pragma" };
	const char *rest = pp->lexer.text + pp->lexer.position;

	if (!strcmp(name, "define"))
		defines_add(&pp->defines, &pp->lexer);
	else if (!strcmp(name, "undef"))
		defines_remove(&pp->defines, read_name(pp));
	else if (!strcmp(name, "error"))
		script_fail(pp->script, position, "#error%.*s", (int)strcspn(rest, "\r\n"), rest);
	else if (!strcmp(name, "include") && lexer_peek(&pp->lexer) != '<')
		script_fail(
			pp->script, position,
			"#include \"FILE\" is not supported; copy its definitions into the script");
	else if (strcmp(name, "include") != 0 && strcmp(name, "pragma") != 0)
		script_fail(pp->script, position,
			    "comments start with //, and #%s is no directive%s", name,
			    script_nearest(pp->script, name,
					   &(name_list){ names, ARRAY_SIZE(names), 0 }));
}

static void read_directive(struct preprocessor *pp)
{
	u32 position = pp->lexer.position++;

	defines_expand(&pp->defines, &pp->waiting, pp->out);
	pp->lexer.in_directive = true;

	char first = lexer_peek(&pp->lexer);
	const char *name = first >= 'a' && first <= 'z' ? lexer_next(&pp->lexer).text : "";

	if (!strcmp(name, "if") || !strcmp(name, "ifdef") || !strcmp(name, "ifndef")) {
		struct conditional conditional = { position, .is_settled = is_skipping(pp) };

		take_branch(pp, &conditional, name + strlen("if"));
		vec_push(&pp->conditionals, conditional);
	} else if (!strcmp(name, "elif") || !strcmp(name, "else") || !strcmp(name, "endif")) {
		continue_conditional(pp, name, position);
	} else if (!is_skipping(pp)) {
		run_directive(pp, name, position);
	}
	while (lexer_peek(&pp->lexer))
		lexer_skip(&pp->lexer);
	pp->lexer.in_directive = false;
}

/* Whether something other than a block starts here. If so, it notes what will end it. */
static bool starts_definition(struct preprocessor *pp)
{
	static const struct {
		const char *word, *brackets;
	} kinds[] = { { "struct", "{}" }, { "union", "{}" },	    { "enum", "{}" },
		      { "config", "{}" }, { "macro", "{}" },	    { "typedef", NULL },
		      { "let", NULL },	  { "__attribute__", "()" } };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		pp->brackets = kinds[i].brackets;
		if (lexer_at_word(&pp->lexer, kinds[i].word))
			return true;
	}
	pp->brackets = "{}";
	return lexer_peek(&pp->lexer) == ';';
}

static struct token read_probe(struct preprocessor *pp)
{
	struct token token = { TOKEN_PROBE, pp->lexer.position, .text = "",
			       .spelling = pp->lexer.text + pp->lexer.position };

	token.probe = lexer_probe(&pp->lexer);
	token.length = pp->lexer.position - token.position;
	pp->place = AFTER_PROBE;
	return token;
}

static struct token read_token(struct preprocessor *pp)
{
	if (pp->place == AT_START && !starts_definition(pp))
		return read_probe(pp);

	struct token token = lexer_next(&pp->lexer);
	const char *brackets = pp->brackets ?: "{}";
	char symbol = token.kind == TOKEN_SYMBOL ? *token.text : '\0';

	pp->depth += (symbol == brackets[0]) - (symbol == brackets[1]);
	if ((pp->place == AFTER_PROBE && symbol == ',') ||
	    (!pp->depth && (symbol == ';' || (pp->brackets && symbol == brackets[1]))))
		pp->place = AT_START;
	else
		pp->place = INSIDE;
	return token;
}

static void read_text(struct preprocessor *pp, const char *text, token_list *out)
{
	pp->lexer = (struct lexer){ pp->script, text, 0, false };
	pp->out = out;
	for (char next; (next = lexer_peek(&pp->lexer));) {
		if (next == '#') {
			read_directive(pp);
		} else if (is_skipping(pp)) {
			lexer_skip(&pp->lexer);
		} else {
			struct token token = read_token(pp);

			if (!pp->script->error)
				vec_push(&pp->waiting, token);
		}
	}
	if (pp->conditionals.count)
		script_fail(pp->script, pp->conditionals.items[0].position,
			    "expected an #endif for this");

	/* What stands above a mistake is still parsed, since it may hold an earlier one. */
	char *error = TAKE(pp->script->error);

	defines_expand(&pp->defines, &pp->waiting, out);
	if (pp->script->error)
		free(error);
	else
		pp->script->error = error;
	vec_push(out, { TOKEN_END, pp->lexer.position, .text = "" });
}

static u32 kernel_version_code(void)
{
	u32 major = 0, minor = 0, patch = 0;
	struct utsname names;

	if (!uname(&names))
		sscanf(names.release, "%u.%u.%u", &major, &minor, &patch);
	return major << 16 | minor << 8 | MIN(patch, 255);
}

void script_preprocess(struct script *script, token_list *tokens, token_list *prelude)
{
	struct preprocessor pp = { .script = script, .defines.script = script };

	read_text(&pp,
		  script_format(script, "#define LINUX_VERSION_CODE %u\n%s", kernel_version_code(),
				prelude_text),
		  prelude);
	read_text(&pp, script->source.text, tokens);
	vec_free(&pp.conditionals);
	vec_free(&pp.waiting);
}
