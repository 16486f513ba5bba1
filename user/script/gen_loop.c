/*
 * Code for loops. A body is a function of its own, which a helper of the kernel calls for each turn
 * and the verifier checks once. All that it changes is in the frame.
 *
 * Before Linux 5.17 there is no such helper for `while` and ranges. There the body stays in line,
 * and the verifier follows every turn, so a run gets only as many as it can afford.
 */
#include "script/builtin.h"
#include "script/gen.h"

#define KERNEL_MAX_TURNS (1 << 23) /* BPF_MAX_LOOPS */

/* What the turns in line may cost the verifier: instructions, and branches that it keeps pending.
 */
#define INLINE_INSNS 200000
#define INLINE_BRANCHES 8000
#define INLINE_TURNS 1024

/* The temporaries of a range: the next value, and the end. */
struct range {
	int next, end;
};

static void gen_count_turn(struct generator *g)
{
	struct assembler *as = g->as;
	bool in_line = as == g->assemblers;
	int base = in_line ? R_STACK : R_FRAME, offset = in_line ? STACK_TURNS : FRAME_TURNS;
	label_t allowed = asm_label(as);

	asm_load(as, R0, base, offset);
	asm_branch_imm(as, BPF_JLT, R0, in_line ? (s32)g->turn_limit : SCRIPT_MAX_TURNS, allowed);
	gen_count(g, CONTROL(cut_runs));
	asm_jump(as, g->exits.leave);
	asm_place(as, allowed);
	asm_alu_imm(as, BPF_ADD, R0, 1);
	asm_store(as, base, offset, R0);
}

static void gen_range_step(struct generator *g, const struct node *node, struct range range)
{
	struct assembler *as = g->as;
	const struct variable *variable = node->condition->variable;

	asm_load(as, R0, R_FRAME, range.next);
	asm_load(as, R1, R_FRAME, range.end);
	asm_branch(as, variable->type.is_signed ? BPF_JSGE : BPF_JGE, R0, R1, g->exits.end_loop);
	asm_store(as, R_FRAME, variable->offset, R0);
	asm_alu_imm(as, BPF_ADD, R0, 1);
	asm_store(as, R_FRAME, range.next, R0);
}

/* r2 points to the entry's key, and r3 to its value. */
static void gen_entry_step(struct generator *g, const struct node *node)
{
	struct assembler *as = g->as;
	const struct map *map = node->left->map;
	const struct variable *variable = node->condition->variable;
	const struct type *pair = &variable->type;
	struct type keys = type_tuple(map->keys, NULL, map->key_count);
	struct slot value = { variable->offset + (int)type_element_offset(pair, 1),
			      &pair->target[1] };

	/* The entries of an earlier epoch have been cleared. */
	if (map_has_epochs(map)) {
		asm_load(as, R0, R2, (int)map_keys_end(map));
		asm_load(as, R1, R_CONTROL, CONTROL(epochs) + (int)(map->index * sizeof(u64)));
		asm_branch(as, BPF_JNE, R0, R1, g->exits.next_turn);
	}
	gen_copy(g, (struct slot){ variable->offset, &pair->target[0] }, R2, 0,
		 map->key_count > 1 ? &keys : &map->keys[0]);
	if (map_counts_updates(map)) {
		asm_move(as, R0, R3);
		gen_cell_number(g, map);
		asm_store(as, R_FRAME, value.offset, R0);
	} else {
		gen_copy(g, value, R3, 0, &map->value);
	}
}

static void gen_turn(struct generator *g, const struct node *node, struct range range)
{
	if (node->kind == NODE_WHILE)
		gen_branch(g, node->condition, false, g->exits.end_loop);
	else if (node->kind == NODE_FOR_RANGE)
		gen_range_step(g, node, range);
	else
		gen_entry_step(g, node);
	gen_count_turn(g);
	gen_statement(g, node->body);
}

static void gen_loop_in_line(struct generator *g, const struct node *node, struct range range)
{
	struct assembler *as = g->as;
	u32 insns = as->count, branches = as->branches;

	g->exits.next_turn = asm_label(as);
	g->exits.end_loop = asm_label(as);
	asm_place(as, g->exits.next_turn);
	gen_turn(g, node, range);
	asm_jump(as, g->exits.next_turn);
	asm_place(as, g->exits.end_loop);
	if (g->loop_depth == 1) {
		g->turn_insns += as->count - insns;
		g->turn_branches = MAX(g->turn_branches, as->branches - branches);
	}
}

