/* Sites in the kernel, from tracefs: tracepoints with their fields, and functions for kprobes. */
#include <errno.h>

#include "os/files.h"
#include "os/kallsyms.h"
#include "script/machine.h"

#define TRACEFS_FILE_LIMIT (64 << 20)
#define DYNAMIC_PREFIX "__data_loc "

static int read_tracefs(const struct site_search *search, const char *path, char **text)
{
	int tracefs = search->scope->tracefs;

	return tracefs < 0 ? tracefs
			   : file_read_in_root(tracefs, path, TRACEFS_FILE_LIMIT, text, NULL);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/*
 * The first word of each line of a list that matches, sorted. The words point into `text`. A line
 * may go on with " [MODULE]", which must match `module`.
 */
static void match_lines(char *text, const char *module, const char *pattern, name_list *out)
{
	char *rest;

	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		char *owner = strchr(line, '[');

		line[strcspn(line, "]")] = '\0';
		line[strcspn(line, " ")] = '\0';
		if (probe_matches(pattern, line) &&
		    probe_matches(module, owner ? owner + 1 : "vmlinux"))
			vec_push(out, line);
	}
	vec_sort(out, compare_names);
}

/* The declared type wins if it fits: a system call keeps an int in a field of 8 bytes. */
static struct type scalar_type(struct script *script, const char *declared, u32 size,
			       bool is_signed)
{
	struct type type;
	bool is_known = type_parse(script, declared, &type);

	if (is_known && type_is_number(&type) && !type.is_enum && type.size <= size)
		return type;
	return (struct type){ TYPE_INT, is_signed, .is_enum = is_known && type.is_enum,
			      .size = size, .name = is_known && type.is_enum ? type.name : NULL };
}

static bool is_word_size(u32 size)
{
	return size && size <= 8 && powerof2(size);
}

/* `declared` is what stands before the name, and `count` what stands in brackets after it. */
static void describe_field(struct script *script, struct field *field, char *declared, u32 count,
			   u32 size, bool is_signed)
{
	bool dynamic = starts_with(declared, DYNAMIC_PREFIX);
	u32 unit = dynamic ? 8 : size / MAX(count, 1);

	if (dynamic) {
		declared += strlen(DYNAMIC_PREFIX);
		declared[strcspn(declared, "[")] = '\0';
	}
	if (!is_word_size(unit) || strchr(declared, '['))
		return;
	field->location.kind = dynamic ? LOCATION_DYNAMIC : LOCATION_CONTEXT;
	field->type = scalar_type(script, declared, unit, is_signed);
	if (dynamic || count)
		field->type = type_array(script, field->type, count);
}

/* A line reads: "field:char comm[16]; offset:8; size:16; signed:0;" */
static void add_field(struct script *script, struct site *site, const char *line)
{
	char declared[256];
	u32 offset, size, is_signed, count = 0;

	if (sscanf(line, " field:%255[^;]; offset:%u; size:%u; signed:%u;", declared, &offset,
		   &size, &is_signed) != 4 ||
	    offset > INT16_MAX || size > INT16_MAX)
		return;
	/*
	 * BPF sees neither the common fields, whose place the kernel uses for a pointer, nor the
	 * strings that newer kernels append to a system call's record.
	 */
	if (offset < 8 || (starts_with(site->name, "tracepoint:syscalls:") &&
			   starts_with(declared, DYNAMIC_PREFIX)))
		return;

	const char *declaration = script_format(script, "%s", declared);
	char *name = strrchr(declared, ' ');

	if (!name)
		return;
	*name++ = '\0';

	char *bracket = strchr(name, '[');

	if (bracket) {
		*bracket = '\0';
		count = strtoul(bracket + 1, NULL, 10);
		/* Some kernels leave a macro in the brackets: char comm[TASK_COMM_LEN]. */
		count = count && count <= size ? count : size;
	}

	struct field *field = site_add_field(script, site, script_format(script, "%s", name));

	field->declaration = declaration;
	field->in_record = true;
	field->location.offset = offset;
	describe_field(script, field, declared, count, size, is_signed);
}

