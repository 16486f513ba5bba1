#include "kernel/uprobe_results.h"

#include "kernel/uprobe_place.h"
#include "object/code_target.h"

#define NODE_LIMIT (1 << 17)
#define PASS_LIMIT 64

/* Sets of registers have a bit for each, and this one for a result that is sure to be zero. */
#define IS_ZERO (1ULL << RESULT_ZERO)
/* On a path that never returns, any register is as good as another. */
#define NEVER_RETURNS (~0ULL)

struct result_node;

/* A way on from an instruction. */
struct way {
	struct result_node *node;
	u64 holders; /* as in a node; for a way that leads to none */
};

/* To a function that returns its first argument. */
static const struct way first_argument = { .holders = 1ULL << CALL_ARGUMENT(0) };

struct result_node {
	struct instruction in;
	struct way ways[2]; /* the next instruction or a jump's target, and a branch's target */
	u64 holders;	    /* the registers that, before it, hold what the function will return */
	u8 zeroed;
	bool calls_copier;
	bool is_followed;
};

struct result_search {
	struct probe_file *file;
	enum result_kind kind;
	struct code_walk walk;
	struct hashmap nodes;		 /* by address */
	VEC(struct result_node *) order; /* as they were found */
	VEC(struct result_node *) pending;
	result_place_list *out;
};

static void result_search_deinit(struct result_search *s)
{
	code_walk_deinit(&s->walk);
	hashmap_deinit_and_free(&s->nodes);
	vec_free(&s->order);
	vec_free(&s->pending);
}

bool uprobe_find_frame(struct probe_file *file, u64 address, struct call_place *out)
{
	const struct cfi_rule *rule = file_code_rule(&file->code, address);
	bool is_in_register = arch_returns_by_register(rule);
	s64 slot = is_in_register ? 0 : (s64)arch_return_slot(rule, 0);

	*out = (struct call_place){
		.frame_offset = rule->offset,
		.frame_register = rule->cfa_register,
		.return_register = is_in_register ? arch_return_register(rule) : PLACE_NOTHING,
		.return_offset = (s16)slot,
	};
	return rule->kind == CFI_OFFSET && slot == out->return_offset;
}

/* NULL unless an instruction is proven to be there. */
static struct result_node *node_at(struct result_search *s, u64 address)
{
	struct result_node *node = hashmap_get(&s->nodes, address);
	const struct code_part *part;

	if (node || s->order.count == NODE_LIMIT || !code_walk_proves(&s->walk, address))
		return node;
	part = file_code_part(&s->file->code, address);
	if (!part)
		return NULL;
	node = xcalloc(1, sizeof(*node));
	node->in = code_part_decode(part, address);
	node->zeroed = arch_zeroed_register(code_part_at(part, address), node->in.size);
	node->holders = node->ways[0].holders = node->ways[1].holders = NEVER_RETURNS;
	vec_push(&s->order, node);
	return hashmap_put(&s->nodes, address)->pointer = node;
}

/* These return their first argument. */
static bool is_copier(struct result_search *s, struct code_pointer target)
{
	static const char *const names[] = { "memset", "memcpy", "memmove" };
	struct object_symbol symbol;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (code_target_is_named(target, names[i]) ||
		    (target.kind == POINTER_RESOLVED &&
		     object_find_symbol(s->file->object, names[i], &symbol) &&
		     symbol.address == target.address))
			return true;
	}
	return false;
}

/* Compilers pad the code after such a call, so only those that padding follows are examined. */
static bool never_returns(struct result_search *s, const struct code_part *part,
			  const struct instruction *call, struct code_pointer target)
{
	CLEANUP(code_walk_deinit) struct code_walk callee = { .code = &s->file->code };
	u64 next = call->address + call->size;

	if (next == part->end || code_target_is_named(target, "abort") ||
	    code_target_is_named(target, "__stack_chk_fail"))
		return true;
	if (target.kind != POINTER_ADDRESS || !target.address || !uprobe_is_padding(s->file, next))
		return false;
	code_walk_function(&callee, target.address);
	return !callee.returns.count && !callee.imports.count && !callee.obstacle;
}

static struct way way_to(struct result_search *s, struct code_pointer target)
{
	if (is_copier(s, target))
		return first_argument;
	return (struct way){ .node = node_at(s, code_target_address(&s->file->code, target)) };
}

