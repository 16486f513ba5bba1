/* Builtins that send an event, on which user space acts: see actions.c. */
#include "script/builtin.h"
#include "script/check.h"
#include "script/format.h"
#include "script/gen.h"
#include "script/shell.h"

/* bpf_trace_printk() takes no more. */
#define DEBUGF_VALUES 3

static struct action *action_of(struct checker *c, struct node *node)
{
	struct script *script = c->script;

	if (!node->action) {
		node->action = script_alloc(script, sizeof(*node->action));
		*node->action =
			(struct action){ node->builtin->action, script->action_count++,
					 .position = node->position, .next = script->actions };
		script->actions = node->action;
	}
	return node->action;
}

static void gen_send(struct generator *g, int event)
{
	struct assembler *as = g->as;
	label_t sent = asm_label(as);

	asm_map(as, R1, SLOT_EVENTS);
	asm_address(as, R2, R_FRAME, event);
	asm_constant(as, R4, 0);
	asm_call(as, BPF_FUNC_ringbuf_output);
	asm_branch_imm(as, BPF_JEQ, R0, 0, sent);
	gen_count(g, CONTROL(lost_events));
	asm_place(as, sent);
}

static int gen_event_start(struct generator *g, const struct action *action)
{
	int event = gen_reserve(g, 8);

	asm_store_imm(g->as, R_FRAME, event, (s32)action->id);
	return event;
}

static void gen_event(struct generator *g, const struct node *node)
{
	if (node->action->absorbed)
		return;

	int event = gen_event_start(g, node->action);

	for (const struct node *value = node->action->values; value; value = value->next)
		gen_temporary(g, value);
	asm_constant(g->as, R3, g->frame_used - event);
	gen_send(g, event);
}

static void check_conversion(struct checker *c, const struct format_piece *piece, struct node *arg)
{
	struct type type = check_value(c, arg);

	if (type.kind == TYPE_UNKNOWN)
		return;
	if (piece->conversion == 'r') {
		if (type.kind != TYPE_BUFFER)
			check_fail(c, arg, "the result of buf() for %r");
	} else if (piece->conversion != 's') {
		if (!type_is_number(&type))
			check_fail(
				c, arg,
				script_format(c->script, "an integer for %%%c", piece->conversion));
	} else if (type.is_enum && type_complete(c->script, &arg->type)) {
		definition_members(c->script, arg->type.definition);
	} else if (type_is_number(&type) && !type.is_bool) {
		check_string(c, arg);
	}
}

static struct type check_printf(struct checker *c, struct node *node)
{
	struct action *action = action_of(c, node);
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
	return TYPE_NOTHING;
}

static struct type check_system(struct checker *c, struct node *node)
{
	check_printf(c, node);
	if (!c->script->error)
		shell_check(c->script, node->action);
	return TYPE_NOTHING;
}

static struct type check_debugf(struct checker *c, struct node *node)
{
	check_printf(c, node);
	for (const struct node *arg = node->args->next; arg; arg = arg->next) {
		if (arg->type.kind != TYPE_STRING && arg->type.kind != TYPE_UNKNOWN &&
		    !type_is_number(&arg->type))
			check_fail(c, arg, "an integer or a string");
	}
	return TYPE_NOTHING;
}

/* This one is printed by the kernel, into its trace pipe. */
static void gen_debugf(struct generator *g, const struct node *node)
{
	int format = gen_temporary(g, node->args), places[DEBUGF_VALUES] = { 0 }, count = 0;

	for (const struct node *arg = node->args->next; arg; arg = arg->next)
		places[count++] = gen_temporary(g, arg);
	count = 0;
	for (const struct node *arg = node->args->next; arg; arg = arg->next, count++)
		(arg->type.kind == TYPE_STRING ? asm_address : asm_load)(g->as, R3 + count, R_FRAME,
									 places[count]);
	asm_address(g->as, R1, R_FRAME, format);
	asm_constant(g->as, R2, node->args->type.size + 1);
	asm_call(g->as, BPF_FUNC_trace_printk);
}

static bool is_whole_map(const struct node *node)
{
	return node->kind == NODE_MAP && !node->args;
}

static struct type check_print(struct checker *c, struct node *node)
{
	struct action *action = action_of(c, node);
	struct node *top = node->args->next;

	if (!is_whole_map(node->args)) {
		action->values = node->args;
		check_value(c, node->args);
		if (top)
			script_fail(c->script, top->position,
				    "expected ')': only a whole map takes a top and a divisor");
		return TYPE_NOTHING;
	}
	action->kind = ACTION_PRINT_MAP;
	action->map = check_map_name(c, node->args);
	if (!c->script->error)
		node->args->map->printed = true;
	if (top)
		action->top = check_constant(c, top, 0, INT64_MAX, "a number of entries");
	if (top && top->next)
		action->divisor = check_constant(c, top->next, 0, INT64_MAX, "a divisor");
	return TYPE_NOTHING;
}

static struct type check_reset(struct checker *c, struct node *node)
{
	if (is_whole_map(node->args))
		action_of(c, node)->map = check_map_name(c, node->args);
	else
		script_fail(c->script, node->args->position,
			    "expected a whole map; delete() removes one key");
	if (!c->script->error && node->builtin->action == ACTION_CLEAR)
		node->args->map->cleared = true;
	return TYPE_NOTHING;
}

