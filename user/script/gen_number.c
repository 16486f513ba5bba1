/* Code for numbers and conditions. */
#include "script/builtin.h"
#include "script/check.h"
#include "script/gen.h"

/* r0 = left, r1 = right */
static void gen_operands(struct generator *g, const struct node *left, const struct node *right)
{
	gen_number(g, left);
	if (right->kind == NODE_INT) {
		asm_constant(g->as, R1, right->value);
		return;
	}

	int saved = gen_spill(g);

	gen_number(g, right);
	asm_move(g->as, R1, R0);
	asm_load(g->as, R0, R_FRAME, saved);
	g->frame_used = saved;
}

/* `sign` is all ones or zero: negates `reg` in the first case, without a branch. */
static void gen_apply_sign(struct assembler *as, int reg, int sign)
{
	asm_alu(as, BPF_XOR, reg, sign);
	asm_alu(as, BPF_SUB, reg, sign);
}

/* BPF has signed division only from Linux 6.6, so divide the magnitudes. */
static void gen_signed_division(struct assembler *as, int op)
{
	asm_move(as, R2, R0);
	asm_alu_imm(as, BPF_ARSH, R2, 63);
	asm_move(as, R3, R1);
	asm_alu_imm(as, BPF_ARSH, R3, 63);
	gen_apply_sign(as, R0, R2);
	gen_apply_sign(as, R1, R3);
	asm_alu(as, op, R0, R1);
	if (op == BPF_DIV)
		asm_alu(as, BPF_XOR, R2, R3);
	gen_apply_sign(as, R0, R2);
}

void gen_arithmetic(struct generator *g, enum op_kind op, bool is_signed)
{
	static const int codes[] = {
		[OP_ADD] = BPF_ADD, [OP_SUB] = BPF_SUB, [OP_MUL] = BPF_MUL, [OP_DIV] = BPF_DIV,
		[OP_MOD] = BPF_MOD, [OP_AND] = BPF_AND, [OP_OR] = BPF_OR,   [OP_XOR] = BPF_XOR,
		[OP_SHL] = BPF_LSH, [OP_SHR] = BPF_RSH,
	};

	if (op == OP_SHL || op == OP_SHR)
		asm_alu_imm(g->as, BPF_AND, R1, 63);
	if (is_signed && (op == OP_DIV || op == OP_MOD))
		gen_signed_division(g->as, codes[op]);
	else
		asm_alu(g->as, is_signed && op == OP_SHR ? BPF_ARSH : codes[op], R0, R1);
}

/* r0 = left op right, where a pointer moves by whole elements. */
static void gen_operation(struct generator *g, const struct node *node)
{
	const struct type *left = &node->left->type, *right = &node->right->type;

	gen_operands(g, node->left, node->right);
	if (node->type.kind == TYPE_POINTER && (node->op == OP_ADD || node->op == OP_SUB))
		asm_alu_imm(g->as, BPF_MUL, R1, (s32)type_memory_size(node->type.target));
	gen_arithmetic(g, node->op, left->is_signed && (right->is_signed || node->op == OP_SHR));
}

void gen_truth(struct assembler *as)
{
	label_t zero = asm_label(as);

	asm_move(as, R1, R0);
	asm_constant(as, R0, 0);
	asm_branch_imm(as, BPF_JEQ, R1, 0, zero);
	asm_constant(as, R0, 1);
	asm_place(as, zero);
}

static int jump_code(enum op_kind op, bool is_signed, bool when)
{
	static const struct {
		enum op_kind opposite;
		int codes[2];
	} comparisons[] = {
		[OP_EQ] = { OP_NE, { BPF_JEQ, BPF_JEQ } },
		[OP_NE] = { OP_EQ, { BPF_JNE, BPF_JNE } },
		[OP_LT] = { OP_GE, { BPF_JLT, BPF_JSLT } },
		[OP_LE] = { OP_GT, { BPF_JLE, BPF_JSLE } },
		[OP_GT] = { OP_LE, { BPF_JGT, BPF_JSGT } },
		[OP_GE] = { OP_LT, { BPF_JGE, BPF_JSGE } },
	};

	return comparisons[when ? op : comparisons[op].opposite].codes[is_signed];
}

static void gen_comparison(struct generator *g, const struct node *node, bool when, label_t label)
{
	bool is_signed = node->left->type.is_signed && node->right->type.is_signed;

	if (type_is_wide(&node->left->type)) {
		gen_difference(g, node->left, node->right, UINT32_MAX);
		asm_constant(g->as, R1, 0);
	} else {
		gen_operands(g, node->left, node->right);
	}
	asm_branch(g->as, jump_code(node->op, is_signed, when), R0, R1, label);
}

static void gen_logical(struct generator *g, const struct node *node, bool when, label_t label)
{
	bool decisive = node->op == OP_LOGICAL_OR;
	label_t skip = asm_label(g->as);

	gen_branch(g, node->left, decisive, decisive == when ? label : skip);
	gen_branch(g, node->right, when, label);
	asm_place(g->as, skip);
}

