/* Programs, their frames and their statements. */
#include "script/gen.h"

#include <string.h>

#include "script/probe.h"

int gen_reserve(struct generator *g, u32 size)
{
	int offset = g->frame_used;

	if (offset + size > SCRIPT_MAX_FRAME_BYTES) {
		script_fail(g->script, g->block->position,
			    "this block needs more than %d bytes for its variables and strings",
			    SCRIPT_MAX_FRAME_BYTES);
		return offset;
	}
	g->frame_used += (int)size;
	if (g->script->frame_size < offset + size)
		g->script->frame_size = offset + size;
	return offset;
}

int gen_spill(struct generator *g)
{
	int offset = gen_reserve(g, 8);

	asm_store(g->as, R_FRAME, offset, R0);
	return offset;
}

void gen_zero(struct generator *g, int offset, u32 size)
{
	for (int done = 0; done < (int)size; done += 8)
		asm_store_imm(g->as, R_FRAME, offset + done, 0);
}

void gen_count(struct generator *g, int counter)
{
	asm_constant(g->as, R1, 1);
	asm_atomic(g->as, BPF_ADD, R_CONTROL, counter, R1);
}

/* Without compare-and-swap, the word counts those who want the lock, as in bpf/atomics.h. */
void gen_try_lock(struct generator *g, int base, int offset, label_t taken)
{
	asm_constant(g->as, R3, 1);
	if (!g->script->lacks.atomics) {
		asm_constant(g->as, R0, 0);
		asm_atomic(g->as, BPF_CMPXCHG, base, offset, R3);
		asm_branch_imm(g->as, BPF_JEQ, R0, 0, taken);
		return;
	}
	asm_atomic(g->as, BPF_ADD, base, offset, R3);
	asm_load(g->as, R0, base, offset);
	asm_branch_imm(g->as, BPF_JEQ, R0, 1, taken);
	gen_unlock(g, base, offset);
}

void gen_unlock(struct generator *g, int base, int offset)
{
	if (!g->script->lacks.atomics) {
		asm_store_imm(g->as, base, offset, 0);
		return;
	}
	asm_constant(g->as, R3, -1);
	asm_atomic(g->as, BPF_ADD, base, offset, R3);
}

/* r0 = the cookie of the attachment. */
static void gen_attach_cookie(struct generator *g)
{
	if (g->script->lacks.cookies) {
		asm_call_external(g->as, EXTERNAL_COOKIE);
		return;
	}
	asm_move(g->as, R1, R_CONTEXT);
	asm_call(g->as, BPF_FUNC_get_attach_cookie);
}

/* r0 = the element of an array whose index is in `index`, or NULL. */
static void gen_array_lookup(struct generator *g, int slot, int index)
{
	asm_emit(g->as, BPF_STX | BPF_MEM | BPF_W, R_STACK, index, STACK_ARRAY_KEY, 0);
	asm_map(g->as, R1, slot);
	asm_address(g->as, R2, R_STACK, STACK_ARRAY_KEY);
	asm_call(g->as, BPF_FUNC_map_lookup_elem);
}

void gen_site_row(struct generator *g)
{
	if (g->program_type == PROGRAM_RUN_BY_US)
		asm_load(g->as, R0, R_CONTEXT, 0);
	else if (g->program_type == BPF_PROG_TYPE_TRACING)
		asm_constant(g->as, R0, g->site->index);
	else
		gen_attach_cookie(g);
	gen_array_lookup(g, SLOT_SITES, R0);
	asm_branch_imm(g->as, BPF_JEQ, R0, 0, g->exits.leave);
}

/* Whether the program runs at the places of a safe uretprobe. */
static bool needs_guard(const struct generator *g)
{
	const struct site *site = g->block->sites;

	while (site && !site->returns)
		site = site->next;
	return site && g->program_type == site->probe->type->program_type;
}

void gen_cookie(struct generator *g)
{
	if (g->program_type == BPF_PROG_TYPE_KPROBE) {
		gen_attach_cookie(g);
		asm_move(g->as, R1, R0);
	} else {
		asm_constant(g->as, R1, 0);
	}
}

const struct node *gen_until_result(struct generator *g, const struct node *block)
{
	const struct node *node = block->args;

	for (; node->next; node = node->next)
		gen_statement(g, node);
	return node;
}

