/* Code for maps. Entries are shared by all CPUs and updated atomically, so reads are exact. */
#include "script/builtin.h"
#include "script/gen.h"

#define EXTREME_RETRIES 8
#define LOCK_TRIES 32
#define CELL_COUNT ((int)offsetof(struct cell, count))

static int gen_key(struct generator *g, const struct node *element)
{
	const struct map *map = element->map;
	int key = gen_reserve(g, map_key_size(map));
	struct type all = type_tuple(map->keys, NULL, map->key_count);
	u32 i = 0;

	if (!element->args)
		gen_zero(g, key, 8);
	for (const struct node *arg = element->args; arg; arg = arg->next, i++)
		gen_into(g, arg,
			 (struct slot){ key + (int)map_key_offset(map, i),
					element_has_tuple_key(element) ? &all : &map->keys[i] });
	if (map_has_epochs(map)) {
		asm_load(g->as, R0, R_CONTROL, CONTROL(epochs) + (int)(map->index * sizeof(u64)));
		asm_store(g->as, R_FRAME, key + (int)map_keys_end(map), R0);
	}
	return key;
}

static void gen_map_call(struct generator *g, enum bpf_func_id helper, const struct map *map,
			 int key)
{
	asm_map(g->as, R1, SLOT_FIRST_MAP + (int)map->index);
	asm_address(g->as, R2, R_FRAME, key);
	asm_call(g->as, helper);
}

static void gen_count_lost(struct generator *g, const struct map *map)
{
	gen_count(g, CONTROL(lost_updates) + (int)(map->index * sizeof(u64)));
}

/* r0 = the entry's value, or NULL. */
void gen_map_lookup(struct generator *g, const struct node *element)
{
	int key = gen_key(g, element);

	gen_map_call(g, BPF_FUNC_map_lookup_elem, element->map, key);
	g->frame_used = key;
}

/* r0 = whether the entry was there. */
void gen_map_delete(struct generator *g, const struct node *element)
{
	gen_map_call(g, BPF_FUNC_map_delete_elem, element->map, gen_key(g, element));
	asm_extend(g->as, R0, 32, false);
	gen_truth(g->as);
	asm_alu_imm(g->as, BPF_XOR, R0, 1);
}

void gen_cell_number(struct generator *g, const struct map *map)
{
	struct assembler *as = g->as;
	label_t untouched = asm_label(as), done = asm_label(as);

	if (!map_counts_updates(map)) {
		asm_load(as, R0, R0, 0);
		return;
	}
	asm_load(as, R1, R0, CELL_COUNT);
	asm_branch_imm(as, BPF_JEQ, R1, 0, untouched);
	asm_load(as, R0, R0, 0);
	if (map->kind == MAP_AVG) {
		gen_arithmetic(g, OP_DIV, true);
	} else {
		asm_constant(as, R1, map_extreme_mask(map));
		asm_alu(as, BPF_XOR, R0, R1);
	}
	asm_jump(as, done);
	asm_place(as, untouched);
	asm_constant(as, R0, 0);
	asm_place(as, done);
}

void gen_map_number(struct generator *g, const struct node *element)
{
	struct assembler *as = g->as;
	label_t missing = asm_label(as), done = asm_label(as);

	gen_map_lookup(g, element);
	asm_branch_imm(as, BPF_JEQ, R0, 0, missing);
	gen_cell_number(g, element->map);
	asm_jump(as, done);
	asm_place(as, missing);
	asm_constant(as, R0, 0);
	asm_place(as, done);
}

/* R_SAVED = the entry's cell, made if need be. In a full map, r0 = 0 and it jumps to `done`. */
static void gen_cell(struct generator *g, const struct map *map, int key, label_t done)
{
	struct assembler *as = g->as;
	label_t found = asm_label(as);

	gen_map_call(g, BPF_FUNC_map_lookup_elem, map, key);
	asm_branch_imm(as, BPF_JNE, R0, 0, found);
	asm_address(as, R3, R_CONTROL, CONTROL(zero));
	asm_constant(as, R4, BPF_NOEXIST);
	gen_map_call(g, BPF_FUNC_map_update_elem, map, key);
	gen_map_call(g, BPF_FUNC_map_lookup_elem, map, key);
	asm_branch_imm(as, BPF_JNE, R0, 0, found);
	gen_count_lost(g, map);
	asm_constant(as, R0, 0);
	asm_jump(as, done);
	asm_place(as, found);
	asm_move(as, R_SAVED, R0);
}