void tracepoint_parse_format(struct script *script, struct site *site, char *format)
{
	char *rest;

	for (char *line = strtok_r(format, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		if (sscanf(line, "ID: %llu", &site->config) != 1)
			add_field(script, site, line);
	}
}

static void add_tracepoint(struct site_search *search, const char *name)
{
	int colon = strcspn(name, ":");
	AUTO_FREE char *path = xformat("events/%.*s/%s/format", colon, name, name + colon + 1);
	AUTO_FREE char *format = NULL;

	if (search->skip_fields)
		site_add(search, name);
	else if (!read_tracefs(search, path, &format))
		tracepoint_parse_format(search->script, site_add(search, name), format);
}

void tracepoint_find_sites(struct site_search *search)
{
	const struct probe *probe = search->probe;
	AUTO_FREE char *pattern = xformat("%s:%s", probe->parts[0], probe->parts[1]);
	AUTO_FREE char *events = NULL;
	AUTO_VEC name_list names = { 0 };
	int error = read_tracefs(search, "available_events", &events);
	bool exact = !search->listing && !probe_has_wildcard(pattern);
	u32 before = search->script->site_count;

	if (error) {
		script_fail(search->script, probe->position, "cannot list tracepoints: %s%s",
			    strerror(-error), geteuid() ? "; run it with sudo" : "");
		return;
	}
	match_lines(events, "*", exact ? "*" : pattern, &names);
	vec_for_each(name, &names) {
		/* Other runs keep their uprobes among the events for a while. */
		if (!search->script->error && probe_matches(pattern, *name) &&
		    !starts_with(*name, UPROBE_GROUP_PREFIX))
			add_tracepoint(search, *name);
	}
	if (exact && search->script->site_count == before)
		site_missing(search,
			     script_format(search->script, "this kernel has no tracepoint %s%s",
					   pattern,
					   script_nearest(search->script, pattern, &names)));
}

static void add_kprobe(struct site_search *search, const char *function, u64 offset)
{
	struct script *script = search->script;
	struct site *site = site_add(
		search, offset ? script_format(script, "%s+%llu", function, offset) : function);

	site->function = script_format(script, "%s", function);
	site->offset = offset;
	if (!search->listing)
		machine_add_call_fields(script, site, CALLS_AS_C,
					search->probe->type->kind == PROBE_KRETPROBE);
}

/* Cuts "+OFFSET" off a function's name, and returns the offset. */
static u64 take_offset(struct site_search *search, const char **function)
{
	u64 offset;
	size_t length = probe_split_offset(*function, &offset);

	if ((*function)[length] && search->probe->type->kind == PROBE_KRETPROBE)
		script_fail(search->script, search->probe->position, OFFSET_IN_RETURN_PROBE);
	*function = script_strndup(search->script, *function, length);
	return offset;
}

void kprobe_find_sites(struct site_search *search)
{
	const struct probe *probe = search->probe;
	const char *module = probe->part_count > 1 ? probe->parts[0] : "*";
	const char *pattern = probe->parts[probe->part_count - 1];
	u64 offset = take_offset(search, &pattern);
	AUTO_FREE char *functions = NULL;
	AUTO_VEC name_list names = { 0 };

	if (access("/sys/bus/event_source/devices/kprobe", F_OK)) {
		site_missing(
			search,
			"this kernel was built without kprobes; fentry or a tracepoint may serve");
		return;
	}
	/* The list is slow to read, and the kernel says so itself if one name is wrong. */
	if (!search->listing && !probe_has_wildcard(pattern)) {
		add_kprobe(search, pattern, offset);
		return;
	}

	int error = read_tracefs(search, "available_filter_functions", &functions);

	if (error) {
		script_fail(search->script, probe->position, "cannot list kernel functions: %s%s",
			    strerror(-error), geteuid() ? "; run it with sudo" : "");
		return;
	}
	match_lines(functions, module, pattern, &names);
	vec_for_each(name, &names) {
		if (!search->script->error && !starts_with(*name, "__ftrace_invalid_address") &&
		    (name == names.items || strcmp(name[-1], *name) != 0))
			add_kprobe(search, *name, offset);
	}
}

const char *kprobe_explain(struct script *script, const char *name)
{
	AUTO_FREE char *nearest = NULL;

	if (kallsyms_find_name(name, &(u64){ 0 }, &nearest))
		return "the kernel does not allow a kprobe there";
	return script_format(script, "the kernel has no such function; the nearest are %s",
			     nearest);
}
