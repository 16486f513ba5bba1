/* Builtins that tell of the running task, the machine and the time, or that signal the task. */
#include <bpf/libbpf.h>
#include <signal.h>
#include <strings.h>

#include "script/builtin.h"
#include "script/check.h"
#include "script/gen.h"
#include "script/probe.h"

#define COMM_LENGTH 15

/* Leaves in `value` whether the id is that of the first pid namespace. */
static struct type check_id(struct checker *c, struct node *node)
{
	if (node->args)
		node->value =
			builtin_word(c, node->args, (const char *[]){ "curr_ns", "init", NULL });
	return TYPE_UINT64;
}

static void gen_ids(struct generator *g, const struct node *node)
{
	if (node->value || node->builtin->helper == BPF_FUNC_get_current_uid_gid)
		gen_helper_call(g, node);
	else
		asm_call_external(g->as, EXTERNAL_PID_TID);
}

static void gen_upper_id(struct generator *g, const struct node *node)
{
	gen_ids(g, node);
	asm_alu_imm(g->as, BPF_RSH, R0, 32);
}

static void gen_lower_id(struct generator *g, const struct node *node)
{
	gen_ids(g, node);
	asm_extend(g->as, R0, 32, false);
}

static void gen_ppid(struct generator *g, UNUSED const struct node *node)
{
	asm_call_external(g->as, EXTERNAL_PARENT_PID);
}

static void gen_in_target(struct generator *g, UNUSED const struct node *node)
{
	asm_call_external(g->as, EXTERNAL_IN_TARGET);
}

static struct type check_in_target(UNUSED struct checker *c, UNUSED struct node *node)
{
	return TYPE_BOOL;
}

static struct type check_username(UNUSED struct checker *c, struct node *node)
{
	return (struct type){ .kind = TYPE_LABEL, .label = node->builtin->label };
}

static struct type check_comm(UNUSED struct checker *c, UNUSED struct node *node)
{
	return type_string(COMM_LENGTH);
}

static void gen_comm(struct generator *g, const struct node *node, int offset)
{
	gen_zero(g, offset, type_slot_size(&node->type));
	asm_address(g->as, R1, R_FRAME, offset);
	asm_constant(g->as, R2, COMM_LENGTH + 1);
	asm_call(g->as, BPF_FUNC_get_current_comm);
}

static struct type check_curtask(UNUSED struct checker *c, UNUSED struct node *node)
{
	static const struct type task = { .kind = TYPE_RECORD, .name = "task_struct" };

	return (struct type){ .kind = TYPE_POINTER, .size = 8, .target = &task };
}

static struct type check_cpid(struct checker *c, struct node *node)
{
	if (!c->script->source.has_command)
		script_fail(c->script, node->position, "cpid needs a command: run one with -c");
	return TYPE_UINT64;
}

static void gen_cpid(struct generator *g, UNUSED const struct node *node)
{
	asm_load(g->as, R0, R_CONTROL, CONTROL(child_pid));
}

static struct type check_has_cpid(struct checker *c, struct node *node)
{
	return node_set_constant(node, c->script->source.has_command, TYPE_BOOL);
}

static struct type check_truth(UNUSED struct checker *c, struct node *node)
{
	return node_set_constant(node, !strcmp(node->text, "true"), TYPE_BOOL);
}

static struct type check_ncpus(UNUSED struct checker *c, struct node *node)
{
	return node_set_constant(node, libbpf_num_possible_cpus(), TYPE_UINT64);
}

/* Leaves in `value` whether the clock stops while the machine sleeps. */
static struct type check_nsecs(struct checker *c, struct node *node)
{
	if (node->args)
		node->value =
			builtin_word(c, node->args, (const char *[]){ "boot", "monotonic", NULL });
	return TYPE_UINT64;
}

static void gen_nsecs(struct generator *g, const struct node *node)
{
	asm_call(g->as, node->value ? BPF_FUNC_ktime_get_ns : BPF_FUNC_ktime_get_boot_ns);
}

static void gen_elapsed(struct generator *g, UNUSED const struct node *node)
{
	asm_call(g->as, BPF_FUNC_ktime_get_boot_ns);
	asm_load(g->as, R1, R_CONTROL, CONTROL(start_ns));
	asm_alu(g->as, BPF_SUB, R0, R1);
}