void gen_limit_turns(struct generator *g)
{
	u32 by_branches =
		(INLINE_BRANCHES - MIN(g->as->branches, SCRIPT_MAX_BRANCHES)) / g->turn_branches;

	g->turn_limit = MIN(MIN(INLINE_INSNS / g->turn_insns, by_branches), INLINE_TURNS);
	g->script->fewest_turns = MIN(g->script->fewest_turns, g->turn_limit);
}

/* Writes the function of a loop's body, and returns its place in their section. */
static u32 gen_body_function(struct generator *g, const struct node *node, struct range range)
{
	struct assembler *outer = g->as, *as = ++g->as;
	int given = node->kind == NODE_FOR_MAP ? R4 : R2;

	if (!as->insns)
		asm_init(as, g->script);
	asm_reset(as);
	g->exits.next_turn = asm_label(as);
	g->exits.end_loop = asm_label(as);
	g->exits.leave = asm_label(as);
	asm_load(as, R_FRAME, given, 0);
	asm_load(as, R_CONTEXT, given, STACK_CONTEXT - STACK_FRAME);
	asm_map_value(as, R_CONTROL, SLOT_CONTROL);
	gen_turn(g, node, range);
	asm_place(as, g->exits.next_turn);
	asm_return(as, 0);
	asm_place(as, g->exits.leave);
	asm_store_imm(as, R_FRAME, FRAME_LEAVING, 1);
	asm_place(as, g->exits.end_loop);
	asm_return(as, 1);

	u32 place = g->loop_section_size;

	g->loop_section_size +=
		gen_add_function(g, LOOP_SECTION)->insn_count * sizeof(struct bpf_insn);
	g->as = outer;
	return place;
}

static void gen_loop_by_helper(struct generator *g, const struct node *node, struct range range)
{
	struct assembler *as = g->as;
	label_t leave = g->exits.leave;
	bool over_map = node->kind == NODE_FOR_MAP;

	if (g->script->lacks.loops && as != g->assemblers && !over_map)
		script_fail(g->script, node->position,
			    "before Linux 5.17, a loop over a map can hold only loops over maps");
	asm_function(as, R2, gen_body_function(g, node, range));
	if (over_map)
		asm_map(as, R1, SLOT_FIRST_MAP + (int)node->left->map->index);
	else
		asm_constant(as, R1, KERNEL_MAX_TURNS);
	asm_store(as, R_STACK, STACK_FRAME, R_FRAME);
	asm_store(as, R_STACK, STACK_CONTEXT, R_CONTEXT);
	asm_address(as, R3, R_STACK, STACK_FRAME);
	asm_constant(as, R4, 0);
	asm_call(as, over_map ? BPF_FUNC_for_each_map_elem : BPF_FUNC_loop);
	asm_load(as, R0, R_FRAME, FRAME_LEAVING);
	asm_branch_imm(as, BPF_JNE, R0, 0, leave);
}

static void gen_unrolled(struct generator *g, const struct node *node)
{
	g->exits.end_loop = asm_label(g->as);
	for (u64 turn = 0; turn < node->value && !g->as->overflowed && !g->script->error; turn++) {
		g->exits.next_turn = asm_label(g->as);
		gen_statement(g, node->body);
		asm_place(g->as, g->exits.next_turn);
	}
	asm_place(g->as, g->exits.end_loop);
}

static void gen_real_loop(struct generator *g, const struct node *node)
{
	struct range range = { 0 };

	if (++g->loop_count > SCRIPT_MAX_LOOPS)
		script_fail(g->script, node->position, "a block may have at most %d loops",
			    SCRIPT_MAX_LOOPS);
	if (node->kind == NODE_FOR_RANGE) {
		range.next = gen_temporary(g, node->left);
		range.end = gen_temporary(g, node->right);
	}
	/* The walk needs nearly all of the call frames that a program may have. */
	if (node->walks)
		gen_walk(g);
	g->loop_depth++;
	if (g->script->lacks.loops && g->as == g->assemblers && node->kind != NODE_FOR_MAP)
		gen_loop_in_line(g, node, range);
	else
		gen_loop_by_helper(g, node, range);
	g->loop_depth--;
}

void gen_loop(struct generator *g, const struct node *node)
{
	struct exits outer = g->exits;

	if (g->script->error)
		return;
	if (node->kind == NODE_UNROLL)
		gen_unrolled(g, node);
	else
		gen_real_loop(g, node);
	g->exits = outer;
}
