#include "script/builtin.h"

#include <string.h>

#include "base/util.h"
#include "script/check.h"
#include "script/format.h"
#include "script/layout.h"
#include "script/probe.h"

#define COMM_LENGTH 15

static const struct type nothing = { .kind = TYPE_VOID };

static const char *check_literal(struct checker *c, struct node *node, const char *what)
{
	if (node->kind == NODE_STRING)
		return node->text;
	script_fail(c->script, node->position, "expected %s in double quotes", what);
	return "";
}

static struct type check_string(struct checker *c, struct node *node)
{
	struct type type = check_node(c, node);

	if (type.kind != TYPE_STRING && type.kind != TYPE_UNKNOWN)
		script_fail(c->script, node->position, "expected a string, found %s%s",
			    type_describe(&type),
			    type_is_number(&type) ? ": str() reads the string at an address" : "");
	return type;
}

static struct type check_comm(UNUSED struct checker *c, UNUSED struct node *node)
{
	return type_string(COMM_LENGTH);
}

static struct type check_cpid(struct checker *c, struct node *node)
{
	if (!c->script->has_command)
		script_fail(c->script, node->position, "cpid needs a command: run one with -c");
	return TYPE_UINT64;
}

static struct type check_curtask(UNUSED struct checker *c, UNUSED struct node *node)
{
	static const struct type task = { .kind = TYPE_RECORD, .name = "task_struct" };

	return (struct type){ .kind = TYPE_POINTER, .size = 8, .target = &task };
}

static struct type check_probe(struct checker *c, UNUSED struct node *node)
{
	return type_string(c->script->probe_name_length);
}

static struct type check_func(struct checker *c, struct node *node)
{
	for (const struct probe *probe = c->block->probes; probe; probe = probe->next) {
		if (!probe->type->has_function)
			script_fail(c->script, node->position,
				    "func is for uprobes and kprobes; in %s use probe or ustack(1)",
				    probe->type->name);
	}
	return type_string(c->script->function_name_length);
}

static struct type check_callid(struct checker *c, struct node *node)
{
	for (const struct probe *probe = c->block->probes; probe; probe = probe->next) {
		if (probe->type->kind != PROBE_UPROBE && probe->type->kind != PROBE_URETPROBE)
			script_fail(c->script, node->position,
				    "callid is for uprobes and uretprobes; in %s use tid",
				    probe->type->name);
	}
	return TYPE_UINT64;
}

static struct type check_stack(struct checker *c, struct node *node)
{
	bool user = node->builtin->id == BUILTIN_USTACK;
	struct type type = { .kind = user ? TYPE_USTACK : TYPE_KSTACK };

	for (const struct probe *probe = c->block->probes; probe; probe = probe->next) {
		if (probe->type->program_type == PROGRAM_RUN_BY_US)
			script_fail(c->script, node->position,
				    "%s runs outside the target, so it has no %s; profile has one",
				    probe->type->name, node->text);
	}
	if (node->args && node->args->kind == NODE_NAME)
		script_fail(
			c->script, node->args->position,
			"bpftrace's stack modes are not supported; expected a number of frames");
	else if (node->args)
		type.frames = check_constant(c, node->args, 1, 65535, "a number of frames");
	c->script->uses_ustack |= user;
	c->script->uses_kstack |= !user;
	return type;
}

static struct type check_str(struct checker *c, struct node *node)
{
	struct node *source = node->args, *length = source->next;

	if (source->kind == NODE_INT && source->text)
		source->kind = NODE_STRING;

	struct type type = check_node(c, source);

	if (type_is_number(&type) || type.kind == TYPE_ARRAY)
		type = type_string(c->script->max_string);
	else if (type.kind != TYPE_STRING && type.kind != TYPE_UNKNOWN)
		script_fail(c->script, source->position, "expected an address, found %s",
			    type_describe(&type));
	if (length && length->kind == NODE_INT)
		return type_string(MIN(MAX((s64)length->value, 0), SCRIPT_MAX_STRING - 1));
	if (length)
		check_number(c, length);
	return type;
}