/*
 * r0 = hist()'s bucket for r0. The value is shifted right until at most `bits` + 1 bits are left,
 * and each shift counts for 2^bits buckets. It has no branches, which would multiply the verifier's
 * paths.
 */
static void gen_power_bucket(struct assembler *as, u32 bits)
{
	/* r3 = all ones unless the value is negative; r1 = the shifts. */
	asm_move(as, R3, R0);
	asm_alu_imm(as, BPF_ARSH, R3, 63);
	asm_alu_imm(as, BPF_XOR, R3, -1);
	asm_constant(as, R1, 0);
	for (int step = 32; step; step /= 2) {
		/* r2 = step if enough is left after it, or else 0. */
		asm_move(as, R2, R0);
		asm_alu_imm(as, BPF_RSH, R2, step + (s32)bits);
		asm_alu_imm(as, BPF_NEG, R2, 0);
		asm_alu_imm(as, BPF_RSH, R2, 63);
		asm_alu_imm(as, BPF_MUL, R2, step);
		asm_alu(as, BPF_RSH, R0, R2);
		asm_alu(as, BPF_ADD, R1, R2);
	}
	asm_alu_imm(as, BPF_LSH, R1, (s32)bits);
	asm_alu_imm(as, BPF_ADD, R1, 1);
	asm_alu(as, BPF_ADD, R0, R1);
	asm_alu(as, BPF_AND, R0, R3);
}

static void gen_linear_bucket(struct assembler *as, const struct linear_range *range)
{
	label_t done = asm_label(as);

	asm_move(as, R1, R0);
	asm_constant(as, R0, range_buckets(range) + 1);
	asm_constant(as, R2, range->max);
	asm_branch(as, BPF_JSGE, R1, R2, done);
	asm_constant(as, R0, 0);
	asm_constant(as, R2, range->min);
	asm_branch(as, BPF_JSLT, R1, R2, done);
	asm_alu(as, BPF_SUB, R1, R2);
	asm_constant(as, R2, range->step);
	asm_alu(as, BPF_DIV, R1, R2);
	asm_address(as, R0, R1, 1);
	asm_place(as, done);
}

static int lock_of(const struct map *map)
{
	return CONTROL(locks) + (int)(map->index * sizeof(u64));
}

/*
 * Stands in for atomic instructions before Linux 5.12. If the map's lock stays busy, it counts the
 * update as lost and jumps to `lost` with r0 = 0. Otherwise it keeps r1.
 */
static void gen_lock(struct generator *g, const struct map *map, label_t lost)
{
	struct assembler *as = g->as;
	label_t retry = asm_label(as), taken = asm_label(as);

	asm_constant(as, R2, 0);
	asm_place(as, retry);
	gen_try_lock(g, R_CONTROL, lock_of(map), taken);
	asm_alu_imm(as, BPF_ADD, R2, 1);
	asm_branch_imm(as, BPF_JLT, R2, LOCK_TRIES, retry);
	gen_count_lost(g, map);
	asm_constant(as, R0, 0);
	asm_jump(as, lost);
	asm_place(as, taken);
}

/* Raises the cell, which held r0 a moment ago, to r1. */
static void gen_locked_extreme(struct generator *g, const struct map *map, label_t done)
{
	struct assembler *as = g->as;
	label_t unlock = asm_label(as);

	asm_branch(as, BPF_JGE, R0, R1, done);
	gen_lock(g, map, done);
	asm_load(as, R0, R_SAVED, 0);
	asm_branch(as, BPF_JGE, R0, R1, unlock);
	asm_store(as, R_SAVED, 0, R1);
	asm_place(as, unlock);
	gen_unlock(g, R_CONTROL, lock_of(map));
}

/* Raises the cell to r1. A retry is needed only when another CPU has just raised it. */
static void gen_extreme(struct generator *g, const struct map *map)
{
	struct assembler *as = g->as;
	label_t done = asm_label(as);

	asm_constant(as, R2, map_extreme_mask(map));
	asm_alu(as, BPF_XOR, R1, R2);
	asm_load(as, R0, R_SAVED, 0);
	if (g->script->lacks.atomics) {
		gen_locked_extreme(g, map, done);
		asm_place(as, done);
		return;
	}
	for (int attempt = 0; attempt < EXTREME_RETRIES; attempt++) {
		asm_branch(as, BPF_JGE, R0, R1, done);
		asm_move(as, R2, R0);
		asm_atomic(as, BPF_CMPXCHG, R_SAVED, 0, R1);
		asm_branch(as, BPF_JEQ, R0, R2, done);
	}
	gen_count_lost(g, map);
	asm_place(as, done);
}

