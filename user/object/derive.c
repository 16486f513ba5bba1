/* Decodes the code that has no CFI, has the flow analysis solve it, and writes out the rules. */
#include "object/derive.h"

#include "arch/rule.h"
#include "object/code_rules.h"

/* Past this, code with frame pointers is left to them, as V8's builtins are. */
#define FRAMED_SIZE_LIMIT (1U << 20)
/* With more gaps than this, those that can be alignment are taken for that, and are not read. */
#define GAP_COUNT_LIMIT 8192
#define ALIGNMENT 16

#define SURVEY_SIZE (256U << 10)
#define SURVEY_BYTES_PER_PROLOGUE 8192

struct listing {
	struct derivation *derivation;
	VEC(struct node) nodes;
	VEC(struct address_range) unread; /* gaps past the limits */
	VEC(u8) run_sizes;		  /* of each instruction in the nodes that are runs */
	u64 bytes_left;
	bool joins_runs;
};

static bool is_filler(const struct instruction *in)
{
	return in->operation == OP_PADDING || in->operation == OP_TRAP;
}

/* Vector instructions, which are most of a codec's, leave the general registers alone. */
static bool changes_nothing(const struct instruction *in)
{
	return in->operation == OP_OTHER && !in->writes && !in->target;
}

/* Makes one node of a run of such instructions. The last node is the one that was just decoded. */
static void join_run(struct listing *listing, bool is_first)
{
	struct node *node = &listing->nodes.items[listing->nodes.count - 1];
	u8 size = node->instruction.size;

	if (!listing->joins_runs || !changes_nothing(&node->instruction))
		return;
	vec_push(&listing->run_sizes, size);
	if (!is_first && !node->flags && changes_nothing(&node[-1].instruction) &&
	    node[-1].instruction.size + size <= UINT8_MAX) {
		node[-1].instruction.size += size;
		listing->nodes.count--;
	}
}

/* Splits the runs that something leads into. It works from the end, so that nodes move only once.
 */
static void split_runs(struct listing *listing, u64 entry)
{
	AUTO_VEC VEC(u64) targets = { 0 };
	size_t from = listing->nodes.count, size_at = listing->run_sizes.count, target, to;
	struct node *nodes;

	vec_push(&targets, entry);
	vec_for_each(node, &listing->nodes) {
		if (node->instruction.target)
			vec_push(&targets, node->instruction.target);
	}
	vec_sort(&targets, compare_leading_u64);
	target = targets.count;
	vec_extend(&listing->nodes, targets.count);
	nodes = listing->nodes.items;
	for (to = listing->nodes.count; from--;) {
		struct node run = nodes[from];
		u64 start = run.instruction.address, at = start + run.instruction.size;

		while (changes_nothing(&run.instruction) &&
		       (at -= listing->run_sizes.items[--size_at]) > start) {
			while (target && targets.items[target - 1] > at)
				target--;
			if (!target || targets.items[target - 1] != at)
				continue;
			nodes[--to] = (struct node){ .instruction = run.instruction };
			nodes[to].instruction.address = at;
			nodes[to].instruction.size -= at - start;
			run.instruction.size = at - start;
		}
		nodes[--to] = run;
	}
	listing->nodes.count -= to;
	memmove(nodes, nodes + to, listing->nodes.count * sizeof(*nodes));
}

static void decode_gap(struct listing *listing, const struct address_range *gap, const u8 *code)
{
	const struct code_label *labels = listing->derivation->labels.items;
	size_t label_count = listing->derivation->labels.count, first = listing->nodes.count;
	size_t label = count_up_to(labels, label_count, sizeof(*labels), gap->start - 1);
	bool has_code = false, after_end = false, may_begin = true;

	for (u64 address = gap->start; address < gap->end;) {
		const u8 *bytes = code + (address - gap->start);
		u64 end = gap->end;
		struct node *node;

		if (listing->nodes.count >= NODE_LIMIT) {
			vec_push(&listing->unread, { address, gap->end });
			break;
		}
		node = vec_extend(&listing->nodes, 1);
		for (; label < label_count && labels[label].address <= address; label++)
			node->flags |= labels[label].is_global ? NODE_ENTRY : NODE_LABEL;
		/* Data between functions must not swallow the start of the next one. */
		if (label < label_count)
			end = MIN(end, labels[label].address);
		node->instruction =
			instruction_decode_in_section(bytes, end - address, address, after_end);
		if (code_builds_frame(bytes, end - address))
			node->flags |= NODE_BUILDS_FRAME;
		if (may_begin && code_is_stub(bytes, end - address))
			node->flags |= NODE_STUB;
		after_end = !instruction_falls_through(&node->instruction);
		may_begin = after_end || node->instruction.operation == OP_PADDING;
		has_code |= !is_filler(&node->instruction);
		address += node->instruction.size;
		join_run(listing, listing->nodes.count == first + 1);
	}
	if (has_code)
		listing->nodes.items[first].flags |= NODE_FIRST;
	else
		listing->nodes.count = first;
}