static struct type check_strncmp(struct checker *c, struct node *node)
{
	check_string(c, node->args);
	check_string(c, node->args->next);
	check_constant(c, node->args->next->next, 0, INT32_MAX, "a length");
	return TYPE_INT64;
}

static struct type check_ksym(struct checker *c, struct node *node)
{
	check_number(c, node->args);
	return (struct type){ .kind = TYPE_KSYM };
}

/* The address tells user from kernel memory, so uptr() and kptr() have nothing to add. */
static struct type check_address_space(struct checker *c, struct node *node)
{
	return check_number(c, node->args);
}

static struct type check_strftime(struct checker *c, struct node *node)
{
	const char *format = check_literal(c, node->args, "a format");

	check_number(c, node->args->next);
	return (struct type){ .kind = TYPE_TIMESTAMP, .name = format };
}

/* Rewrites f(@m, key) as f(@m[key]), and checks that element. */
static void check_element_argument(struct checker *c, struct node *node)
{
	struct node *element = node->args;

	if (element->kind == NODE_MAP && !element->args && element->next) {
		element->args = element->next;
		element->arg_count = node->arg_count - 1;
		element->next = NULL;
	}
	if (element->kind != NODE_MAP || element->next)
		script_fail(c->script, element->position, "expected %s", node->builtin->usage);
	else if (map_is_histogram(check_map_element(c, element)))
		script_fail(c->script, element->position,
			    "%s() does not work on a histogram; clear() empties one", node->text);
}

static struct type check_delete(struct checker *c, struct node *node)
{
	check_element_argument(c, node);
	return nothing;
}

static struct type check_has_key(struct checker *c, struct node *node)
{
	check_element_argument(c, node);
	return TYPE_INT64;
}

static struct action *action_of(struct checker *c, struct node *node, enum action_kind kind)
{
	struct script *script = c->script;

	if (!node->action) {
		node->action = script_alloc(script, sizeof(*node->action));
		node->action->id = script->action_count++;
		node->action->next = script->actions;
		script->actions = node->action;
	}
	node->action->kind = kind;
	return node->action;
}

static void check_conversion(struct checker *c, const struct format_piece *piece, struct node *arg)
{
	struct type type = check_value(c, arg);

	if (type.kind == TYPE_UNKNOWN || (piece->conversion == 's') != type_is_number(&type))
		return;
	if (piece->conversion == 's')
		check_string(c, arg);
	else
		script_fail(c->script, arg->position, "expected an integer for %%%c, found %s",
			    piece->conversion, type_describe(&type));
}

static struct type check_printf(struct checker *c, struct node *node)
{
	struct action *action = action_of(c, node, ACTION_PRINTF);
	struct node *arg = node->args->next;

	action->values = arg;
	if (!action->format)
		action->format = format_parse(c->script, check_literal(c, node->args, "a format"),
					      node->args->position);
	for (const struct format_piece *piece = action->format; piece; piece = piece->next) {
		if (!piece->conversion)
			continue;
		if (!arg) {
			script_fail(c->script, node->position, "expected an argument for %%%c",
				    piece->conversion);
			break;
		}
		check_conversion(c, piece, arg);
		arg = arg->next;
	}
	if (arg)
		script_fail(c->script, arg->position,
			    "expected a %% in the format for this argument");
	return nothing;
}

static bool is_whole_map(const struct node *node)
{
	return node->kind == NODE_MAP && !node->args;
}

static struct type check_print(struct checker *c, struct node *node)
{
	struct node *top = node->args->next;

	if (!is_whole_map(node->args)) {
		action_of(c, node, ACTION_PRINT_VALUE)->values = node->args;
		check_value(c, node->args);
		if (top)
			script_fail(c->script, top->position,
				    "expected ')': only a whole map takes a top and a divisor");
		return nothing;
	}

