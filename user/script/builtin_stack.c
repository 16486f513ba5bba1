/* ustack and kstack. */
#include "os/kallsyms.h"
#include "script/builtin.h"
#include "script/check.h"
#include "script/gen.h"
#include "script/machine.h"
#include "script/parser.h"
#include "script/probe.h"

#define KSTACK_BYTES (SCRIPT_KSTACK_FRAMES * 8)
#define HASH_MULTIPLIER 0x9e3779b97f4a7c15ULL

static struct type check_stack(struct checker *c, struct node *node, enum type_kind kind)
{
	struct type type = { .kind = kind, .stack_mode = c->script->config.stack_mode };
	struct node *arg = node->args;

	for (const struct probe *probe = c->block->probes; probe; probe = probe->next) {
		if (!probe_runs_in_target(probe->type))
			script_fail(c->script, node->position,
				    "%s runs outside the target, so it has no %s; profile has one",
				    probe->type->name, node->text);
	}
	if (arg && arg->kind == NODE_NAME && *arg->text >= 'a') {
		type.stack_mode = parse_stack_mode(c->script, arg->text, arg->position);
		arg = arg->next;
	}
	if (arg)
		type.count = check_constant(c, arg, 1, 65535, "a number of frames");
	if (arg && arg->next)
		script_fail(c->script, arg->next->position, "expected the mode before the frames");
	return type;
}

static struct type check_ustack(struct checker *c, struct node *node)
{
	c->script->uses_ustack = c->block->uses_ustack = true;
	if (c->outer_loop)
		c->outer_loop->walks = true;
	return check_stack(c, node, TYPE_USTACK);
}

static struct type check_kstack(struct checker *c, struct node *node)
{
	c->script->uses_kstack = true;
	return check_stack(c, node, TYPE_KSTACK);
}

void gen_walk(struct generator *g)
{
	struct assembler *as = g->as;
	label_t known = asm_label(as), in_target = asm_label(as);

	asm_load(as, R0, R_FRAME, FRAME_USTACK);
	asm_branch_imm(as, BPF_JNE, R0, 0, known);
	if (gen_runs_outside_target(g)) {
		asm_call_external(as, EXTERNAL_IN_TARGET);
		asm_branch_imm(as, BPF_JNE, R0, 0, in_target);
		asm_store_imm(as, R_FRAME, FRAME_USTACK, USTACK_OUTSIDE);
		asm_jump(as, known);
	}
	asm_place(as, in_target);
	gen_cookie(g);
	asm_call_external(as, EXTERNAL_USTACK);
	asm_store(as, R_FRAME, FRAME_USTACK, R0);
	asm_place(as, known);
}

/* In a loop, the stack was walked before the first turn. */
static void gen_ustack(struct generator *g, UNUSED const struct node *node)
{
	if (!g->loop_depth)
		gen_walk(g);
	asm_load(g->as, R0, R_FRAME, FRAME_USTACK);
}

/*
 * The kernel follows frame records. So at a function's first instruction it misses the caller,
 * where that is only in the link register.
 */
static bool kernel_misses_caller(const struct generator *g)
{
	for (const struct site *site = g->site; site; site = site->next) {
		if (gen_serves(g, site) &&
		    (site->probe->type->kind != PROBE_KPROBE || site->offset))
			return false;
	}
	return machine_link_offset() >= 0;
}

/*
 * r0 = the link register. Another tool's kretprobe may have put its trampoline there. A caller is
 * named by the byte before its address, so that one is moved on, to be shown as what it is.
 */
static void gen_link_register(struct generator *g)
{
	struct assembler *as = g->as;
	label_t done = asm_label(as);
	AUTO_FREE char *nearest = NULL;
	u64 trampoline = 0;

	kallsyms_find_name("__kretprobe_trampoline", &trampoline, &nearest);
	asm_load(as, R0, R_CONTEXT, machine_link_offset());
	asm_constant(as, R1, trampoline);
	asm_branch(as, BPF_JNE, R0, R1, done);
	asm_alu_imm(as, BPF_ADD, R0, 1);
	asm_place(as, done);
}

static void gen_kernel_frames(struct generator *g, int frames)
{
	struct assembler *as = g->as;
	int room = kernel_misses_caller(g) ? 8 : 0;

	asm_move(as, R1, R_CONTEXT);
	asm_address(as, R2, R_FRAME, frames + room);
	asm_constant(as, R3, KSTACK_BYTES - room);
	asm_constant(as, R4, 0);
	asm_call(as, BPF_FUNC_get_stack);
	if (!room)
		return;

	label_t done = asm_label(as);

	asm_load(as, R0, R_FRAME, frames + room);
	asm_store(as, R_FRAME, frames, R0);
	asm_branch_imm(as, BPF_JEQ, R0, 0, done);
	gen_link_register(g);
	asm_store(as, R_FRAME, frames + room, R0);
	asm_place(as, done);
}

/*
 * r0 = a hash of the kernel stack, under which its frames are stored. A stack-trace map would do
 * that in one call, but it drops every stack whose bucket is taken, long before it is full.
 */
static void gen_kstack(struct generator *g, UNUSED const struct node *node)
{
	struct assembler *as = g->as;
	int frames = gen_reserve(g, KSTACK_BYTES);

	gen_kernel_frames(g, frames);

	/* The helper zeroes what it does not fill, so the empty stack hashes to 0. */
	asm_constant(as, R0, 0);
	asm_constant(as, R2, HASH_MULTIPLIER);
	for (int at = KSTACK_BYTES - 8; at >= 0; at -= 8) {
		asm_load(as, R1, R_FRAME, frames + at);
		asm_alu(as, BPF_XOR, R0, R1);
		asm_alu(as, BPF_MUL, R0, R2);
	}
	asm_store(as, R_FRAME, FRAME_WORD, R0);

	label_t stored = asm_label(as);

	asm_map(as, R1, SLOT_KSTACKS);
	asm_address(as, R2, R_FRAME, FRAME_WORD);
	asm_call(as, BPF_FUNC_map_lookup_elem);
	asm_branch_imm(as, BPF_JNE, R0, 0, stored);
	asm_map(as, R1, SLOT_KSTACKS);
	asm_address(as, R2, R_FRAME, FRAME_WORD);
	asm_address(as, R3, R_FRAME, frames);
	asm_constant(as, R4, BPF_NOEXIST);
	asm_call(as, BPF_FUNC_map_update_elem);
	asm_place(as, stored);
	asm_load(as, R0, R_FRAME, FRAME_WORD);
}

const struct builtin stack_builtins[] = {
	{ "ustack", "[MODE, ][FRAMES]", 0, 2, check_ustack, .gen = gen_ustack },
	{ "dw_ustack", "[MODE, ][FRAMES]", 0, 2, check_ustack, .gen = gen_ustack },
	{ "kstack", "[MODE, ][FRAMES]", 0, 2, check_kstack, .gen = gen_kstack },
	{ 0 },
};