void gen_branch(struct generator *g, const struct node *node, bool when, label_t label)
{
	int mark = g->frame_used;

	if (node->op == OP_NOT) {
		gen_branch(g, node->left, !when, label);
	} else if (node->op == OP_LOGICAL_AND || node->op == OP_LOGICAL_OR) {
		gen_logical(g, node, when, label);
	} else if (operator_compares(node->op)) {
		gen_comparison(g, node, when, label);
	} else {
		if (node->type.kind == TYPE_STRING)
			asm_load(g->as, R0, R_FRAME, gen_place(g, node));
		else
			gen_number(g, node);
		asm_branch_imm(g->as, when ? BPF_JNE : BPF_JEQ, R0, 0, label);
	}
	g->frame_used = mark;
}

/* r0 = condition ? yes : no */
static void gen_choice(struct generator *g, const struct node *condition, const struct node *yes,
		       const struct node *no)
{
	label_t otherwise = asm_label(g->as), done = asm_label(g->as);

	gen_branch(g, condition, false, otherwise);
	gen_number(g, yes);
	asm_jump(g->as, done);
	asm_place(g->as, otherwise);
	gen_number(g, no);
	asm_place(g->as, done);
}

static void gen_operator(struct generator *g, const struct node *node)
{
	static const struct node one = { .kind = NODE_INT, .value = 1 },
				 zero = { .kind = NODE_INT };

	if (node->op == OP_NEGATE) {
		gen_number(g, node->left);
		asm_alu_imm(g->as, BPF_NEG, R0, 0);
	} else if (node->op == OP_COMPLEMENT) {
		gen_number(g, node->left);
		asm_alu_imm(g->as, BPF_XOR, R0, -1);
	} else if (operator_compares(node->op) || node->op == OP_LOGICAL_AND ||
		   node->op == OP_LOGICAL_OR || node->op == OP_NOT) {
		gen_choice(g, node, &one, &zero);
	} else {
		gen_operation(g, node);
	}
}

static void gen_variable_assignment(struct generator *g, const struct node *node)
{
	const struct variable *variable = node->left->variable;

	if (type_is_wide(&variable->type)) {
		/* Through a temporary, since the new value may be made from the old. */
		gen_copy(g, (struct slot){ variable->offset, &variable->type }, R_FRAME,
			 gen_temporary(g, node->right), &node->right->type);
		return;
	}
	if (node->op == OP_NONE)
		gen_number(g, node->right);
	else
		gen_operation(g, node);
	if (variable->is_declared)
		asm_extend(g->as, R0, variable->type.size * 8, variable->type.is_signed);
	asm_load(g->as, R1, R_FRAME, variable->offset);
	asm_store(g->as, R_FRAME, variable->offset, R0);
	if (node->postfix)
		asm_move(g->as, R0, R1);
}

static void gen_cast(struct generator *g, const struct node *node)
{
	if (cast_takes_bytes(node))
		asm_load(g->as, R0, R_FRAME, gen_place(g, node->left));
	else
		gen_pointer(g, node->left);
	asm_extend(g->as, R0, node->type.size * 8, node->type.is_signed);
}

static void gen_variable_or_memory(struct generator *g, const struct node *node)
{
	if (node_is_in_memory(node))
		gen_memory_number(g, node);
	else
		asm_load(g->as, R0, R_FRAME, gen_place(g, node));
}

void gen_number(struct generator *g, const struct node *node)
{
	int mark = g->frame_used;

	switch (node->is_constant ? NODE_INT : node->kind) {
	case NODE_INT:
		asm_constant(g->as, R0, node->value);
		break;
	case NODE_NAME:
	case NODE_CALL:
		node->builtin->gen(g, node);
		break;
	case NODE_ARGUMENT:
		g->position = node->position;
		gen_argument(g, node->argument);
		break;
	case NODE_MAP:
		gen_map_number(g, node);
		break;
	case NODE_UNARY:
	case NODE_BINARY:
		gen_operator(g, node);
		break;
	case NODE_IF:
	case NODE_TERNARY:
		if (node->type.kind == TYPE_VOID)
			gen_statement(g, node);
		else
			gen_choice(g, node->condition, node->left, node->right);
		break;
	case NODE_BLOCK:
		if (node->type.kind == TYPE_VOID)
			gen_statement(g, node);
		else
			gen_number(g, gen_until_result(g, node));
		break;
	case NODE_CAST:
		gen_cast(g, node);
		break;
	case NODE_ADDRESS:
		gen_address(g, node->left);
		break;
	case NODE_VARIABLE:
	case NODE_INDEX:
	case NODE_MEMBER:
		gen_variable_or_memory(g, node);
		break;
	case NODE_LET:
	case NODE_ASSIGN:
		if (node->left->kind == NODE_MAP)
			gen_map_assignment(g, node);
		else
			gen_variable_assignment(g, node);
		break;
	default: /* statements and wide values, which never come this way */
		break;
	}
	g->frame_used = mark;
}