/*
 * musl ends each system call with a jump to one function, which sets errno or returns its argument.
 * A probe in there would stop every system call.
 */
static bool passes_on_kernels_result(struct result_search *s, const struct code_part *part,
				     const struct instruction *jump)
{
	const struct code_part *callee = file_code_part(&s->file->code, jump->target);
	struct instruction in = { 0 };

	if (s->kind != RESULT_OF_KERNEL || !callee || callee == part ||
	    callee->start != jump->target)
		return false;
	for (u64 at = part->start; at < part->end && in.operation != OP_SYSCALL; at += in.size)
		in = code_part_decode(part, at);
	return in.operation == OP_SYSCALL;
}

static void link_node(struct result_search *s, struct result_node *node)
{
	const struct instruction *in = &node->in;
	const struct code_part *part = file_code_part(&s->file->code, in->address);
	struct code_pointer target = code_target(&s->file->code, part, in);

	switch (in->operation) {
	case OP_RETURN:
		node->ways[0].holders = 1ULL << CALL_RESULT;
		return;
	case OP_TRAP:
		return;
	case OP_JUMP:
		node->ways[0] =
			passes_on_kernels_result(s, part, in) ? first_argument : way_to(s, target);
		return;
	case OP_JUMP_IMPORT:
	case OP_JUMP_INDIRECT:
	case OP_INVALID:
		node->ways[0] = way_to(s, target);
		return;
	case OP_BRANCH:
		node->ways[1] = way_to(s, target);
		break;
	case OP_CALL:
		node->calls_copier = is_copier(s, target);
		if (never_returns(s, part, in, target))
			return;
		break;
	default:
		break;
	}
	node->ways[0] = (struct way){ .node = node_at(s, in->address + in->size) };
}

static u64 holders_on(struct way way)
{
	return way.node ? way.node->holders : way.holders;
}

/* Which registers hold the result before an instruction, given those that do after it. */
static u64 holders_before(const struct result_node *node, u64 after)
{
	const struct instruction *in = &node->in;
	u64 kept = after & ~(u64)instruction_written_registers(in);

	if (after == NEVER_RETURNS)
		return after;
	if (node->zeroed != NO_REGISTER && after >> node->zeroed & 1)
		return IS_ZERO;
	switch (in->operation) {
	case OP_SUM:
		return kept | (u64)(!in->offset && after >> in->to & 1) << in->from;
	case OP_CALL:
	case OP_SYSCALL:
		return (after & (SAVED_MASK | IS_ZERO)) |
		       (u64)(node->calls_copier && after >> CALL_RESULT & 1) << CALL_ARGUMENT(0);
	default:
		return kept;
	}
}

static bool find_holders(struct result_search *s)
{
	for (int pass = 0; pass < PASS_LIMIT; pass++) {
		bool has_changed = false;

		for (size_t i = s->order.count; i--;) {
			struct result_node *node = s->order.items[i];
			u64 after = holders_on(node->ways[0]) & holders_on(node->ways[1]);
			u64 before = holders_before(node, after) & node->holders;

			has_changed |= before != node->holders;
			node->holders = before;
		}
		if (!has_changed)
			return true;
	}
	return false;
}

static u8 one_of(u64 holders)
{
	holders &= holders == NEVER_RETURNS ? 0 : ~(1ULL << REG_SP);
	return holders ? __builtin_ctzll(holders) : RESULT_UNKNOWN;
}

static bool can_probe(struct result_search *s, const struct result_node *node)
{
	struct call_place call;

	return node->in.operation != OP_CALL && node->in.operation != OP_PADDING &&
	       uprobe_fitness(s->file, node->in.address) == PROBE_FITS &&
	       uprobe_find_frame(s->file, node->in.address, &call);
}

static bool is_cheap_jump(struct result_search *s, const struct result_node *node)
{
	u8 operation = node->in.operation;

	return (operation == OP_JUMP || operation == OP_BRANCH || operation == OP_RETURN) &&
	       uprobe_is_emulated(s->file, node->in.address) && can_probe(s, node);
}

