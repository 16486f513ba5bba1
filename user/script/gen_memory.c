/* Code that reads the traced program: its memory, and the arguments of a probe. */
#include "script/gen.h"
#include "script/probe.h"

/* Calls one of two helpers with the address in r3. Kernel addresses have the top bit set. */
static void gen_read_call(struct generator *g, enum bpf_func_id user, enum bpf_func_id kernel)
{
	label_t in_kernel = asm_label(g->as), done = asm_label(g->as);

	asm_branch_imm(g->as, BPF_JSLT, R3, 0, in_kernel);
	asm_call(g->as, user);
	asm_jump(g->as, done);
	asm_place(g->as, in_kernel);
	asm_call(g->as, kernel);
	asm_place(g->as, done);
}

/* r0 = the `bytes` at the address in r0, with anything above them. A failed read gives zero. */
static void gen_read_word(struct generator *g, u32 bytes)
{
	asm_move(g->as, R3, R0);
	asm_address(g->as, R1, R_FRAME, FRAME_WORD);
	asm_constant(g->as, R2, bytes);
	gen_read_call(g, BPF_FUNC_probe_read_user, BPF_FUNC_probe_read_kernel);
	asm_load(g->as, R0, R_FRAME, FRAME_WORD);
}

/*
 * Reads the string at the address in r0: at most `length` bytes, and no more than the number in the
 * temporary `limit`, if there is one.
 */
void gen_read_string(struct generator *g, int offset, u32 size, u32 length, int limit)
{
	struct assembler *as = g->as;

	asm_move(as, R3, R0);
	gen_zero(g, offset, size);
	if (limit) {
		label_t bounded = asm_label(as);

		asm_load(as, R2, R_FRAME, limit);
		asm_branch_imm(as, BPF_JLE, R2, (s32)length, bounded);
		/* A negative length, such as the result of a failed read(), gives nothing. */
		asm_alu_imm(as, BPF_ARSH, R2, 63);
		asm_alu_imm(as, BPF_XOR, R2, -1);
		asm_alu_imm(as, BPF_AND, R2, (s32)length);
		asm_place(as, bounded);
		asm_alu_imm(as, BPF_ADD, R2, 1);
	} else {
		asm_constant(as, R2, length + 1);
	}
	asm_address(as, R1, R_FRAME, offset);
	gen_read_call(g, BPF_FUNC_probe_read_user_str, BPF_FUNC_probe_read_kernel_str);
}

/* r0 = the address of an element, a member, or an argument that is a string. */
void gen_address(struct generator *g, const struct node *node)
{
	if (node->kind == NODE_ARGUMENT) {
		gen_argument(g, node->argument);
		return;
	}
	gen_number(g, node->left);
	if (node->kind == NODE_MEMBER) {
		asm_address(g->as, R0, R0, (int)(node->member.bit_offset / 8));
		return;
	}

	int base = gen_spill(g);

	gen_number(g, node->right);
	asm_alu_imm(g->as, BPF_MUL, R0, (s32)node->type.size);
	asm_load(g->as, R1, R_FRAME, base);
	asm_alu(g->as, BPF_ADD, R0, R1);
	g->frame_used = base;
}

void gen_memory_number(struct generator *g, const struct node *node)
{
	u32 bits = node->type.size * 8, skipped = 0;

	gen_address(g, node);
	if (!type_is_number(&node->type))
		return;
	if (node->kind == NODE_MEMBER && node->member.bits) {
		bits = node->member.bits;
		skipped = node->member.bit_offset % 8;
	}
	gen_read_word(g, (skipped + bits + 7) / 8);
	if (skipped)
		asm_alu_imm(g->as, BPF_RSH, R0, (s32)skipped);
	asm_extend(g->as, R0, bits, node->type.is_signed);
}

/* r0 = an address in the context, passed through memory so that the verifier allows arithmetic. */
static void gen_context_address(struct generator *g, int offset)
{
	asm_store(g->as, R_FRAME, FRAME_WORD, R_CONTEXT);
	asm_load(g->as, R0, R_FRAME, FRAME_WORD);
	asm_address(g->as, R0, R0, offset);
}

/*
 * The kernel refuses to attach a program to a tracepoint whose record is shorter than the program's
 * furthest load. So a program that serves several layouts reads them through a helper.
 */
static void gen_context_word(struct generator *g, int offset, u32 bytes, bool varies)
{
	if (g->program_type != BPF_PROG_TYPE_TRACEPOINT) {
		asm_load(g->as, R0, R_CONTEXT, offset);
	} else if (varies || offset % bytes) {
		gen_context_address(g, offset);
		gen_read_word(g, bytes);
	} else {
		asm_load_sized(g->as, bytes, R0, R_CONTEXT, offset);
	}
}

static void gen_operand_address(struct generator *g, const struct location *location)
{
	asm_constant(g->as, R0, location->displacement);
	asm_load(g->as, R1, R_CONTEXT, location->offset);
	asm_alu(g->as, BPF_ADD, R0, R1);
	if (location->scale) {
		asm_load(g->as, R1, R_CONTEXT, location->index_offset);
		asm_alu_imm(g->as, BPF_MUL, R1, location->scale);
		asm_alu(g->as, BPF_ADD, R0, R1);
	}
}

/* r0 = a field's value if it is a number, and its address if not. */
static void gen_field(struct generator *g, const struct field *field, bool varies)
{
	const struct location *location = &field->location;
	bool is_number = type_is_number(&field->type);

	switch (location->kind) {
	case LOCATION_CONTEXT:
		if (is_number)
			gen_context_word(g, location->offset, field->type.size, varies);
		else
			gen_context_address(g, location->offset);
		break;
	case LOCATION_DYNAMIC:
		gen_context_word(g, location->offset, 4, varies);
		asm_move(g->as, R1, R0);
		asm_alu_imm(g->as, BPF_AND, R1, 0xffff);
		gen_context_address(g, 0);
		asm_alu(g->as, BPF_ADD, R0, R1);
		break;
	case LOCATION_MEMORY:
		gen_operand_address(g, location);
		gen_read_word(g, field->type.size);
		break;
	case LOCATION_CONSTANT:
	case LOCATION_UNSUPPORTED:
		asm_constant(g->as, R0, location->displacement);
	}
	if (is_number)
		asm_extend(g->as, R0, field->type.size * 8, field->type.is_signed);
}

void gen_argument(struct generator *g, const struct argument *argument)
{
	struct assembler *as = g->as;
	const struct site *first = g->block->sites;
	label_t done = asm_label(as);

	if (argument->varies) {
		gen_site_row(g);
		asm_load_sized(as, 2, R0, R0, (int)(argument->index * sizeof(u16)));
	}
	for (const struct site *site = first->next; site; site = site->next) {
		if (site->variants[argument->index] != site->index)
			continue;

		label_t other = asm_label(as);

		asm_branch_imm(as, BPF_JNE, R0, (s32)site->index, other);
		gen_field(g, site_find_field(site, argument->name), true);
		asm_jump(as, done);
		asm_place(as, other);
	}
	gen_field(g, site_find_field(first, argument->name), argument->varies);
	asm_place(as, done);
}