static int signal_named(const char *name)
{
	if (!strncasecmp(name, "SIG", strlen("SIG")))
		name += strlen("SIG");
	for (int number = 1; number < NSIG; number++) {
		if (sigabbrev_np(number) && !strcasecmp(sigabbrev_np(number), name))
			return number;
	}
	return 0;
}

static struct type check_signal(struct checker *c, struct node *node)
{
	struct node *which = node->args;
	u64 number;

	builtin_require_probes(c, node, probe_runs_in_target, "probes that fire in the target");
	if (check_value(c, which).kind == TYPE_STRING)
		node->value = signal_named(check_literal(c, which, "the name of a signal"));
	else if (!node_constant(which, &number) && type_is_number(&which->type))
		return TYPE_NOTHING;
	else
		node->value = which->type.kind == TYPE_UNKNOWN
				      ? 0
				      : check_constant(c, which, 1, NSIG - 1, "a signal");
	if (!node->value && which->type.kind == TYPE_STRING)
		script_fail(c->script, which->position,
			    "expected the name of a signal, such as SIGTERM");
	return TYPE_NOTHING;
}

/* A task outside the target gets no signal, even from a probe that fires everywhere. */
static void gen_signal(struct generator *g, const struct node *node)
{
	struct assembler *as = g->as;
	label_t failed = asm_label(as), done = asm_label(as);

	asm_call_external(as, EXTERNAL_IN_TARGET);
	asm_branch_imm(as, BPF_JEQ, R0, 0, failed);
	if (node->value)
		asm_constant(as, R0, node->value);
	else
		gen_number(g, node->args);
	asm_move(as, R1, R0);
	gen_helper_call(g, node);
	asm_branch_imm(as, BPF_JEQ, R0, 0, done);
	asm_place(as, failed);
	gen_count(g, CONTROL(failed_signals));
	asm_place(as, done);
}

#define HELPER(text, function, checker)                                                            \
	{                                                                                          \
		(text), "", 0, 0, (checker), gen_helper_call, .helper = BPF_FUNC_##function        \
	}
#define SIGNAL(text, function)                                                                     \
	{                                                                                          \
		(text), "SIGNAL", 1, 1, check_signal, gen_signal,                                  \
			.helper = BPF_FUNC_##function, .danger = "can stop or kill the target"     \
	}

const struct builtin task_builtins[] = {
	{ "pid", "[init]", 0, 1, check_id, gen_upper_id, .helper = BPF_FUNC_get_current_pid_tgid },
	{ "tid", "[init]", 0, 1, check_id, gen_lower_id, .helper = BPF_FUNC_get_current_pid_tgid },
	{ "uid", "", .gen = gen_lower_id, .helper = BPF_FUNC_get_current_uid_gid },
	{ "gid", "", .gen = gen_upper_id, .helper = BPF_FUNC_get_current_uid_gid },
	{ "username", "", 0, 0, check_username, gen_lower_id,
	  .helper = BPF_FUNC_get_current_uid_gid, .label = label_user },
	{ "ppid", "[TASK]", .gen = gen_ppid },
	{ "in_target", "", 0, 0, check_in_target, .gen = gen_in_target },
	{ "comm", "", 0, 0, check_comm, .gen_wide = gen_comm },
	{ "cpid", "", 0, 0, check_cpid, .gen = gen_cpid },
	{ "has_cpid", "", .check = check_has_cpid },
	{ "true", "", .check = check_truth },
	{ "false", "", .check = check_truth },
	{ "ncpus", "", .check = check_ncpus },
	{ "nsecs", "[CLOCK]", 0, 1, check_nsecs, .gen = gen_nsecs },
	{ "elapsed", "", .gen = gen_elapsed },
	HELPER("cpu", get_smp_processor_id, NULL),
	HELPER("numaid", get_numa_node_id, NULL),
	HELPER("jiffies", jiffies64, NULL),
	HELPER("cgroup", get_current_cgroup_id, NULL),
	HELPER("rand", get_prandom_u32, NULL),
	HELPER("curtask", get_current_task, check_curtask),
	SIGNAL("signal", send_signal),
	SIGNAL("signal_thread", send_signal_thread),
	{ 0 },
};