/* Whether the code runs straight on to a jump, a branch or a return that is cheap to probe. */
static bool reaches_cheap_jump(struct result_search *s, const struct result_node *node)
{
	while (node && node->in.operation != OP_BRANCH && instruction_falls_through(&node->in))
		node = node->ways[0].node;
	return node && is_cheap_jump(s, node);
}

static void follow(struct result_search *s, struct result_node *node)
{
	if (!node || node->is_followed || node->holders == NEVER_RETURNS)
		return;
	node->is_followed = true;
	vec_push(&s->pending, node);
}

/*
 * Where only one way of a branch has the result, a probe would also stop the calls that take the
 * other. So it is set there only as the last chance for a block. A zero means failure, which is
 * rare.
 */
static bool is_worth_a_probe(struct result_search *s, const struct result_node *jump)
{
	bool knows_both = holders_on(jump->ways[0]) && holders_on(jump->ways[1]);
	struct way known = jump->ways[!holders_on(jump->ways[0])];

	return knows_both ||
	       (one_of(holders_on(known)) < RESULT_UNKNOWN && !reaches_cheap_jump(s, known.node));
}

static void choose_at(struct result_search *s, const struct result_node *node)
{
	struct result_place place = { node->in.address, { RESULT_UNKNOWN, RESULT_UNKNOWN } };

	if (is_cheap_jump(s, node) && is_worth_a_probe(s, node)) {
		for (int i = 0; i < 2; i++)
			place.result[i] = one_of(holders_on(node->ways[i]));
	} else if (node->holders && !reaches_cheap_jump(s, node) && can_probe(s, node)) {
		/* It takes a single step, so it comes before other paths join this one. */
		place.result[0] = place.result[1] = one_of(node->holders);
	}
	if (place.result[0] != RESULT_UNKNOWN || place.result[1] != RESULT_UNKNOWN)
		vec_push(s->out, place);
	for (int i = 0; i < 2; i++) {
		if (place.result[i] == RESULT_UNKNOWN)
			follow(s, node->ways[i].node);
	}
}

static void link_nodes(struct result_search *s, size_t first)
{
	for (size_t i = first; i < s->order.count; i++)
		link_node(s, s->order.items[i]);
}

/* No way that is known here leads to the cases of a switch. */
static void add_other_roots(struct result_search *s, address_list *roots)
{
	AUTO_VEC address_list reached = { 0 };

	hashmap_for_each(entry, &s->walk.sizes)
		vec_push(&reached, entry->key);
	vec_sort(&reached, compare_leading_u64);
	vec_for_each(walked, &s->walk.parts) {
		if (!walked->has_switch)
			continue;
		vec_for_each(address, &reached) {
			size_t first = s->order.count;

			if (!code_part_holds(walked->part, *address) ||
			    hashmap_find(&s->nodes, *address) ||
			    uprobe_is_padding(s->file, *address))
				continue;
			node_at(s, *address);
			link_nodes(s, first);
			vec_push(roots, *address);
		}
	}
}

bool uprobe_find_results(struct probe_file *file, const address_list *starts, enum result_kind kind,
			 result_place_list *out)
{
	CLEANUP(result_search_deinit)
	struct result_search s = {
		.file = file, .kind = kind, .walk.code = &file->code, .out = out
	};
	AUTO_VEC address_list roots = { 0 };

	vec_for_each(start, starts) {
		code_walk_function(&s.walk, *start);
		vec_push(&roots, *start);
	}
	/* A library jumps to its own exported functions through its PLT. */
	for (size_t i = 0; i < s.walk.imports.count; i++) {
		u64 own = object_export_address(file->object, s.walk.imports.items[i] ?: "");

		if (own)
			code_walk_function(&s.walk, own);
	}
	if (s.walk.is_doubtful)
		return false;
	if (kind == RESULT_STORED) {
		vec_for_each(address, &s.walk.returns)
			vec_push(out, { *address, { CALL_RESULT, RESULT_UNKNOWN } });
		return true;
	}
	vec_for_each(root, &roots) {
		if (!node_at(&s, *root))
			return false;
	}
	link_nodes(&s, 0);
	add_other_roots(&s, &roots);
	if (s.order.count == NODE_LIMIT || !find_holders(&s))
		return false;
	vec_for_each(root, &roots)
		follow(&s, node_at(&s, *root));
	while (s.pending.count)
		choose_at(&s, s.pending.items[--s.pending.count]);
	return true;
}