	struct action *action = action_of(c, node, ACTION_PRINT_MAP);

	action->map = check_map_name(c, node->args);
	if (!c->script->error)
		node->args->map->printed = true;
	if (top)
		action->top = check_constant(c, top, 0, INT64_MAX, "a number of entries");
	if (top && top->next)
		action->divisor = check_constant(c, top->next, 0, INT64_MAX, "a divisor");
	return nothing;
}

static struct type check_reset(struct checker *c, struct node *node)
{
	enum action_kind kind = !strcmp(node->text, "zero") ? ACTION_ZERO : ACTION_CLEAR;

	if (is_whole_map(node->args))
		action_of(c, node, kind)->map = check_map_name(c, node->args);
	else
		script_fail(c->script, node->args->position,
			    "expected a whole map; delete() removes one key");
	if (!c->script->error && kind == ACTION_CLEAR)
		node->args->map->cleared = true;
	return nothing;
}

static struct type check_time(struct checker *c, struct node *node)
{
	action_of(c, node, ACTION_TIME)->time_format =
		node->args ? check_literal(c, node->args, "a format") : "%H:%M:%S\n";
	return nothing;
}

static struct type check_exit(struct checker *c, struct node *node)
{
	action_of(c, node, ACTION_EXIT);
	if (node->args)
		check_number(c, node->args);
	return nothing;
}

#define NAME(text, which, checker)                                                                 \
	{                                                                                          \
		.name = (text), .id = (which), .bare = true, .check = (checker)                    \
	}
#define HELPER(text, function, checker)                                                            \
	{                                                                                          \
		.name = (text), .bare = true, .helper = BPF_FUNC_##function, .check = (checker)    \
	}
#define CALL(text, which, arguments, least, most, checker)                                         \
	{                                                                                          \
		.name = (text), .id = (which), .usage = text "(" arguments ")",                    \
		.min_args = (least), .max_args = (most), .check = (checker)                        \
	}
#define AGGREGATE(text, kind, arguments, count)                                                    \
	{                                                                                          \
		.name = (text), .id = BUILTIN_AGGREGATE, .usage = text "(" arguments ")",          \
		.min_args = (count), .max_args = (count), .aggregate = (kind)                      \
	}

