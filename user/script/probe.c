#include "script/probe.h"

#include <strings.h>

#include "base/log.h"

#define OWN PROGRAM_RUN_BY_US, "raw_tracepoint"
#define COUNTER BPF_PROG_TYPE_PERF_EVENT, "perf_event"
#define BREAKPOINT BPF_PROG_TYPE_KPROBE, "kprobe"

const struct probe_type probe_types[PROBE_KINDS] = {
#define TYPE(id, ...) [PROBE_##id] = { PROBE_##id, __VA_ARGS__ }
	// clang-format off
	TYPE(BEGIN, "BEGIN", "BEGIN", "BEGIN", OWN, 0, 0, false, false, NULL),
	TYPE(END, "END", "END", "END", OWN, 0, 0, false, false, NULL),
	TYPE(INTERVAL, "interval", "i", "interval:UNIT:NUMBER, with a unit of s, ms, us or hz",
	     OWN, 1, 2, false, false, perf_find_timer),
	TYPE(PROFILE, "profile", "p", "profile:UNIT:NUMBER, with a unit of hz, s, ms or us",
	     COUNTER, 1, 2, false, false, perf_find_timer),
	TYPE(SOFTWARE, "software", "s", "software:EVENT[:COUNT]",
	     COUNTER, 1, 2, false, false, perf_find_counters),
	TYPE(HARDWARE, "hardware", "h", "hardware:EVENT[:COUNT]",
	     COUNTER, 1, 2, false, false, perf_find_counters),
	TYPE(TRACEPOINT, "tracepoint", "t", "tracepoint:CATEGORY:NAME",
	     BPF_PROG_TYPE_TRACEPOINT, "tracepoint", 2, 2, false, false, tracepoint_find_sites),
	TYPE(UPROBE, "uprobe", "u", UPROBE_USAGE,
	     BREAKPOINT, 2, 3, true, true, uprobe_find_sites),
	TYPE(URETPROBE, "uretprobe", "ur", "uretprobe:FILE:FUNCTION",
	     BREAKPOINT, 2, 3, true, true, uprobe_find_sites),
	TYPE(USDT, "usdt", "U", USDT_USAGE,
	     BREAKPOINT, 2, 3, true, false, uprobe_find_sites),
	TYPE(KPROBE, "kprobe", "k", "kprobe[:MODULE]:FUNCTION",
	     BREAKPOINT, 1, 2, false, true, kprobe_find_sites),
	TYPE(KRETPROBE, "kretprobe", "kr", "kretprobe[:MODULE]:FUNCTION",
	     BREAKPOINT, 1, 2, false, true, kprobe_find_sites),
	TYPE(FENTRY, "fentry", "f", "fentry[:MODULE]:FUNCTION",
	     BPF_PROG_TYPE_TRACING, "fentry", 1, 2, false, true, typed_find_sites),
	TYPE(FEXIT, "fexit", "fr", "fexit[:MODULE]:FUNCTION",
	     BPF_PROG_TYPE_TRACING, "fexit", 1, 2, false, true, typed_find_sites),
	TYPE(RAWTRACEPOINT, "rawtracepoint", "rt", "rawtracepoint[:MODULE]:NAME",
	     BPF_PROG_TYPE_TRACING, "tp_btf", 1, 2, false, false, typed_find_sites),
	// clang-format on
};

/* What bpftrace has at the start of a block and we do not. */
static const char *const missing[] = {
	"iter", "it",	"asyncwatchpoint", "aw", "watchpoint", "w",
	"self", "test", "bench",	   "fn", "import",
};

const struct probe_type *probe_type_named(const char *name)
{
	for (int i = 0; i < PROBE_KINDS; i++) {
		if (!strcasecmp(probe_types[i].name, name) ||
		    !strcmp(probe_types[i].short_name, name))
			return &probe_types[i];
	}
	if (!strcmp(name, "kfunc") || !strcmp(name, "kretfunc"))
		return &probe_types[strstr(name, "ret") ? PROBE_FEXIT : PROBE_FENTRY];
	return NULL;
}