/* Judges a large piece of code by how many prologues a part of it has. */
static bool keeps_frame_pointers(const struct elf_file *file, const struct address_range *gap)
{
	u64 size = MIN(gap->end - gap->start, SURVEY_SIZE), found = 0;
	AUTO_FREE u8 *code = xreallocarray(NULL, size, 1);

	if (!elf_file_read_at(file, (gap->start + gap->end - size) / 2, code, size))
		return false;
	for (u64 at = 0; at < size; at++)
		found += code_builds_frame(code + at, size - at);
	return found > size / SURVEY_BYTES_PER_PROLOGUE;
}

static void read_gap(struct listing *listing, const struct address_range *gap)
{
	const struct elf_file *file = listing->derivation->file;
	u64 size = gap->end - gap->start, offset = 0;
	AUTO_BLOB struct blob code = { 0 };

	if (listing->derivation->gaps.count > GAP_COUNT_LIMIT && size < ALIGNMENT &&
	    gap->end % ALIGNMENT == 0)
		return;
	if (elf_file_locate(file, gap->start, &offset) < size)
		return;
	if (size > FRAMED_SIZE_LIMIT && keeps_frame_pointers(file, gap))
		return;
	if (size > listing->bytes_left || listing->nodes.count >= NODE_LIMIT) {
		vec_push(&listing->unread, *gap);
		return;
	}
	listing->bytes_left -= size;
	code = elf_file_load(file, offset, size);
	if (code.size)
		decode_gap(listing, gap, code.data);
}

static bool starts_function(const struct node *node)
{
	return node->flags & (NODE_FIRST | NODE_ENTRY | NODE_LABEL | NODE_FUNCTION);
}

static void write_unread(struct cfi_builder *builder, const struct address_range *gap)
{
	cfi_builder_add(builder, &builder->upper, gap->start, cfi_rule_of_kind(CFI_UNSUPPORTED));
	cfi_builder_add(builder, &builder->upper, gap->end, cfi_rule_of_kind(CFI_NONE));
}

/*
 * To avoid a fault of some processors, a linker moves a load or store out of its function. It puts
 * a jump in its place, and one back after it.
 */
static bool is_moved_instruction(const struct listing *listing, const struct node *node)
{
	const struct instruction *in = &node->instruction, *back = &node[1].instruction;
	u8 code[sizeof(u32)];
	struct instruction out;

	if (node + 1 == listing->nodes.items + listing->nodes.count || back->operation != OP_JUMP ||
	    node[1].target != NO_PLACE || in->size != sizeof(code) || back->size != sizeof(code) ||
	    !elf_file_read_at(listing->derivation->file, back->target - sizeof(code), code,
			      sizeof(code)))
		return false;
	out = instruction_decode(code, sizeof(code), back->target - sizeof(code));
	return out.operation == OP_JUMP && out.target == in->address;
}

/* A function may begin with a nop, in place of a mark for branches. That looks like padding. */
static void extend_entries(struct listing *listing)
{
	struct node *nodes = listing->nodes.items;

	for (size_t i = 1; i < listing->nodes.count; i++) {
		if (nodes[i].flags & NODE_FUNCTION && !(nodes[i].flags & NODE_FIRST) &&
		    cfi_rule_is_entry(&nodes[i].rule) &&
		    nodes[i - 1].instruction.operation == OP_PADDING &&
		    nodes[i - 1].rule.kind == CFI_NONE)
			nodes[i - 1].rule = nodes[i].rule;
	}
}

