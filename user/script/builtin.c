#include "script/builtin.h"

#include "script/check.h"
#include "script/gen.h"
#include "script/probe.h"

static const struct builtin *const families[] = {
	address_builtins, label_builtins, map_builtins,	   option_builtins, output_builtins,
	probe_builtins,	  stack_builtins, string_builtins, task_builtins,
};

/* What bpftrace has and we do not. */
static const char *const missing[] = {
	"skboutput",	 "unwatch",  "tseries",	   "percpu_kaddr",  "memcmp",
	"strcap",	 "fail",     "typeinfo",   "static_assert", "kfunc_exist",
	"kfunc_allowed", "usermode", "write_user", "probetype",
};

static const struct builtin *named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		for (const struct builtin *each = families[i]; each->name; each++) {
			if (!strcmp(each->name, name))
				return each;
		}
	}
	return NULL;
}

bool builtin_exists(const char *name)
{
	return named(name);
}

void builtin_list(const struct script *script, name_list *names)
{
	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		for (const struct builtin *each = families[i]; each->name; each++)
			vec_push(names, each->name);
	}
	vec_for_each(name, &script->macro_names)
		vec_push(names, *name);
}

bool builtin_refuse(struct script *script, const struct node *node)
{
	for (size_t i = 0; i < ARRAY_SIZE(missing); i++) {
		if (!strcmp(missing[i], node->text))
			return !script_fail(script, node->position,
					    "bpftrace's %s%s is not supported", node->text,
					    node->kind == NODE_CALL ? "()" : "");
	}
	return false;
}

const struct builtin *builtin_find(struct script *script, const struct node *node)
{
	const struct builtin *builtin = named(node->text);
	AUTO_VEC name_list names = { 0 };

	if (!builtin && !builtin_refuse(script, node)) {
		builtin_list(script, &names);
		script_fail(script, node->position, "unknown function %s()%s", node->text,
			    script_nearest(script, node->text, &names));
	} else if (builtin &&
		   (node->arg_count < builtin->min_args || node->arg_count > builtin->max_args)) {
		script_fail(script, node->position, "expected %s(%s)", builtin->name,
			    builtin->arguments);
	} else if (builtin && builtin->danger && !script->source.unsafe) {
		script_fail(script, node->position, "%s() %s, so it needs --unsafe", builtin->name,
			    builtin->danger);
	}
	return script->error ? NULL : builtin;
}

void builtin_require_probes(struct checker *c, const struct node *node,
			    bool (*allows)(const struct probe_type *type), const char *where)
{
	for (const struct probe *probe = c->block->probes; probe; probe = probe->next) {
		if (!allows(probe->type))
			script_fail(c->script, node->position,
				    "%s does not work in %s: it is for %s", node->text,
				    probe->type->name, where);
	}
}

int builtin_word(struct checker *c, const struct node *argument, const char *const *words)
{
	const char *list = "";

	for (int i = 0; words[i]; i++) {
		if (argument->kind == NODE_NAME && !strcmp(argument->text, words[i]))
			return i;
		list = script_format(c->script, "%s%s%s", list, i ? " or " : "", words[i]);
	}
	script_fail(c->script, argument->position, "expected %s; no other is supported", list);
	return 0;
}

void gen_helper_call(struct generator *g, const struct node *node)
{
	asm_call(g->as, node->builtin->helper);
}

void gen_last_argument(struct generator *g, const struct node *node)
{
	const struct node *last = node->args;

	while (last->next)
		last = last->next;
	gen_number(g, last);
}
