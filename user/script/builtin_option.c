/* getopt(): a script's named options, which follow "--" on the command line. */
#include <strings.h>

#include "base/text.h"
#include "script/builtin.h"
#include "script/check.h"

/* What follows the name in "--name" or "--name=value", or NULL if the word is another option. */
static const char *after_name(const char *word, const char *name)
{
	const char *rest = word + strlen("--");

	if (!starts_with(rest, name))
		return NULL;
	rest += strlen(name);
	return !*rest || *rest == '=' ? rest : NULL;
}

static u64 parse_switch(struct checker *c, const struct node *node, const char *name,
			const char *rest)
{
	if (!*rest || !strcasecmp(rest, "=true") || !strcmp(rest, "=1"))
		return true;
	if (strcasecmp(rest, "=false") != 0 && strcmp(rest, "=0") != 0)
		script_fail(c->script, node->position, "expected --%s, --%s=true or --%s=false",
			    name, name, name);
	return false;
}

static u64 parse_integer(struct checker *c, const struct node *node, const char *name,
			 const char *rest)
{
	bool negative = starts_with(rest, "=-");
	u64 value = 0;

	if (!*rest || !probe_integer(rest + 1 + negative, &value))
		script_fail(c->script, node->position, "expected a number, as in --%s=10", name);
	return negative ? -value : value;
}

/* The node becomes the string, so that it can stand where a literal must. */
static struct type become_string(struct checker *c, struct node *node, const char *name,
				 const char *rest)
{
	if (rest && (!*rest || strlen(rest) > SCRIPT_MAX_STRING))
		script_fail(c->script, node->position, "expected --%s=TEXT, of at most %d bytes",
			    name, SCRIPT_MAX_STRING - 1);
	node->text = rest && *rest ? rest + 1 : check_literal(c, node->args->next, "a default");
	node->kind = NODE_STRING;
	return check_node(c, node);
}

static void remember(struct script *script, struct script_option option)
{
	vec_for_each(known, &script->options) {
		if (!strcmp(known->name, option.name))
			return;
	}
	vec_push(&script->options, option);
}

static struct type check_getopt(struct checker *c, struct node *node)
{
	const struct script_source *source = &c->script->source;
	struct node *fallback = node->args->next;
	struct script_option option = { check_literal(c, node->args, "the name of an option"), "" };
	struct type type = fallback ? check_node(c, fallback) : TYPE_BOOL;
	const char *rest = NULL;

	if (node->is_constant)
		return node->type;
	if (fallback && fallback->next)
		option.description = check_literal(c, fallback->next, "a description");
	remember(c->script, option);
	for (u32 i = 0; i < source->option_count; i++)
		rest = after_name(source->options[i], option.name) ?: rest;
	if (type.kind == TYPE_STRING)
		return become_string(c, node, option.name, rest);

	u64 value = fallback ? check_constant(c, fallback, INT64_MIN, INT64_MAX, "the default") : 0;

	if (rest)
		value = (type.is_bool ? parse_switch : parse_integer)(c, node, option.name, rest);
	return node_set_constant(node, value, type);
}

static void fail_unknown(struct script *script, const char *word)
{
	AUTO_VEC name_list names = { 0 };

	vec_for_each(option, &script->options)
		vec_push(&names, script_format(script, "--%s", option->name));
	script->error = text_sanitize_lines(xformat("%s: error: the script has no option %s%s\n",
						    script->source.name, word,
						    script_nearest(script, word, &names)));
}

bool builtin_check_options(struct script *script)
{
	for (u32 i = 0; i < script->source.option_count && !script->error; i++) {
		const char *word = script->source.options[i];
		bool is_known = !strcmp(word, "--help");

		vec_for_each(option, &script->options)
			is_known |= !!after_name(word, option->name);
		if (!is_known)
			fail_unknown(script, word);
	}
	return !script->error;
}

const struct builtin option_builtins[] = {
	{ "getopt", "NAME[, DEFAULT[, DESCRIPTION]]", 1, 3, .check = check_getopt },
	{ 0 },
};
