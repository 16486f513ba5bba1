/* Builtins for strings and buffers. */
#include "script/builtin.h"
#include "script/check.h"
#include "script/gen.h"

/* The verifier follows each comparison of a word in strstr(). */
#define MAX_WORD_COMPARISONS 20000

/* The most that a length allows, if it is known now; otherwise `otherwise`. */
static u32 check_length(struct checker *c, struct node *length, u32 most, u32 otherwise)
{
	u64 value;

	if (!length)
		return otherwise;
	check_number(c, length);
	return node_constant(length, &value) ? MIN(MAX((s64)value, 0), most) : otherwise;
}

static void check_source(struct checker *c, const struct node *source)
{
	enum type_kind kind = source->type.kind;

	if (!type_is_number(&source->type) && kind != TYPE_ARRAY && kind != TYPE_STRING &&
	    kind != TYPE_UNKNOWN)
		check_fail(c, source, "an address");
}

static struct type check_str(struct checker *c, struct node *node)
{
	struct node *source = node->args;

	if (source->kind == NODE_INT && source->text)
		source->kind = NODE_STRING;

	struct type type = check_node(c, source);
	u32 length = check_length(c, source->next, SCRIPT_MAX_STRING - 1,
				  type.kind == TYPE_STRING ? type.size : c->script->max_string);

	check_source(c, source);
	return type.kind == TYPE_UNKNOWN ? type : type_string(length);
}

static void gen_str(struct generator *g, const struct node *node, int offset)
{
	const struct node *source = node->args, *length = source->next;
	int limit = 0;

	if (source->type.kind == TYPE_STRING && !length) {
		gen_into(g, source, (struct slot){ offset, &node->type });
		return;
	}
	if (length && !node_constant(length, &(u64){ 0 }))
		limit = gen_temporary(g, length);
	if (source->type.kind == TYPE_STRING)
		gen_plain_address(g, R_FRAME, gen_place(g, source));
	else
		gen_pointer(g, source);
	g->position = node->position;
	gen_read_string(g, offset, type_slot_size(&node->type), node->type.size, limit);
}

static struct type check_buf(struct checker *c, struct node *node)
{
	struct node *source = node->args;
	struct type type = check_node(c, source);
	u32 most = c->script->max_string + 1;

	if (type.kind != TYPE_RECORD)
		check_source(c, source);
	if (type_is_wide(&type) && type_memory_size(&type))
		most = MIN(type_memory_size(&type), SCRIPT_MAX_STRING);
	else if (!source->next && type.kind != TYPE_UNKNOWN)
		script_fail(c->script, node->position, "expected buf(ADDRESS, LENGTH)");
	if (type.kind == TYPE_UNKNOWN)
		return type;
	return (struct type){ TYPE_BUFFER,
			      .size = check_length(c, source->next, SCRIPT_MAX_STRING, most) };
}

static void gen_buf(struct generator *g, const struct node *node, int offset)
{
	struct assembler *as = g->as;
	const struct node *length = node->args->next;

	gen_zero(g, offset, type_slot_size(&node->type));
	if (length)
		gen_into(g, length, (struct slot){ offset, &length->type });
	else
		asm_store_imm(as, R_FRAME, offset, (s32)node->type.size);
	gen_pointer(g, node->args);
	asm_move(as, R3, R0);
	gen_bounded_length(g, offset, node->type.size);
	asm_store(as, R_FRAME, offset, R2);
	asm_address(as, R1, R_FRAME, offset + 8);
	g->position = node->position;
	gen_read_call(g, false);
}

static struct type check_strncmp(struct checker *c, struct node *node)
{
	check_string(c, node->args);
	check_string(c, node->args->next);
	node->value = check_constant(c, node->args->next->next, 0, INT32_MAX, "a length");
	return TYPE_INT64;
}

static void gen_strncmp(struct generator *g, const struct node *node)
{
	gen_difference(g, node->args, node->args->next, node->value);
	gen_truth(g->as);
}

static struct type check_strlen(struct checker *c, struct node *node)
{
	check_string(c, node->args);
	return TYPE_UINT64;
}

/* Copies a string of the frame to r1, where r2 bytes have room. r0 = the length of the copy. */
static void gen_copy_string(struct generator *g, int from)
{
	asm_address(g->as, R3, R_FRAME, from);
	asm_call(g->as, BPF_FUNC_probe_read_kernel_str);
	asm_alu_imm(g->as, BPF_ADD, R0, -1);
}

static void gen_strlen(struct generator *g, const struct node *node)
{
	int text = gen_place(g, node->args);
	u32 size = type_slot_size(&node->args->type);

	asm_address(g->as, R1, R_FRAME, gen_reserve(g, size));
	asm_constant(g->as, R2, size);
	gen_copy_string(g, text);
}

static struct type check_concat(struct checker *c, struct node *node)
{
	struct type left = check_string(c, node->args), right = check_string(c, node->args->next);

	if (left.kind == TYPE_UNKNOWN || right.kind == TYPE_UNKNOWN)
		return TYPE_NOT_KNOWN;
	return type_string(MIN(left.size + right.size,
			       MAX(MAX(left.size, right.size), c->script->max_string)));
}

/* The verifier cannot tell that the second part gets only what the first has left: hence `spare`.
 */