static void write_rules(struct listing *listing)
{
	struct cfi_builder *builder = listing->derivation->builder;
	bool keeps_frame = false;
	size_t unread = 0;

	vec_for_each(node, &listing->nodes) {
		const struct instruction *in = &node->instruction;
		const struct node *end = listing->nodes.items + listing->nodes.count;
		struct cfi_rule rule = node->rule;

		while (unread < listing->unread.count &&
		       listing->unread.items[unread].start < in->address)
			write_unread(builder, &listing->unread.items[unread++]);
		keeps_frame =
			node->flags & NODE_BUILDS_FRAME || (keeps_frame && !starts_function(node));
		if (rule.kind == CFI_NONE && !keeps_frame && !is_filler(in))
			rule = cfi_rule_of_kind(CFI_UNSUPPORTED);
		if (is_moved_instruction(listing, node))
			rule = cfi_builder_lower_rule(builder,
						      node[1].instruction.target - in->size);
		else if (node > listing->nodes.items && is_moved_instruction(listing, node - 1))
			rule = cfi_builder_lower_rule(builder, in->target);
		/* The walk looks one byte before the trampoline, where no instruction can begin. */
		if (HAS_LINK_REGISTER && in->operation == OP_SIGRETURN && rule.kind == CFI_SIGNAL &&
		    in->address > builder->base)
			cfi_builder_add(builder, &builder->upper, in->address - 1, rule);
		cfi_builder_add(builder, &builder->upper, in->address, rule);
		if (node + 1 == end || node[1].flags & NODE_FIRST)
			cfi_builder_add(builder, &builder->upper, in->address + in->size,
					cfi_rule_of_kind(CFI_NONE));
	}
	while (unread < listing->unread.count)
		write_unread(builder, &listing->unread.items[unread++]);
}

static void list_functions(struct listing *listing)
{
	struct derivation *derivation = listing->derivation;
	struct address_range *function = NULL;

	vec_for_each(node, &listing->nodes) {
		if (!function || starts_function(node)) {
			function = vec_extend(&derivation->functions, 1);
			function->start = node->instruction.address;
		}
		function->end = node->instruction.address + node->instruction.size;
	}
}

void derive_rules(struct derivation *derivation)
{
	struct listing listing = {
		.derivation = derivation,
		.bytes_left = DECODE_SIZE_LIMIT,
		.joins_runs = true,
	};
	u64 entry_address = derivation->file->header.e_entry;
	u32 entry;

	if (!derivation->gaps.count)
		return;
	vec_sort(&derivation->labels, compare_leading_u64);
	vec_for_each(gap, &derivation->gaps)
		read_gap(&listing, gap);
	split_runs(&listing, entry_address);
	entry = node_find(listing.nodes.items, listing.nodes.count, entry_address);
	if (entry_address && entry != NO_PLACE)
		listing.nodes.items[entry].flags |= NODE_PROGRAM_ENTRY;
	nodes_find_rules(listing.nodes.items, listing.nodes.count);
	if (HAS_LINK_REGISTER)
		extend_entries(&listing);
	list_functions(&listing);
	if (derivation->builder)
		write_rules(&listing);
	vec_free(&listing.nodes);
	vec_free(&listing.unread);
	vec_free(&listing.run_sizes);
}

struct cfi_table *derive_function(const u8 *code, size_t size, u64 address)
{
	struct listing listing = { .derivation = &(struct derivation){ 0 } };
	struct cfi_table *table = NULL;
	struct cfi_builder builder;

	if (!size || code_builds_frame(code, size))
		return NULL;
	decode_gap(&listing, &(struct address_range){ address, address + size }, code);
	if (listing.nodes.count &&
	    nodes_find_function_rules(listing.nodes.items, listing.nodes.count)) {
		cfi_builder_init(&builder, address);
		vec_for_each(node, &listing.nodes)
			cfi_builder_add(&builder, &builder.upper, node->instruction.address,
					node->rule);
		cfi_builder_finish(&builder, &table);
		cfi_builder_deinit(&builder);
	}
	vec_free(&listing.nodes);
	vec_free(&listing.unread);
	return table;
}