static void gen_if(struct generator *g, const struct node *node)
{
	label_t otherwise = asm_label(g->as), done = asm_label(g->as);

	gen_branch(g, node->condition, false, otherwise);
	gen_statement(g, node->left);
	if (node->right)
		asm_jump(g->as, done);
	asm_place(g->as, otherwise);
	if (node->right)
		gen_statement(g, node->right);
	asm_place(g->as, done);
}

static void gen_let(struct generator *g, const struct node *node)
{
	const struct variable *variable = node->left->variable;

	if (node->right)
		gen_number(g, node);
	else
		gen_zero(g, variable->offset, type_slot_size(&variable->type));
}

void gen_statement(struct generator *g, const struct node *node)
{
	int mark = g->frame_used;

	g->statement = node;
	switch (node->kind) {
	case NODE_IF:
	case NODE_TERNARY:
		gen_if(g, node);
		break;
	case NODE_BLOCK:
		for (const struct node *each = node->args; each; each = each->next)
			gen_statement(g, each);
		break;
	case NODE_LET:
		gen_let(g, node);
		break;
	case NODE_WHILE:
	case NODE_FOR_RANGE:
	case NODE_FOR_MAP:
	case NODE_UNROLL:
		gen_loop(g, node);
		break;
	case NODE_RETURN:
	case NODE_BREAK:
	case NODE_CONTINUE:
		asm_jump(g->as, node->kind == NODE_RETURN  ? g->exits.leave
				: node->kind == NODE_BREAK ? g->exits.end_loop
							   : g->exits.next_turn);
		break;
	default:
		if (type_is_wide(&node->type))
			gen_temporary(g, node);
		else
			gen_number(g, node);
	}
	g->frame_used = mark;
}

/* Finds a free frame among those of this CPU, or counts the run as lost. */
static void gen_claim_frame(struct generator *g, label_t out)
{
	struct assembler *as = g->as;
	label_t retry = asm_label(as), claimed = asm_label(as);

	asm_constant(as, R_SAVED, 0);
	asm_place(as, retry);
	asm_call(as, BPF_FUNC_get_smp_processor_id);
	asm_alu_imm(as, BPF_MUL, R0, FRAMES_PER_CPU);
	asm_alu(as, BPF_ADD, R0, R_SAVED);
	gen_array_lookup(g, SLOT_FRAMES, R0);
	asm_branch_imm(as, BPF_JEQ, R0, 0, out);
	asm_move(as, R_FRAME, R0);
	gen_try_lock(g, R_FRAME, FRAME_CLAIMED, claimed);
	asm_alu_imm(as, BPF_ADD, R_SAVED, 1);
	asm_branch_imm(as, BPF_JLT, R_SAVED, FRAMES_PER_CPU, retry);
	gen_count(g, CONTROL(lost_runs));
	asm_jump(as, out);
	asm_place(as, claimed);
}

/*
 * The idle task is in no target, but what interrupts do runs in it. So without a target it fires
 * every probe, except a timer or counter that samples user stacks, of which it has none.
 */
static bool takes_idle_task(const struct generator *g)
{
	return !g->script->source.has_target &&
	       !(g->program_type == BPF_PROG_TYPE_PERF_EVENT && g->block->uses_ustack);
}

bool gen_runs_outside_target(const struct generator *g)
{
	return g->site->everywhere || takes_idle_task(g);
}

static void gen_filter(struct generator *g, label_t out)
{
	struct assembler *as = g->as;
	label_t wanted = asm_label(as);

	asm_load(as, R0, R_CONTROL, CONTROL(active));
	asm_branch_imm(as, BPF_JEQ, R0, 0, out);
	if (g->site->everywhere)
		return;
	asm_call_external(as, EXTERNAL_IN_TARGET);
	if (takes_idle_task(g)) {
		asm_branch_imm(as, BPF_JNE, R0, 0, wanted);
		asm_call(as, BPF_FUNC_get_current_pid_tgid);
		asm_branch_imm(as, BPF_JNE, R0, 0, out);
	} else {
		asm_branch_imm(as, BPF_JEQ, R0, 0, out);
	}
	asm_place(as, wanted);
}