static struct type check_time(struct checker *c, struct node *node)
{
	action_of(c, node)->text =
		node->args ? check_literal(c, node->args, "a format") : "%H:%M:%S\n";
	return TYPE_NOTHING;
}

static struct type check_join(struct checker *c, struct node *node)
{
	struct node *separator = node->args->next;
	struct type type = check_node(c, node->args);

	if (!type_is_number(&type) && type.kind != TYPE_ARRAY && type.kind != TYPE_UNKNOWN)
		check_fail(c, node->args, "an array of strings, such as args.argv");
	action_of(c, node)->text = separator ? check_literal(c, separator, "a separator") : " ";
	return TYPE_NOTHING;
}

/*
 * The event is a word that says whether strings were left out, and then the strings, each with its
 * NUL. A string may be read while fewer than SCRIPT_MAX_JOINED_BYTES have been.
 */
static void gen_join(struct generator *g, const struct node *node)
{
	struct assembler *as = g->as;
	label_t done = asm_label(as), full = asm_label(as);

	gen_pointer(g, node->args);

	int array = gen_spill(g), used = gen_reserve(g, 8),
	    event = gen_event_start(g, node->action);
	int has_more = gen_reserve(g, 8),
	    text = gen_reserve(g, SCRIPT_MAX_JOINED_BYTES + SCRIPT_MAX_STRING);

	g->position = node->position;
	gen_zero(g, used, 8);
	gen_zero(g, has_more, 8);
	for (int i = 0; i <= SCRIPT_MAX_JOINED; i++) {
		label_t read = asm_label(as);

		asm_load(as, R0, R_FRAME, array);
		asm_address(as, R0, R0, i * 8);
		gen_read_word(g, 8);
		asm_branch_imm(as, BPF_JEQ, R0, 0, done);
		if (i == SCRIPT_MAX_JOINED)
			break;
		asm_move(as, R3, R0);
		asm_load(as, R2, R_FRAME, used);
		asm_branch_imm(as, BPF_JGE, R2, SCRIPT_MAX_JOINED_BYTES, full);
		asm_address(as, R1, R_FRAME, text);
		asm_alu(as, BPF_ADD, R1, R2);
		asm_constant(as, R2, SCRIPT_MAX_STRING);
		gen_read_call(g, true);
		/* A string that cannot be read is an empty one. */
		asm_branch_imm(as, BPF_JSGT, R0, 0, read);
		asm_constant(as, R0, 1);
		asm_place(as, read);
		asm_load(as, R1, R_FRAME, used);
		asm_alu(as, BPF_ADD, R1, R0);
		asm_store(as, R_FRAME, used, R1);
	}
	asm_place(as, full);
	asm_store_imm(as, R_FRAME, has_more, 1);
	asm_place(as, done);
	gen_bounded_length(g, used, SCRIPT_MAX_JOINED_BYTES + SCRIPT_MAX_STRING);
	asm_address(as, R3, R2, text - event);
	gen_send(g, event);
}

static struct type check_exit(struct checker *c, struct node *node)
{
	action_of(c, node);
	if (node->args)
		check_number(c, node->args);
	return TYPE_NOTHING;
}

/* The flags stop the other probes at once, and hold even if the event finds no room. */
static void gen_exit(struct generator *g, const struct node *node)
{
	if (node->args) {
		gen_number(g, node->args);
		asm_store(g->as, R_CONTROL, CONTROL(exit_status), R0);
	}
	asm_store_imm(g->as, R_CONTROL, CONTROL(active), 0);
	asm_store_imm(g->as, R_CONTROL, CONTROL(exited), 1);
	gen_event(g, node);
	asm_jump(g->as, g->exits.leave);
}

#define FORMATTED(text, kind)                                                                      \
	{                                                                                          \
		(text), "FORMAT, VALUE...", 1, ANY_NUMBER, check_printf, gen_event,                \
			.action = (kind)                                                           \
	}

const struct builtin output_builtins[] = {
	FORMATTED("printf", ACTION_PRINTF),
	FORMATTED("cat", ACTION_CAT),
	FORMATTED("warnf", ACTION_WARNING),
	FORMATTED("errorf", ACTION_ERROR),
	{ "system", "FORMAT, VALUE...", 1, ANY_NUMBER, check_system, gen_event,
	  .action = ACTION_SYSTEM, .danger = "runs a command as this user" },
	{ "debugf", "FORMAT, at most three values", 1, 1 + DEBUGF_VALUES, check_debugf,
	  .gen = gen_debugf },
	{ "print", "VALUE or @map[, TOP[, DIVISOR]]", 1, 3, check_print, gen_event,
	  .action = ACTION_PRINT_VALUE },
	{ "clear", "@map", 1, 1, check_reset, gen_event, .action = ACTION_CLEAR },
	{ "zero", "@map", 1, 1, check_reset, gen_event, .action = ACTION_ZERO },
	{ "time", "[FORMAT]", 0, 1, check_time, gen_event, .action = ACTION_TIME },
	{ "join", "STRINGS[, SEPARATOR]", 1, 2, check_join, gen_join, .action = ACTION_JOIN },
	{ "exit", "[STATUS]", 0, 1, check_exit, gen_exit, .action = ACTION_EXIT },
	{ 0 },
};