const struct probe_type *probe_type_find(struct script *script, const char *name, u32 position)
{
	const struct probe_type *type = probe_type_named(name);
	const char *names[PROBE_KINDS];

	if (type)
		return type;
	for (size_t i = 0; i < ARRAY_SIZE(missing); i++) {
		if (!strcmp(missing[i], name))
			script_fail(script, position, "bpftrace's '%s' is not supported", name);
	}
	for (int i = 0; i < PROBE_KINDS; i++)
		names[i] = probe_types[i].name;
	script_fail(
		script, position, "expected a probe, such as BEGIN or tracepoint:CATEGORY:NAME%s",
		script_nearest(script, name, &(name_list){ names, *name ? PROBE_KINDS : 0, 0 }));
	return NULL;
}

struct site *site_add(struct site_search *search, const char *name)
{
	struct script *script = search->script;
	struct site *site = script_alloc(script, sizeof(*site));

	site->probe = search->probe;
	site->name =
		script_format(script, "%s%s%s", search->probe->type->name, *name ? ":" : "", name);
	site->function = "";
	site->index = script->site_count++;
	if (!search->listing && script->site_count > SCRIPT_MAX_SITES)
		script_fail(script, search->probe->position,
			    "a script may attach at most %d probes; narrow this one",
			    SCRIPT_MAX_SITES);
	*search->tail = site;
	search->tail = &site->next;
	return site;
}

struct field *site_add_field(struct script *script, struct site *site, const char *name)
{
	struct field **tail = &site->fields;

	while (*tail)
		tail = &(*tail)->next;
	*tail = script_alloc(script, sizeof(**tail));
	**tail = (struct field){ .name = name, .declaration = name, .type = TYPE_UINT64 };
	return *tail;
}

const struct field *site_find_field(const struct site *site, const char *name, bool in_record)
{
	const struct field *field = site->fields;

	while (field && (field->in_record != in_record || strcmp(field->name, name) != 0))
		field = field->next;
	return field;
}

void site_missing(struct site_search *search, const char *why)
{
	search->missing = script_format(search->script, "%s", why);
}

static void report_missing(struct script *script, const struct probe *probe, const char *why,
			   bool has_others, enum missing_probes policy)
{
	AUTO_FREE char *where = script_locate(script, probe->position);

	/* A list often names a function in each of the ways that kernels and libraries have it. */
	if (policy == MISSING_IF_ALONE)
		policy = has_others ? MISSING_WARNS : MISSING_FAILS;
	if (policy == MISSING_FAILS)
		script_fail(script, probe->position, "%s", why);
	else if (policy == MISSING_WARNS && !script->error)
		log_warning("%s: going on without %s: %s", where, probe->text, why);
}

void probe_report_missing(struct script *script, const struct probe *probe, const char *why,
			  bool has_others)
{
	report_missing(script, probe, why, has_others, script->config.missing_probes);
}

static void find_block_sites(struct site_search *search, struct block *block)
{
	struct script *script = search->script;
	AUTO_VEC VEC(struct site_search) in_vain = { 0 };

	search->block = block;
	search->tail = &block->sites;
	search->wants_named_fields = block->reads_args;
	for (search->probe = block->probes; search->probe && !script->error;
	     search->probe = search->probe->next) {
		u32 before = script->site_count;

		search->is_refused = false;
		search->repeats = false;
		site_missing(search,
			     script_format(script, "no probe matches %s; -l lists those that exist",
					   search->probe->text));
		if (search->probe->type->find_sites)
			search->probe->type->find_sites(search);
		else
			site_add(search, "");
		if (script->site_count == before && !search->repeats)
			vec_push(&in_vain, *search);
	}
	vec_for_each(each, &in_vain) {
		enum missing_probes policy = script->config.missing_probes;

		report_missing(script, each->probe, each->missing, block->sites,
			       each->is_refused ? MIN(policy, MISSING_WARNS) : policy);
	}
}

bool script_find_sites(struct script *script, const struct probe_scope *scope)
{
	struct site_search search = { .script = script, .scope = scope };
	size_t name = 0, function = 0;

	for (struct block *block = script->blocks; block; block = block->next) {
		find_block_sites(&search, block);
		for (const struct site *site = block->sites; site; site = site->next) {
			name = MAX(name, strlen(site->name));
			function = MAX(function, strlen(site->function));
		}
	}
	if (!script->site_count)
		script_fail(script, script->blocks->position, "none of the script's probes exists");
	script->probe_name_length = MIN(name, script->max_string);
	script->function_name_length = MIN(function, script->max_string);
	return !script->error;
}
