/* Parses what configures a script: `config = { ... }` and the declarations of maps. */
#include <strings.h>

#include "base/log.h"
#include "script/parser.h"

#define VARIABLE_PREFIX "BPFTRACE_"
#define MAX_CAT_BYTES (16 << 20)

/* The index of `name` among the `count` names. Fails if it is none of them. */
static size_t choose(struct script *script, const char *name, u32 position, const char **names,
		     size_t count, const char *what)
{
	for (size_t i = 0; i < count; i++) {
		if (!strcasecmp(names[i], name))
			return i;
	}
	script_fail(script, position, "%s is not a supported %s%s", name, what,
		    script_nearest(script, name, &(name_list){ names, count, 0 }));
	return 0;
}

enum stack_mode parse_stack_mode(struct script *script, const char *name, u32 position)
{
	static const char *names[] = {
		[STACK_NAMES] = "bpftrace", [STACK_PERF] = "perf", [STACK_RAW] = "raw"
	};

	return choose(script, name, position, names, ARRAY_SIZE(names), "stack mode");
}

/* A word, with or without quotes. */
static const char *parse_word(struct parser *p)
{
	return expect_kind(p, p->token.kind == TOKEN_STRING ? TOKEN_STRING : TOKEN_NAME, "a word");
}

static void set_stack_mode(struct parser *p)
{
	u32 position = p->token.position;

	p->script->config.stack_mode = parse_stack_mode(p->script, parse_word(p), position);
}

static void set_missing_probes(struct parser *p)
{
	static const char *names[] = { "error", "warn", "ignore" };
	u32 position = p->token.position;

	p->script->config.missing_probes =
		MISSING_FAILS +
		choose(p->script, parse_word(p), position, names, ARRAY_SIZE(names), "choice");
}

static void set_max_keys(struct parser *p)
{
	u32 keys = parse_constant(p, 1, SCRIPT_MAX_ENTRIES, "a number of keys");

	p->script->config.max_keys = p->script->source.max_keys ?: keys;
}

static void set_max_string(struct parser *p)
{
	u32 bytes = parse_constant(p, 1, INT32_MAX, "a number of bytes");

	if (p->script->source.max_string)
		return;
	if (bytes > SCRIPT_MAX_STRING)
		log_warning("max_strlen is lowered to its limit, %d", SCRIPT_MAX_STRING);
	p->script->max_string = MIN(bytes, SCRIPT_MAX_STRING) - 1;
}

static void set_max_cat_bytes(struct parser *p)
{
	p->script->config.max_cat_bytes = parse_constant(p, 1, MAX_CAT_BYTES, "a number of bytes");
}

static void set_printing(struct parser *p)
{
	p->script->config.keeps_maps_quiet = !parse_constant(p, 0, 1, "true or false");
}

static void set_everywhere(struct parser *p)
{
	vec_push(&p->script->everywhere,
		 expect_kind(p, TOKEN_STRING, "a pattern of probes in double quotes"));
}

/* For what tunes bpftrace's own workings, which unspool does not have. */
static void ignore(struct parser *p)
{
	if (p->token.kind == TOKEN_SYMBOL)
		fail_expected(p, "a value");
	advance(p);
}

static const struct setting {
	const char *name;
	void (*parse)(struct parser *p);
} settings[] = {
	{ "stack_mode", set_stack_mode },
	{ "missing_probes", set_missing_probes },
	{ "max_map_keys", set_max_keys },
	{ "max_strlen", set_max_string },
	{ "max_cat_bytes", set_max_cat_bytes },
	{ "print_maps_on_exit", set_printing },
	{ "everywhere", set_everywhere },
	{ "cache_user_symbols", ignore },
	{ "cpp_demangle", ignore },
	{ "lazy_symbolication", ignore },
	{ "license", ignore },
	{ "log_size", ignore },
	{ "max_bpf_progs", ignore },
	{ "max_probes", ignore },
	{ "max_type_res_iterations", ignore },
	{ "on_stack_limit", ignore },
	{ "perf_rb_pages", ignore },
	{ "show_debug_info", ignore },
	{ "str_trunc_trailer", ignore },
	{ "symbol_source", ignore },
};

static void parse_setting(struct parser *p)
{
	const char *names[ARRAY_SIZE(settings)];
	u32 position = p->token.position;
	const char *name = expect_kind(p, TOKEN_NAME, "the name of a setting");

	if (!strncasecmp(name, VARIABLE_PREFIX, strlen(VARIABLE_PREFIX)))
		name += strlen(VARIABLE_PREFIX);
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		names[i] = settings[i].name;
	expect(p, "=");
	if (!strncasecmp(name, "unstable_", strlen("unstable_")))
		ignore(p);
	else
		settings[choose(p->script, name, position, names, ARRAY_SIZE(names), "setting")]
			.parse(p);
}

void parse_config(struct parser *p)
{
	advance(p);
	expect(p, "=");
	expect(p, "{");
	while (!p->script->error && !take(p, "}")) {
		if (!take(p, ";"))
			parse_setting(p);
	}
}

void parse_map_declaration(struct parser *p)
{
	/* All of unspool's maps are shared by the CPUs, and updated atomically. */
	static const char *kinds[] = { "hash", "percpuhash", "percpuarray", "lruhash",
				       "percpulruhash" };
	struct map_declaration declared;

	advance(p);
	declared.name = expect_kind(p, TOKEN_MAP, "a @map; a $variable belongs in a block");
	expect(p, "=");

	u32 position = p->token.position;
	size_t kind =
		choose(p->script, parse_word(p), position, kinds, ARRAY_SIZE(kinds), "kind of map");

	declared.evicts = strstr(kinds[kind], "lru");
	expect(p, "(");
	declared.entries = parse_constant(p, 1, SCRIPT_MAX_ENTRIES, "a number of entries");
	expect(p, ")");
	expect(p, ";");
	vec_push(&p->script->declared_maps, declared);
}
