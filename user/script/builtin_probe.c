/* Builtins that tell of the probe that has fired, or that work only in some types of probe. */
#include "script/builtin.h"
#include "script/check.h"
#include "script/gen.h"
#include "script/machine.h"

static struct type check_probe(struct checker *c, UNUSED struct node *node)
{
	return type_string(c->script->probe_name_length);
}

static void gen_probe(struct generator *g, const struct node *node, int offset)
{
	gen_site_row(g);
	gen_copy(g, (struct slot){ offset, &node->type }, R0, SITE_ROW_NAME, &node->type);
}

static bool has_function(const struct probe_type *type)
{
	return type->has_function;
}

static struct type check_func(struct checker *c, struct node *node)
{
	builtin_require_probes(c, node, has_function,
			       "probes on functions; use probe or ustack(1)");
	return type_string(c->script->function_name_length);
}

static void gen_func(struct generator *g, const struct node *node, int offset)
{
	gen_site_row(g);
	gen_copy(g, (struct slot){ offset, &node->type }, R0, (int)site_row_function(g->script),
		 &node->type);
}

static bool is_user_call(const struct probe_type *type)
{
	return type->kind == PROBE_UPROBE || type->kind == PROBE_URETPROBE;
}

static struct type check_callid(struct checker *c, struct node *node)
{
	builtin_require_probes(c, node, is_user_call, "uprobes and uretprobes; use tid");
	return TYPE_UINT64;
}

static void gen_callid(struct generator *g, UNUSED const struct node *node)
{
	gen_cookie(g);
	asm_call_external(g->as, EXTERNAL_CALL_ID);
}

static bool has_registers(const struct probe_type *type)
{
	return type->program_type == BPF_PROG_TYPE_KPROBE ||
	       type->program_type == BPF_PROG_TYPE_PERF_EVENT;
}

/* Leaves the register's offset in `value`. */
static struct type check_reg(struct checker *c, struct node *node)
{
	const char *name = check_literal(c, node->args, "the name of a register");
	AUTO_VEC name_list names = { 0 };
	int offset;

	builtin_require_probes(c, node, has_registers, "kprobes, uprobes, USDT probes and timers");
	if (!machine_find_register(name, &offset)) {
		machine_list_registers(&names);
		script_fail(c->script, node->args->position, "there is no register %s%s", name,
			    script_nearest(c->script, name, &names));
	}
	node->value = offset;
	return TYPE_UINT64;
}

static void gen_reg(struct generator *g, const struct node *node)
{
	asm_load(g->as, R0, R_CONTEXT, (int)node->value);
}

/* A timer's context is not in memory as its type says; the verifier rewrites each access. */
static bool has_plain_context(const struct probe_type *type)
{
	return probe_runs_in_target(type) && type->program_type != BPF_PROG_TYPE_PERF_EVENT;
}

static struct type check_ctx(struct checker *c, struct node *node)
{
	struct type target = { .kind = TYPE_RECORD, .name = "pt_regs" };

	builtin_require_probes(c, node, has_plain_context, "probes on code; timers have reg()");
	for (const struct probe *probe = c->block->probes; probe; probe = probe->next) {
		if (!has_registers(probe->type))
			target = (struct type){ .kind = TYPE_VOID, .size = 1 };
	}
	return type_pointer(c->script, target);
}

static void gen_ctx(struct generator *g, UNUSED const struct node *node)
{
	gen_plain_address(g, R_CONTEXT, 0);
}

static bool is_kprobe(const struct probe_type *type)
{
	return type->kind == PROBE_KPROBE;
}

/*
 * The kernel checks that the function may be overridden only for the program that is attached. With
 * ustack, or without cookies, that is another program, which jumps to this one.
 */
static struct type check_override(struct checker *c, struct node *node)
{
	builtin_require_probes(c, node, is_kprobe, "kprobes");
	check_number(c, node->args);
	if (c->block->uses_ustack)
		script_fail(c->script, node->position,
			    "override() needs a block without ustack or usym()");
	else if (c->script->lacks.override || c->script->lacks.cookies)
		script_fail(
			c->script, node->position,
			"override() needs Linux 5.15 or later, built with CONFIG_BPF_KPROBE_OVERRIDE");
	return TYPE_NOTHING;
}

static void gen_override(struct generator *g, const struct node *node)
{
	gen_number(g, node->args);
	asm_move(g->as, R2, R0);
	asm_move(g->as, R1, R_CONTEXT);
	asm_call(g->as, BPF_FUNC_override_return);
}

static bool has_typed_arguments(const struct probe_type *type)
{
	return type->program_type == BPF_PROG_TYPE_TRACING;
}

/* The helper takes only a pointer whose type the verifier knows. */
static struct type check_socket_cookie(struct checker *c, struct node *node)
{
	struct type type = check_node(c, node->args);

	builtin_require_probes(c, node, has_typed_arguments, "fentry, fexit and rawtracepoint");
	if (node->args->kind != NODE_ARGUMENT || type.kind != TYPE_POINTER ||
	    strcmp(type.target->name ?: "", "sock") != 0)
		script_fail(
			c->script, node->args->position,
			"expected an argument of the probe that is a struct sock *, as in args.sk");
	return TYPE_UINT64;
}

static void gen_socket_cookie(struct generator *g, const struct node *node)
{
	const struct field *field =
		site_find_field(g->site, node->args->text, node->args->in_record);

	asm_load(g->as, R1, R_CONTEXT, field->location.offset);
	asm_call(g->as, BPF_FUNC_get_socket_cookie);
}

const struct builtin probe_builtins[] = {
	{ "probe", "", 0, 0, check_probe, .gen_wide = gen_probe },
	{ "func", "", 0, 0, check_func, .gen_wide = gen_func },
	{ "callid", "", 0, 0, check_callid, .gen = gen_callid },
	{ "reg", "NAME", 1, 1, check_reg, .gen = gen_reg },
	{ "ctx", "", 0, 0, check_ctx, .gen = gen_ctx },
	{ "override", "RESULT", 1, 1, check_override, gen_override,
	  .danger = "keeps a function of the kernel from running" },
	{ "socket_cookie", "SOCKET", 1, 1, check_socket_cookie, .gen = gen_socket_cookie },
	{ 0 },
};
