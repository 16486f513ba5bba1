/* Code for strings. Each is written out in full, padding included. */
#include <string.h>

#include "base/util.h"
#include "script/builtin.h"
#include "script/gen.h"

static void gen_literal(struct generator *g, const char *text, int offset, u32 size)
{
	size_t length = strlen(text);
	int done = 0;

	for (; (size_t)done < length; done += 8) {
		u64 word = 0;

		memcpy(&word, text + done, MIN(length - done, sizeof(word)));
		asm_constant(g->as, R1, word);
		asm_store(g->as, R_FRAME, offset + done, R1);
	}
	gen_zero(g, offset + done, size - done);
}

static void gen_str(struct generator *g, const struct node *node, int offset, u32 size)
{
	const struct node *source = node->args, *length = source->next;
	int limit = 0;

	if (source->type.kind == TYPE_STRING && !length) {
		gen_string(g, source, offset, size);
		return;
	}
	if (length && length->kind != NODE_INT)
		limit = gen_temporary(g, length);
	if (source->type.kind == TYPE_STRING) {
		/* Through memory, so that the verifier takes the address for a plain number. */
		asm_address(g->as, R0, R_FRAME, gen_temporary(g, source));
		asm_load(g->as, R0, R_FRAME, gen_spill(g));
	} else {
		gen_number(g, source);
	}
	gen_read_string(g, offset, size, node->type.size, limit);
}

static void gen_builtin_string(struct generator *g, const struct node *node, int offset, u32 size)
{
	if (node->builtin->id == BUILTIN_STR) {
		gen_str(g, node, offset, size);
	} else if (node->builtin->id == BUILTIN_COMM) {
		gen_zero(g, offset, size);
		asm_address(g->as, R1, R_FRAME, offset);
		asm_constant(g->as, R2, node->type.size + 1);
		asm_call(g->as, BPF_FUNC_get_current_comm);
	} else {
		bool whole = node->builtin->id == BUILTIN_PROBE;

		gen_site_row(g);
		gen_copy(g, offset, size, R0,
			 whole ? (int)SITE_ROW_NAME : (int)site_row_function(g->script),
			 &node->type);
	}
}

/* A missing entry reads as the empty string. */
static void gen_map_string(struct generator *g, const struct node *node, int offset, u32 size)
{
	label_t done = asm_label(g->as);

	gen_map_lookup(g, node);
	gen_zero(g, offset, size);
	asm_branch_imm(g->as, BPF_JEQ, R0, 0, done);
	gen_copy(g, offset, type_slot_size(&node->type), R0, 0, &node->type);
	asm_place(g->as, done);
}

static void gen_choice(struct generator *g, const struct node *node, int offset, u32 size)
{
	label_t otherwise = asm_label(g->as), done = asm_label(g->as);

	gen_branch(g, node->condition, false, otherwise);
	gen_string(g, node->left, offset, size);
	asm_jump(g->as, done);
	asm_place(g->as, otherwise);
	gen_string(g, node->right, offset, size);
	asm_place(g->as, done);
}

void gen_string(struct generator *g, const struct node *node, int offset, u32 size)
{
	int mark = g->frame_used;

	switch (node->kind) {
	case NODE_STRING:
		gen_literal(g, node->text, offset, size);
		break;
	case NODE_NAME:
	case NODE_CALL:
		gen_builtin_string(g, node, offset, size);
		break;
	case NODE_VARIABLE:
		gen_copy(g, offset, size, R_FRAME, node->variable->offset, &node->type);
		break;
	case NODE_MAP:
		gen_map_string(g, node, offset, size);
		break;
	case NODE_TERNARY:
		gen_choice(g, node, offset, size);
		break;
	default:
		gen_address(g, node);
		gen_read_string(g, offset, size, node->type.size, 0);
	}
	g->frame_used = mark;
}

void gen_string_difference(struct generator *g, const struct node *left, const struct node *right,
			   u32 length)
{
	struct assembler *as = g->as;
	int a = gen_temporary(g, left), b = gen_temporary(g, right);

	/* The shorter slot ends in a NUL, so nothing past it can matter. */
	length = MIN(length, type_slot_size(&left->type));
	length = MIN(length, type_slot_size(&right->type));
	asm_constant(as, R0, 0);
	for (int done = 0; done < (int)length; done += 8) {
		asm_load(as, R1, R_FRAME, a + done);
		asm_load(as, R2, R_FRAME, b + done);
		asm_alu(as, BPF_XOR, R1, R2);
		asm_extend(as, R1, (length - done) * 8, false);
		asm_alu(as, BPF_OR, R0, R1);
	}
	g->frame_used = a;
}
