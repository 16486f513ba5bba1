#include "script/probe.h"

#include <strings.h>

const struct probe_type probe_types[PROBE_KINDS] = {
#define TYPE(id, ...) [PROBE_##id] = { PROBE_##id, __VA_ARGS__ }
	// clang-format off
	TYPE(BEGIN, "BEGIN", "BEGIN", "BEGIN", PROGRAM_RUN_BY_US, 0, 0, false, false, NULL),
	TYPE(END, "END", "END", "END", PROGRAM_RUN_BY_US, 0, 0, false, false, NULL),
	TYPE(INTERVAL, "interval", "i", "interval:UNIT:NUMBER, with a unit of s, ms, us or hz",
	     PROGRAM_RUN_BY_US, 1, 2, false, false, perf_find_timer),
	TYPE(PROFILE, "profile", "p", "profile:UNIT:NUMBER, with a unit of hz, s, ms or us",
	     BPF_PROG_TYPE_PERF_EVENT, 1, 2, false, false, perf_find_timer),
	TYPE(SOFTWARE, "software", "s", "software:EVENT[:COUNT]",
	     BPF_PROG_TYPE_PERF_EVENT, 1, 2, false, false, perf_find_counters),
	TYPE(HARDWARE, "hardware", "h", "hardware:EVENT[:COUNT]",
	     BPF_PROG_TYPE_PERF_EVENT, 1, 2, false, false, perf_find_counters),
	TYPE(TRACEPOINT, "tracepoint", "t", "tracepoint:CATEGORY:NAME",
	     BPF_PROG_TYPE_TRACEPOINT, 2, 2, false, false, tracepoint_find_sites),
	TYPE(UPROBE, "uprobe", "u", UPROBE_USAGE,
	     BPF_PROG_TYPE_KPROBE, 2, 2, true, true, uprobe_find_sites),
	TYPE(URETPROBE, "uretprobe", "ur", "uretprobe:FILE:FUNCTION",
	     BPF_PROG_TYPE_KPROBE, 2, 2, true, true, uprobe_find_sites),
	TYPE(USDT, "usdt", "U", USDT_USAGE,
	     BPF_PROG_TYPE_KPROBE, 2, 3, true, false, uprobe_find_sites),
	TYPE(KPROBE, "kprobe", "k", "kprobe:FUNCTION",
	     BPF_PROG_TYPE_KPROBE, 1, 1, false, true, kprobe_find_sites),
	TYPE(KRETPROBE, "kretprobe", "kr", "kretprobe:FUNCTION",
	     BPF_PROG_TYPE_KPROBE, 1, 1, false, true, kprobe_find_sites),
	// clang-format on
};

/* What bpftrace has at the start of a block and we do not. */
static const char *const missing[] = {
	"kfunc",
	"kretfunc",
	"fentry",
	"fexit",
	"f",
	"fr",
	"rawtracepoint",
	"rt",
	"iter",
	"it",
	"asyncwatchpoint",
	"aw",
	"self",
	"watchpoint",
	"w",
	"struct",
	"union",
	"enum",
	"fn",
	"config",
	"macro",
	"let",
	"import",
	"typedef",
};

const struct probe_type *probe_type_find(struct script *script, const char *name, u32 position)
{
	for (int i = 0; i < PROBE_KINDS; i++) {
		if (!strcasecmp(probe_types[i].name, name) ||
		    !strcmp(probe_types[i].short_name, name))
			return &probe_types[i];
	}
	for (size_t i = 0; i < ARRAY_SIZE(missing); i++) {
		if (!strcmp(missing[i], name))
			script_fail(script, position, "bpftrace's '%s' is not supported", name);
	}
	script_fail(script, position,
		    "expected a probe: BEGIN, END, interval, profile, software, hardware, "
		    "tracepoint, uprobe, uretprobe, usdt, kprobe or kretprobe");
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

const struct field *site_find_field(const struct site *site, const char *name)
{
	const struct field *field = site->fields;

	while (field && strcmp(field->name, name) != 0)
		field = field->next;
	return field;
}

static void find_block_sites(struct site_search *search, struct block *block)
{
	struct script *script = search->script;

	search->tail = &block->sites;
	for (search->probe = block->probes; search->probe && !script->error;
	     search->probe = search->probe->next) {
		u32 before = script->site_count;

		if (search->probe->type->find_sites)
			search->probe->type->find_sites(search);
		else
			site_add(search, "");
		if (script->site_count == before)
			script_fail(script, search->probe->position,
				    "no probe matches %s; -l lists those that exist",
				    search->probe->text);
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
	script->probe_name_length = MIN(name, script->max_string);
	script->function_name_length = MIN(function, script->max_string);
	return !script->error;
}
