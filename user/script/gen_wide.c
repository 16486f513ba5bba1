/* Code for wide values, such as strings and tuples. Each is written out in full, padding included.
 */
#include "script/builtin.h"
#include "script/check.h"
#include "script/gen.h"

static struct slot element_slot(struct slot tuple, u32 index)
{
	return (struct slot){ tuple.offset + (int)type_element_offset(tuple.type, index),
			      &tuple.type->target[index] };
}

void gen_copy(struct generator *g, struct slot to, int base, int from, const struct type *type)
{
	int length = (int)type_slot_size(type);

	if (type->kind == TYPE_TUPLE) {
		for (u32 i = 0; i < type->count; i++)
			gen_copy(g, element_slot(to, i), base,
				 from + (int)type_element_offset(type, i), &type->target[i]);
		return;
	}
	for (int done = 0; done < length; done += 8) {
		asm_load(g->as, R1, base, from + done);
		asm_store(g->as, R_FRAME, to.offset + done, R1);
	}
	gen_zero(g, to.offset + length, type_slot_size(to.type) - length);
}

void gen_bytes(struct generator *g, const void *bytes, size_t count, int offset, u32 size)
{
	int done = 0;

	for (; (size_t)done < count; done += 8) {
		u64 word = 0;

		memcpy(&word, (const u8 *)bytes + done, MIN(count - done, sizeof(word)));
		asm_constant(g->as, R1, word);
		asm_store(g->as, R_FRAME, offset + done, R1);
	}
	gen_zero(g, offset + done, size - done);
}

/* A missing entry reads as zeros, and so as the empty string. */
static void gen_map_value(struct generator *g, const struct node *node, struct slot slot)
{
	label_t done = asm_label(g->as);

	gen_map_lookup(g, node);
	gen_zero(g, slot.offset, type_slot_size(slot.type));
	asm_branch_imm(g->as, BPF_JEQ, R0, 0, done);
	gen_copy(g,
		 (struct slot){ slot.offset,
				slot.type->kind == TYPE_TUPLE ? slot.type : &node->type },
		 R0, 0, &node->type);
	asm_place(g->as, done);
}

static void gen_choice(struct generator *g, const struct node *node, struct slot slot)
{
	label_t otherwise = asm_label(g->as), done = asm_label(g->as);

	gen_branch(g, node->condition, false, otherwise);
	gen_into(g, node->left, slot);
	asm_jump(g->as, done);
	asm_place(g->as, otherwise);
	gen_into(g, node->right, slot);
	asm_place(g->as, done);
}

static void gen_array_cast(struct generator *g, const struct node *node, struct slot slot)
{
	if (type_is_wide(&node->left->type)) {
		gen_address(g, node->left);
		gen_read_bytes(g, slot.offset, type_slot_size(slot.type), node->type.size);
		return;
	}
	gen_number(g, node->left);
	asm_extend(g->as, R0, node->type.size * 8, false);
	asm_store(g->as, R_FRAME, slot.offset, R0);
}

static void gen_variable_or_memory(struct generator *g, const struct node *node, struct slot slot)
{
	if (!node_is_in_memory(node)) {
		gen_copy(g, slot, R_FRAME, gen_place(g, node), &node->type);
		return;
	}
	gen_address(g, node);
	if (node->type.kind == TYPE_STRING)
		gen_read_string(g, slot.offset, type_slot_size(slot.type), node->type.size, 0);
	else
		gen_read_bytes(g, slot.offset, type_slot_size(slot.type), node->type.size);
}

/* The rest of a slot that is longer than the value needs. */
static void gen_padding(struct generator *g, struct slot slot, const struct type *type)
{
	u32 used = type_slot_size(type);

	gen_zero(g, slot.offset + (int)used, type_slot_size(slot.type) - used);
}

static void gen_wide(struct generator *g, const struct node *node, struct slot slot)
{
	u32 index = 0;

	switch (node->kind) {
	case NODE_STRING:
		gen_bytes(g, node->text, strlen(node->text), slot.offset,
			  type_slot_size(slot.type));
		break;
	case NODE_NAME:
	case NODE_CALL:
		node->builtin->gen_wide(g, node, slot.offset);
		gen_padding(g, slot, &node->type);
		break;
	case NODE_TUPLE:
		for (const struct node *each = node->args; each; each = each->next)
			gen_into(g, each, element_slot(slot, index++));
		break;
	case NODE_MAP:
		gen_map_value(g, node, slot);
		break;
	case NODE_IF:
	case NODE_TERNARY:
		gen_choice(g, node, slot);
		break;
	case NODE_BLOCK:
		gen_into(g, gen_until_result(g, node), slot);
		break;
	case NODE_CAST:
		gen_array_cast(g, node, slot);
		break;
	default:
		gen_variable_or_memory(g, node, slot);
	}
}

void gen_into(struct generator *g, const struct node *node, struct slot slot)
{
	int mark = g->frame_used;

	if (g->script->error || g->as->overflowed)
		return;
	if (type_is_wide(&node->type)) {
		gen_wide(g, node, slot);
	} else {
		gen_number(g, node);
		asm_store(g->as, R_FRAME, slot.offset, R0);
		/* ksym(0) can stand for a string. */
		gen_padding(g, slot, &node->type);
	}
	g->frame_used = mark;
}

int gen_temporary(struct generator *g, const struct node *node)
{
	int offset = gen_reserve(g, type_slot_size(&node->type));

	gen_into(g, node, (struct slot){ offset, &node->type });
	return offset;
}

int gen_place(struct generator *g, const struct node *node)
{
	if (node->kind == NODE_VARIABLE)
		return node->variable->offset;
	if ((node->kind == NODE_MEMBER || node->kind == NODE_INDEX) && !node_is_in_memory(node))
		return gen_place(g, node->left) +
		       (int)type_element_offset(&node->left->type, node->value);
	return gen_temporary(g, node);
}

/* Tuples are compared in one layout, since their strings may differ in length. */
static int gen_operand(struct generator *g, const struct node *node, const struct type *common)
{
	if (common->kind != TYPE_TUPLE)
		return gen_place(g, node);

	int offset = gen_reserve(g, type_slot_size(common));

	gen_into(g, node, (struct slot){ offset, common });
	return offset;
}

void gen_difference(struct generator *g, const struct node *left, const struct node *right,
		    u32 length)
{
	struct assembler *as = g->as;
	struct type common = left->type;
	int mark = g->frame_used;

	type_merge(g->script, &common, &right->type, &(bool){ false });

	int a = gen_operand(g, left, &common), b = gen_operand(g, right, &common);

	/* The shorter string ends in a NUL, and a buffer starts with its length. */
	if (common.kind != TYPE_TUPLE)
		length =
			MIN(length, MIN(type_slot_size(&left->type), type_slot_size(&right->type)));
	length = MIN(length, type_slot_size(&common));
	asm_constant(as, R0, 0);
	for (int done = 0; done < (int)length; done += 8) {
		asm_load(as, R1, R_FRAME, a + done);
		asm_load(as, R2, R_FRAME, b + done);
		asm_alu(as, BPF_XOR, R1, R2);
		asm_extend(as, R1, (length - done) * 8, false);
		asm_alu(as, BPF_OR, R0, R1);
	}
	g->frame_used = mark;
}
