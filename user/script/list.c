/* `trace -l`: the probes that a pattern matches. */
#include "base/log.h"
#include "base/text.h"
#include "engine/probe_scope.h"
#include "profile/pool.h"
#include "script/lexer.h"
#include "script/probe.h"
#include "script/trace.h"

/* Fills in what a pattern leaves out, so that "tracepoint:sched*" lists whole categories. */
static char *complete(const char *pattern, const struct probe_type *type)
{
	const char *rest = strchrnul(pattern, ':');
	u32 parts = 0;

	for (const char *c = rest; *c; c++)
		parts += *c == ':';
	return xformat("%s%s%s%s", type->name, rest,
		       ends_with(rest, ":") && parts <= type->min_parts ? "*" : "",
		       parts >= type->min_parts	      ? ""
		       : parts + 1 == type->min_parts ? ":*"
						      : ":*:*");
}

/* Prints each name once, although a USDT probe can have several sites. Returns how many. */
static int print_sites(const struct site *sites, const char *filter, bool with_fields)
{
	CLEANUP(pool_deinit) struct pool names = { 0 };

	for (const struct site *site = sites; site; site = site->next) {
		u32 before = pool_count(&names);

		if (!probe_matches(filter, site->name) ||
		    pool_add_string(&names, site->name) <= before)
			continue;

		AUTO_FREE char *name = xdup_string(site->name);

		puts(text_sanitize(name));
		for (const struct field *field = site->fields; field && with_fields;
		     field = field->next) {
			AUTO_FREE char *declaration = xdup_string(field->declaration);

			printf("    %s\n", text_sanitize(declaration));
		}
	}
	return pool_count(&names);
}

/* With a `filter` it searches several types, and one that the kernel lacks is no error. */
static int list_type(const char *pattern, const struct probe_type *type, const char *filter,
		     const struct probe_scope *scope, bool with_fields)
{
	AUTO_FREE char *text = complete(pattern, type);
	AUTO(script)
	struct script *script = script_create(
		&(struct script_source){ .name = "-l", .text = text, .length = strlen(text) });
	struct lexer lexer = { .script = script, .text = script->source.text };
	struct site *sites = NULL;
	struct site_search search = { script,
				      scope,
				      lexer_probe(&lexer),
				      .listing = true,
				      .skip_fields = !with_fields,
				      .wants_named_fields = with_fields,
				      .tail = &sites };

	if (!script->error)
		type->find_sites(&search);
	if (!sites && search.missing)
		script_fail(script, 0, "%s", search.missing);
	if (script->error && !filter) {
		fputs(script->error, stderr);
		return -1;
	}
	return print_sites(sites, filter ?: "*", with_fields);
}

static bool is_listed(const struct probe_type *type)
{
	return type->kind >= PROBE_SOFTWARE;
}

static int list_matches(const char *pattern, const struct probe_scope *scope, bool with_fields)
{
	AUTO_FREE char *first = xdup(pattern, strcspn(pattern, ":"));
	AUTO_FREE char *filter = xformat(probe_has_wildcard(pattern) ? "*%s" : "*%s*", pattern);
	const struct probe_type *named = probe_type_named(first);
	int count = 0;

	if (named && is_listed(named))
		return list_type(pattern, named, NULL, scope, with_fields);
	for (const struct probe_type *type = probe_types; type < probe_types + PROBE_KINDS;
	     type++) {
		if (is_listed(type) && type->kind != PROBE_URETPROBE &&
		    type->kind != PROBE_KRETPROBE && type->kind != PROBE_FEXIT)
			count += list_type("", type, filter, scope, with_fields);
	}
	return count;
}

int trace_list(const char *pattern, const struct scope *scope, bool with_fields)
{
	CLEANUP(probe_scope_deinit) struct probe_scope probes;

	if (probe_scope_init(&probes, scope))
		return EXIT_FAILURE;

	int count = list_matches(pattern, &probes, with_fields);

	if (!count)
		log_error("no probe matches %s%s", pattern,
			  probes.tracefs < 0 ? "; the kernel's probes are listed only to root"
					     : "");
	return count > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