static void gen_concat(struct generator *g, const struct node *node, int offset)
{
	struct assembler *as = g->as;
	int left = gen_place(g, node->args), right = gen_place(g, node->args->next);
	u32 size = type_slot_size(&node->type);
	int spare = gen_reserve(g, 2 * size);

	asm_address(as, R1, R_FRAME, spare);
	asm_constant(as, R2, node->type.size + 1);
	gen_copy_string(g, left);
	asm_store(as, R_FRAME, FRAME_WORD, R0);
	gen_bounded_length(g, FRAME_WORD, node->type.size);
	asm_address(as, R1, R_FRAME, spare);
	asm_alu(as, BPF_ADD, R1, R2);
	asm_constant(as, R2, node->type.size + 1);
	gen_copy_string(g, right);
	gen_zero(g, offset, size);
	asm_address(as, R1, R_FRAME, offset);
	asm_constant(as, R2, node->type.size + 1);
	gen_copy_string(g, spare);
}

static struct type check_strstr(struct checker *c, struct node *node)
{
	struct type text = check_string(c, node->args), part = check_string(c, node->args->next);

	if ((u64)text.size * type_slot_size(&part) / 8 > MAX_WORD_COMPARISONS)
		script_fail(c->script, node->position,
			    "these strings are too long to search; give str() a length for one");
	return TYPE_INT64;
}

/* Fills `masks` with 0xff for each byte of the string at `text`, and with 0 for its padding. */
static void gen_masks(struct generator *g, int text, int masks, u32 size)
{
	struct assembler *as = g->as;

	asm_constant(as, R3, 0x7f7f7f7f7f7f7f7fULL);
	asm_constant(as, R4, 0x0101010101010101ULL);
	for (int at = 0; at < (int)size; at += 8) {
		/* The top bit of each byte of r1 says whether that byte is not zero. */
		asm_load(as, R1, R_FRAME, text + at);
		asm_move(as, R2, R1);
		asm_alu(as, BPF_AND, R2, R3);
		asm_alu(as, BPF_ADD, R2, R3);
		asm_alu(as, BPF_OR, R1, R2);
		asm_alu_imm(as, BPF_RSH, R1, 7);
		asm_alu(as, BPF_AND, R1, R4);
		asm_alu_imm(as, BPF_MUL, R1, 0xff);
		asm_store(as, R_FRAME, masks + at, R1);
	}
}

/*
 * It tries every start, from the last to the first, and keeps the latest that matched. Only the
 * loop itself branches, so the verifier has one path to follow.
 */
static void gen_strstr(struct generator *g, const struct node *node)
{
	struct assembler *as = g->as;
	const struct node *text = node->args, *part = text->next;
	u32 size = type_slot_size(&part->type);
	struct type padded = type_string(text->type.size + size);
	int haystack = gen_reserve(g, type_slot_size(&padded));

	gen_into(g, text, (struct slot){ haystack, &padded });

	int needle = gen_place(g, part), masks = gen_reserve(g, size);
	label_t next = asm_label(as);

	gen_masks(g, needle, masks, size);
	asm_store_imm(as, R_FRAME, FRAME_WORD, -1);
	asm_constant(as, R5, text->type.size);
	asm_place(as, next);
	asm_move(as, R4, R_FRAME);
	asm_alu(as, BPF_ADD, R4, R5);
	asm_constant(as, R0, 0);
	for (int at = 0; at < (int)size; at += 8) {
		asm_load(as, R1, R4, haystack + at);
		asm_load(as, R2, R_FRAME, masks + at);
		asm_alu(as, BPF_AND, R1, R2);
		asm_load(as, R2, R_FRAME, needle + at);
		asm_alu(as, BPF_XOR, R1, R2);
		asm_alu(as, BPF_OR, R0, R1);
	}
	/* r0 = all ones if they differ. The result stays then, and otherwise becomes r5. */
	asm_move(as, R1, R0);
	asm_alu_imm(as, BPF_NEG, R1, 0);
	asm_alu(as, BPF_OR, R0, R1);
	asm_alu_imm(as, BPF_ARSH, R0, 63);
	asm_load(as, R1, R_FRAME, FRAME_WORD);
	asm_alu(as, BPF_XOR, R1, R5);
	asm_alu(as, BPF_AND, R0, R1);
	asm_alu(as, BPF_XOR, R0, R5);
	asm_store(as, R_FRAME, FRAME_WORD, R0);
	asm_alu_imm(as, BPF_ADD, R5, -1);
	asm_branch_imm(as, BPF_JSGE, R5, 0, next);
	asm_load(as, R0, R_FRAME, FRAME_WORD);
}

const struct builtin string_builtins[] = {
	{ "str", "ADDRESS[, LENGTH]", 1, 2, check_str, .gen_wide = gen_str },
	{ "buf", "ADDRESS[, LENGTH]", 1, 2, check_buf, .gen_wide = gen_buf },
	{ "strncmp", "STRING, STRING, LENGTH", 3, 3, check_strncmp, .gen = gen_strncmp },
	{ "strlen", "STRING", 1, 1, check_strlen, .gen = gen_strlen },
	{ "strstr", "STRING, PART", 2, 2, check_strstr, .gen = gen_strstr },
	{ "str_concat", "STRING, STRING", 2, 2, check_concat, .gen_wide = gen_concat },
	{ 0 },
};
