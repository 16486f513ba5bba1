/* Code that reads the traced program: its memory, and the arguments of a probe. */
#include "script/check.h"
#include "script/gen.h"
#include "script/probe.h"

/* The counter of failed reads for the place in the script that is being compiled. */
static int failure_counter(struct generator *g)
{
	__auto_type places = &g->script->read_places;
	size_t index = 0;

	while (index < places->count && places->items[index] != g->position)
		index++;
	if (index == READ_PLACES)
		index--;
	else if (index == places->count)
		vec_push(places, g->position);
	return CONTROL(failed_reads) + (int)(index * sizeof(u64));
}

/* Kernel addresses have the top bit set. A helper that fails leaves zeros. */
void gen_read_call(struct generator *g, bool is_string)
{
	struct assembler *as = g->as;
	label_t in_kernel = asm_label(as), called = asm_label(as), done = asm_label(as);

	asm_branch_imm(as, BPF_JSLT, R3, 0, in_kernel);
	asm_call(as, is_string ? BPF_FUNC_probe_read_user_str : BPF_FUNC_probe_read_user);
	asm_jump(as, called);
	asm_place(as, in_kernel);
	asm_call(as, is_string ? BPF_FUNC_probe_read_kernel_str : BPF_FUNC_probe_read_kernel);
	asm_place(as, called);
	asm_branch_imm(as, BPF_JSGE, R0, 0, done);
	gen_count(g, failure_counter(g));
	asm_place(as, done);
}

void gen_read_bytes(struct generator *g, int offset, u32 size, u32 bytes)
{
	asm_move(g->as, R3, R0);
	gen_zero(g, offset + (int)(bytes & ~7U), size - (bytes & ~7U));
	asm_address(g->as, R1, R_FRAME, offset);
	asm_constant(g->as, R2, bytes);
	gen_read_call(g, false);
}

void gen_read_word(struct generator *g, u32 bytes)
{
	gen_read_bytes(g, FRAME_WORD, bytes & ~7U, bytes);
	asm_load(g->as, R0, R_FRAME, FRAME_WORD);
}

void gen_bounded_length(struct generator *g, int temporary, u32 most)
{
	struct assembler *as = g->as;
	label_t bounded = asm_label(as);

	asm_load(as, R2, R_FRAME, temporary);
	asm_branch_imm(as, BPF_JLE, R2, (s32)most, bounded);
	/* A negative length, such as the result of a failed read(), gives nothing. */
	asm_alu_imm(as, BPF_ARSH, R2, 63);
	asm_alu_imm(as, BPF_XOR, R2, -1);
	asm_alu_imm(as, BPF_AND, R2, (s32)most);
	asm_place(as, bounded);
}

void gen_read_string(struct generator *g, int offset, u32 size, u32 length, int limit)
{
	struct assembler *as = g->as;

	asm_move(as, R3, R0);
	gen_zero(g, offset, size);
	if (limit) {
		gen_bounded_length(g, limit, length);
		asm_alu_imm(as, BPF_ADD, R2, 1);
	} else {
		asm_constant(as, R2, length + 1);
	}
	asm_address(as, R1, R_FRAME, offset);
	gen_read_call(g, true);
}

/* It goes through memory, after which the verifier allows arithmetic on it. */
void gen_plain_address(struct generator *g, int base, int offset)
{
	asm_store(g->as, R_FRAME, FRAME_WORD, base);
	asm_load(g->as, R0, R_FRAME, FRAME_WORD);
	asm_address(g->as, R0, R0, offset);
}

void gen_pointer(struct generator *g, const struct node *node)
{
	if (type_is_wide(&node->type))
		gen_address(g, node);
	else
		gen_number(g, node);
}

static void gen_element_address(struct generator *g, const struct node *node)
{
	struct assembler *as = g->as;
	const struct type *container = &node->left->type;

	gen_pointer(g, node->left);

	int base = gen_spill(g);

	gen_number(g, node->right);
	/* Past the end of one of our strings, its last NUL is read. */
	if (container->kind == TYPE_STRING && !node_is_in_memory(node->left)) {
		label_t inside = asm_label(as);

		asm_branch_imm(as, BPF_JLE, R0, (s32)container->size, inside);
		asm_constant(as, R0, container->size);
		asm_place(as, inside);
	}
	asm_alu_imm(as, BPF_MUL, R0, (s32)type_memory_size(&node->type));
	asm_load(as, R1, R_FRAME, base);
	asm_alu(as, BPF_ADD, R0, R1);
}

void gen_address(struct generator *g, const struct node *node)
{
	if (!node_is_in_memory(node)) {
		gen_plain_address(g, R_FRAME, gen_place(g, node));
	} else if (node->kind == NODE_ARGUMENT) {
		g->position = node->position;
		gen_argument(g, node->argument);
	} else if (node->kind == NODE_MEMBER) {
		gen_pointer(g, node->left);
		asm_address(g->as, R0, R0, (int)(node->member->bit_offset / 8));
	} else {
		gen_element_address(g, node);
	}
	g->position = node->position;
}

