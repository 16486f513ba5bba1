/* A script's sites in programs and libraries: uprobes, uretprobes and USDT probes. */
#include "call_guard.h"
#include "kernel/probe_text.h"
#include "script/machine.h"
#include "script/probe_parameters.h"

static uprobe_list keep_list(struct script *script, const uprobe_list *list)
{
	uprobe_list kept = { script_alloc(script, (list->count + 1) * sizeof(*list->items)), 0, 0 };

	vec_for_each(each, list)
		kept.items[kept.count++] = *each;
	return kept;
}

static const struct return_plan *keep_plan(struct script *script, const struct return_plan *plan)
{
	struct return_plan *kept = script_alloc(script, sizeof(*kept));

	*kept = *plan;
	kept->returns = keep_list(script, &plan->returns);
	kept->callers = keep_list(script, &plan->callers);
	return kept;
}

static void add_call_fields(struct site_search *search, struct site *site,
			    const struct uprobe_match *match)
{
	enum call_convention convention =
		object_call_convention(match->file->object, match->address, match->symbol);
	bool returning = search->probe->type->kind == PROBE_URETPROBE;

	if (returning)
		site->missing_fields =
			"a function's arguments are gone when it returns; keep them at its uprobe, in a map with the key callid";
	else if (search->wants_named_fields)
		site_add_parameters(search->script, site, match, convention);
	if (!search->listing)
		machine_add_call_fields(search->script, site, convention, returning);
}

/* A script may name both libpthread and libc, and the first now leads to the second. */
static bool repeats_site(const struct site_search *search, const struct uprobe_match *match)
{
	const struct probe *probe = search->probe;

	for (const struct site *site = search->block ? search->block->sites : NULL; site;
	     site = site->next) {
		if (site->file == match->file && site->address == match->address &&
		    site->probe->type == probe->type &&
		    strcmp(site->probe->parts[0], probe->parts[0]) != 0)
			return true;
	}
	return false;
}

static bool add_match(void *arg, const struct uprobe_match *match)
{
	struct site_search *search = arg;
	struct script *script = search->script;
	struct site *site;

	if (repeats_site(search, match)) {
		search->repeats = true;
		return true;
	}
	site = site_add(search, match->name);
	site->uprobe = match->uprobe;
	site->file = match->file;
	site->address = match->address;
	site->guard = (object_is_go(match->file->object) ? GUARD_GO : 0) |
		      (match->uprobe.on_return ? GUARD_UNSAFE : 0);
	if (match->returns)
		site->returns = keep_plan(script, match->returns);
	if (match->operands) {
		machine_add_usdt_fields(script, site, match->operands, match->file->object,
					match->address);
	} else {
		site->function = script_format(script, "%s", match->function);
		add_call_fields(search, site, match);
	}
	return !script->error;
}

void uprobe_find_sites(struct site_search *search)
{
	const struct probe *probe = search->probe;
	const char *file = probe->parts[0], *name = probe->parts[probe->part_count - 1];
	struct uprobe_search files = {
		search->scope, &search->script->files,	      search->listing,	    add_match,
		search,	       search->script->source.unsafe, .offers_unsafe = true
	};
	AUTO_FREE char *error = NULL;

	if (probe->type->kind == PROBE_USDT)
		error = uprobe_search_usdt(&files, file,
					   probe->part_count == 3 ? probe->parts[1] : "", name);
	else if (probe->part_count == 3 && strcmp(probe->parts[1], UPROBE_LANGUAGE) != 0)
		error = xformat("expected %s", probe->type->usage);
	else
		error = uprobe_search_functions(&files, file, name,
						probe->type->kind == PROBE_URETPROBE);
	search->is_refused = error && files.is_refused;
	if (error && (files.is_missing || files.is_refused))
		site_missing(search, error);
	else if (error)
		script_fail(search->script, probe->position, "%s", error);
}