static void gen_entry(struct generator *g, label_t out)
{
	struct assembler *as = g->as;

	asm_move(as, R_CONTEXT, R1);
	asm_map_value(as, R_CONTROL, SLOT_CONTROL);
	if (g->program_type != PROGRAM_RUN_BY_US)
		gen_filter(g, out);
	if (needs_guard(g)) {
		gen_cookie(g);
		asm_address(as, R2, R_CONTROL, CONTROL(calls));
		asm_call_external(as, EXTERNAL_GUARD_CALL);
		asm_branch_imm(as, BPF_JEQ, R0, 0, out);
	}
	gen_claim_frame(g, out);

	g->frame_used = 0;
	gen_reserve(g, FRAME_HEADER_SIZE);
	gen_zero(g, FRAME_USTACK, FRAME_HEADER_SIZE - FRAME_USTACK);
	if (g->script->lacks.loops) {
		asm_constant(as, R0, 0);
		asm_store(as, R_STACK, STACK_TURNS, R0);
	}
	/* A variable that is assigned in a branch not taken reads as zero. */
	for (struct variable *variable = g->block->variables; variable; variable = variable->next) {
		variable->offset = gen_reserve(g, type_slot_size(&variable->type));
		gen_zero(g, variable->offset, type_slot_size(&variable->type));
	}
}

static void gen_program(struct generator *g)
{
	struct assembler *as = g->as;

	asm_reset(as);
	g->loop_count = g->turn_insns = g->turn_branches = 0;

	label_t out = asm_label(as);

	g->exits.leave = asm_label(as);
	gen_entry(g, out);
	if (g->block->predicate)
		gen_branch(g, g->block->predicate, false, g->exits.leave);
	gen_statement(g, g->block->body);
	asm_place(as, g->exits.leave);
	gen_unlock(g, R_FRAME, FRAME_CLAIMED);
	asm_place(as, out);
	/* A tracepoint program that returns 0 hides the event from every other perf user. */
	asm_return(as, g->program_type == BPF_PROG_TYPE_TRACEPOINT);
}

const struct program *gen_add_function(struct generator *g, const char *section)
{
	struct script *script = g->script;
	struct program *program = script_alloc(script, sizeof(*program));

	if (!asm_finish(g->as))
		script_fail(script, g->block->position,
			    "this block is too long: the limit is %d instructions and %d branches",
			    SCRIPT_MAX_INSNS, SCRIPT_MAX_BRANCHES);
	*program = (struct program){
		.name = script_format(script, "script_%u", g->program_count++),
		.section = section,
		.insns = script_copy(script, g->as->insns, g->as->count * sizeof(struct bpf_insn)),
		.insn_count = g->as->count,
	};
	*g->last_program = program;
	g->last_program = &program->next;
	return program;
}

static const struct program *add_program(struct generator *g)
{
	const struct site *site = g->site;
	const struct probe_type *type = site->probe->type;
	struct program **before = g->last_program;
	u32 loop_section_size = g->loop_section_size;

	g->program_type = type->program_type;
	gen_program(g);
	if (g->turn_insns) {
		/* The first try has shown what a turn costs. Its functions are dropped. */
		gen_limit_turns(g);
		g->last_program = before;
		g->loop_section_size = loop_section_size;
		gen_program(g);
	}
	return gen_add_function(
		g, g->program_type == BPF_PROG_TYPE_TRACING
			   ? script_format(g->script, "%s/%s", type->section, site->function)
			   : type->section);
}

/* The kernel verifies a program of the type TRACING for the one function that it attaches to. */
bool gen_serves(const struct generator *g, const struct site *site)
{
	if (g->program_type == BPF_PROG_TYPE_TRACING)
		return site == g->site;
	return site->probe->type->program_type == g->program_type &&
	       site->everywhere == g->site->everywhere;
}

bool script_generate(struct script *script)
{
	struct generator g = { .script = script, .last_program = &script->programs };

	g.as = g.assemblers;
	asm_init(g.as, script);
	script->frame_size = FRAME_HEADER_SIZE;
	for (g.block = script->blocks; g.block; g.block = g.block->next) {
		for (struct site *site = g.block->sites; site && !script->error;
		     site = site->next) {
			if (site->program)
				continue;
			g.site = site;

			const struct program *program = add_program(&g);

			for (struct site *each = site; each; each = each->next)
				each->program = gen_serves(&g, each) ? program : each->program;
		}
	}
	return !script->error;
}