void gen_memory_number(struct generator *g, const struct node *node)
{
	u32 bits = node->type.size * 8, skipped = 0;

	gen_address(g, node);
	if (node->kind == NODE_MEMBER && node->member->bits) {
		bits = node->member->bits;
		skipped = node->member->bit_offset % 8;
	}
	gen_read_word(g, (skipped + bits + 7) / 8);
	if (skipped)
		asm_alu_imm(g->as, BPF_RSH, R0, (s32)skipped);
	asm_extend(g->as, R0, bits, node->type.is_signed);
}

/*
 * The kernel refuses to attach a program to a tracepoint whose record is shorter than the program's
 * furthest load. So a program that serves several layouts reads them through a helper. So does an
 * fentry, whose pointers the verifier would otherwise keep track of, or refuse.
 */
static void gen_context_word(struct generator *g, int offset, u32 bytes, bool varies)
{
	bool is_tracepoint = g->program_type == BPF_PROG_TYPE_TRACEPOINT;

	if (g->program_type == BPF_PROG_TYPE_TRACING ||
	    (is_tracepoint && (varies || offset % bytes))) {
		gen_plain_address(g, R_CONTEXT, offset);
		gen_read_word(g, bytes);
	} else {
		asm_load_sized(g->as, is_tracepoint ? bytes : 8, R0, R_CONTEXT, offset);
	}
}

static void gen_operand_address(struct generator *g, const struct location *location)
{
	asm_constant(g->as, R0, location->displacement);
	asm_load(g->as, R1, R_CONTEXT, location->offset);
	asm_alu(g->as, BPF_ADD, R0, R1);
	if (location->scale) {
		asm_load(g->as, R1, R_CONTEXT, location->index_offset);
		if (location->index_is_32_bits)
			asm_extend(g->as, R1, 32, location->index_is_signed);
		asm_alu_imm(g->as, BPF_MUL, R1, location->scale);
		asm_alu(g->as, BPF_ADD, R0, R1);
	}
}

/* r0 = the address of a temporary in which the pieces are put together. */
static void gen_pieces(struct generator *g, const struct field *field)
{
	struct assembler *as = g->as;
	int whole = gen_reserve(g, type_slot_size(&field->type));

	gen_zero(g, whole, type_slot_size(&field->type));
	for (u32 i = 0; i < field->location.piece_count; i++) {
		const struct location_piece *piece = &field->location.pieces[i];
		int word = whole + (int)(piece->start & ~7U);

		asm_load(as, R0, R_CONTEXT, piece->offset);
		asm_extend(as, R0, piece->size * 8, false);
		asm_alu_imm(as, BPF_LSH, R0, (s32)(piece->start % 8 * 8));
		asm_load(as, R1, R_FRAME, word);
		asm_alu(as, BPF_OR, R0, R1);
		asm_store(as, R_FRAME, word, R0);
	}
	gen_plain_address(g, R_FRAME, whole);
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
			gen_plain_address(g, R_CONTEXT, location->offset);
		break;
	case LOCATION_DYNAMIC:
		gen_context_word(g, location->offset, 4, varies);
		asm_move(g->as, R1, R0);
		asm_alu_imm(g->as, BPF_AND, R1, 0xffff);
		gen_plain_address(g, R_CONTEXT, 0);
		asm_alu(g->as, BPF_ADD, R0, R1);
		break;
	case LOCATION_MEMORY:
	case LOCATION_ADDRESS:
		gen_operand_address(g, location);
		if (is_number && location->kind == LOCATION_MEMORY)
			gen_read_word(g, field->type.size);
		break;
	case LOCATION_PIECES:
		gen_pieces(g, field);
		break;
	case LOCATION_CONSTANT:
	case LOCATION_UNSUPPORTED:
		asm_constant(g->as, R0, location->displacement);
	}
	if (is_number)
		asm_extend(g->as, R0, field->type.size * 8, field->type.is_signed);
}

static const struct field *field_at(const struct site *site, const struct argument *argument)
{
	return site_find_field(site, argument->name, argument->in_record);
}

/* Whether the site is the first of this program that keeps the argument where it does. */
static bool starts_variant(const struct generator *g, const struct site *site,
			   const struct argument *argument)
{
	const struct site *first = g->site;

	if (!gen_serves(g, site))
		return false;
	while (!gen_serves(g, first) ||
	       first->variants[argument->index] != site->variants[argument->index])
		first = first->next;
	return first == site;
}

void gen_argument(struct generator *g, const struct argument *argument)
{
	struct assembler *as = g->as;
	label_t done = asm_label(as);
	bool varies = argument->varies && g->program_type != BPF_PROG_TYPE_TRACING;

	if (varies) {
		gen_site_row(g);
		asm_load_sized(as, 2, R0, R0, (int)(argument->index * sizeof(u16)));
	}
	for (const struct site *site = g->site->next; varies && site; site = site->next) {
		if (!starts_variant(g, site, argument))
			continue;

		label_t other = asm_label(as);

		asm_branch_imm(as, BPF_JNE, R0, site->variants[argument->index], other);
		gen_field(g, field_at(site, argument), true);
		asm_jump(as, done);
		asm_place(as, other);
	}
	gen_field(g, field_at(g->site, argument), varies);
	asm_place(as, done);
}