static const struct builtin builtins[] = {
	NAME("pid", BUILTIN_PID, NULL),
	NAME("tid", BUILTIN_TID, NULL),
	NAME("uid", BUILTIN_UID, NULL),
	NAME("gid", BUILTIN_GID, NULL),
	NAME("cpid", BUILTIN_CPID, check_cpid),
	NAME("elapsed", BUILTIN_ELAPSED, NULL),
	NAME("comm", BUILTIN_COMM, check_comm),
	NAME("probe", BUILTIN_PROBE, check_probe),
	NAME("func", BUILTIN_FUNC, check_func),
	NAME("callid", BUILTIN_CALLID, check_callid),
	NAME("ustack", BUILTIN_USTACK, check_stack),
	NAME("kstack", BUILTIN_KSTACK, check_stack),
	HELPER("cpu", get_smp_processor_id, NULL),
	HELPER("nsecs", ktime_get_boot_ns, NULL),
	HELPER("cgroup", get_current_cgroup_id, NULL),
	HELPER("rand", get_prandom_u32, NULL),
	HELPER("curtask", get_current_task, check_curtask),
	CALL("ustack", BUILTIN_USTACK, "[FRAMES]", 0, 1, check_stack),
	CALL("kstack", BUILTIN_KSTACK, "[FRAMES]", 0, 1, check_stack),
	CALL("str", BUILTIN_STR, "ADDRESS[, LENGTH]", 1, 2, check_str),
	CALL("strncmp", BUILTIN_STRNCMP, "STRING, STRING, LENGTH", 3, 3, check_strncmp),
	CALL("strftime", BUILTIN_SAME_BITS, "FORMAT, NSECS", 2, 2, check_strftime),
	CALL("ksym", BUILTIN_SAME_BITS, "ADDRESS", 1, 1, check_ksym),
	CALL("uptr", BUILTIN_SAME_BITS, "ADDRESS", 1, 1, check_address_space),
	CALL("kptr", BUILTIN_SAME_BITS, "ADDRESS", 1, 1, check_address_space),
	CALL("has_key", BUILTIN_HAS_KEY, "@map, KEY", 2, 1 + SCRIPT_MAX_KEYS, check_has_key),
	CALL("delete", BUILTIN_DELETE, "@map[KEY]", 1, 1 + SCRIPT_MAX_KEYS, check_delete),
	CALL("printf", BUILTIN_ACTION, "FORMAT, VALUE...", 1, UINT32_MAX, check_printf),
	CALL("print", BUILTIN_ACTION, "VALUE or @map[, TOP[, DIVISOR]]", 1, 3, check_print),
	CALL("clear", BUILTIN_ACTION, "@map", 1, 1, check_reset),
	CALL("zero", BUILTIN_ACTION, "@map", 1, 1, check_reset),
	CALL("time", BUILTIN_ACTION, "[FORMAT]", 0, 1, check_time),
	CALL("exit", BUILTIN_ACTION, "[STATUS]", 0, 1, check_exit),
	AGGREGATE("count", MAP_COUNT, "", 0),
	AGGREGATE("sum", MAP_SUM, "VALUE", 1),
	AGGREGATE("min", MAP_MIN, "VALUE", 1),
	AGGREGATE("max", MAP_MAX, "VALUE", 1),
	AGGREGATE("avg", MAP_AVG, "VALUE", 1),
	AGGREGATE("stats", MAP_STATS, "VALUE", 1),
	AGGREGATE("hist", MAP_HIST, "VALUE", 1),
	AGGREGATE("lhist", MAP_LHIST, "VALUE, MIN, MAX, STEP", 4),
};

/* What bpftrace has and we do not. */
static const char *const missing[] = {
	"bswap",  "buf",     "cat",	  "cgroup_path",   "cgroupid",	  "ctx",
	"debugf", "jiffies", "join",	  "kaddr",	   "len",	  "macaddr",
	"ncpus",  "ntop",    "numaid",	  "override",	   "path",	  "pton",
	"reg",	  "signal",  "skboutput", "socket_cookie", "strcontains", "strerror",
	"system", "uaddr",   "unwatch",	  "username",	   "usym",
};

static void fail_unknown(struct script *script, const struct node *node)
{
	bool called = node->kind == NODE_CALL;
	bool known = !strncmp(node->text, "sarg", 4);

	for (size_t i = 0; i < ARRAY_SIZE(missing); i++)
		known |= !strcmp(missing[i], node->text);
	if (known)
		script_fail(script, node->position, "bpftrace's %s%s is not supported", node->text,
			    called ? "()" : "");
	else if (called)
		script_fail(
			script, node->position,
			"unknown function %s(); expected one such as printf(), str() or count()",
			node->text);
	else
		script_fail(
			script, node->position,
			"unknown name %s; expected a builtin such as pid, a $variable or a @map",
			node->text);
}

const struct builtin *builtin_find(struct script *script, const struct node *node)
{
	const struct builtin *near = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(builtins); i++) {
		const struct builtin *builtin = &builtins[i];

		if (strcmp(builtin->name, node->text) != 0)
			continue;
		if (builtin->bare == (node->kind == NODE_NAME) &&
		    node->arg_count >= builtin->min_args && node->arg_count <= builtin->max_args)
			return builtin;
		near = builtin;
	}
	if (!near)
		fail_unknown(script, node);
	else if (near->bare)
		script_fail(script, node->position, "expected %s without parentheses", near->name);
	else
		script_fail(script, node->position, "expected %s", near->usage);
	return NULL;
}