static void gen_aggregate(struct generator *g, const struct map *map, int key,
			  const struct node *value)
{
	struct assembler *as = g->as;
	label_t done = asm_label(as);
	int amount = 0;

	if (map_is_histogram(map)) {
		gen_number(g, value);
		if (map->kind == MAP_HIST)
			gen_power_bucket(as, map->bits);
		else
			gen_linear_bucket(as, &map->range);
		asm_store(as, R_FRAME, key + (int)map_key_offset(map, map->key_count), R0);
	} else if (value) {
		amount = gen_temporary(g, value);
	}

	gen_cell(g, map, key, done);
	if (amount)
		asm_load(as, R1, R_FRAME, amount);
	else
		asm_constant(as, R1, 1);
	if (map->kind == MAP_MIN || map->kind == MAP_MAX)
		gen_extreme(g, map);
	else
		asm_atomic(as, BPF_ADD, R_SAVED, 0, R1);
	if (map_counts_updates(map)) {
		asm_constant(as, R1, 1);
		asm_atomic(as, BPF_ADD, R_SAVED, CELL_COUNT, R1);
	}
	asm_place(as, done);
}

/* Adds r1 to the cell. r0 = what it held before, unless the assignment `node` is a statement. */
static void gen_add(struct generator *g, const struct node *node, label_t lost)
{
	struct assembler *as = g->as;

	asm_move(as, R0, R1);
	if (!g->script->lacks.atomics) {
		asm_atomic(as, BPF_ADD | BPF_FETCH, R_SAVED, 0, R0);
	} else if (node == g->statement) {
		asm_atomic(as, BPF_ADD, R_SAVED, 0, R1);
	} else {
		gen_lock(g, node->left->map, lost);
		asm_load(as, R0, R_SAVED, 0);
		asm_atomic(as, BPF_ADD, R_SAVED, 0, R1);
		gen_unlock(g, R_CONTROL, lock_of(node->left->map));
	}
}

/* @m op= value; r0 = the result, or for a postfix operator what was there before. */
static void gen_modify(struct generator *g, const struct node *node, int key)
{
	struct assembler *as = g->as;
	const struct map *map = node->left->map;
	int operand = gen_temporary(g, node->right);
	label_t done = asm_label(as);

	gen_cell(g, map, key, done);
	asm_load(as, R1, R_FRAME, operand);
	if (node->op == OP_ADD || node->op == OP_SUB) {
		if (node->op == OP_SUB)
			asm_alu_imm(as, BPF_NEG, R1, 0);
		gen_add(g, node, done);
		if (!node->postfix)
			asm_alu(as, BPF_ADD, R0, R1);
	} else {
		asm_load(as, R0, R_SAVED, 0);
		gen_arithmetic(g, node->op,
			       map->value.is_signed &&
				       (node->right->type.is_signed || node->op == OP_SHR));
		asm_store(as, R_SAVED, 0, R0);
	}
	asm_place(as, done);
}

static void gen_replace(struct generator *g, const struct map *map, int key,
			const struct node *value)
{
	int offset = gen_reserve(g, map_value_size(map));
	label_t done = asm_label(g->as);

	gen_into(g, value, (struct slot){ offset, &map->value });
	asm_address(g->as, R3, R_FRAME, offset);
	asm_constant(g->as, R4, BPF_ANY);
	gen_map_call(g, BPF_FUNC_map_update_elem, map, key);
	asm_emit(g->as, BPF_ALU | BPF_MOV | BPF_X, R0, R0, 0, 0); /* an int on Linux 6.1 */
	asm_branch_imm(g->as, BPF_JEQ, R0, 0, done);
	gen_count_lost(g, map);
	asm_place(g->as, done);
}

void gen_map_assignment(struct generator *g, const struct node *node)
{
	const struct map *map = node->left->map;
	int key = gen_key(g, node->left);

	if (map->kind != MAP_VALUE)
		gen_aggregate(g, map, key, node->right->args);
	else if (node->op != OP_NONE)
		gen_modify(g, node, key);
	else
		gen_replace(g, map, key, node->right);
}
