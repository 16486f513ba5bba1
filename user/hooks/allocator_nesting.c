#include "hooks/allocator_nesting.h"

#include "object/code_target.h"
#include "object/code_walk.h"

#define FORWARDER_SIZE_LIMIT 256 /* in instructions */
#define PART_LIMIT 8192
/*
 * An allocator's functions call each other from themselves or from a helper. Further down lies the
 * C library of a static program, whose calls of malloc mostly serve other callers.
 */
#define HELPER_DEPTH 1
#define ANY_DEPTH (-1U)

/* Where an instruction leads. */
struct callee {
	u64 address; /* in this file, or 0 */
	const char *import;
	bool has_hook; /* or leads to a function that has */
	struct allocator_signature signature;
};

static struct callee callee_of(const struct allocator_functions *functions,
			       const struct code_part *part, const struct instruction *in)
{
	struct code_pointer target = code_target(&functions->file->code, part, in);
	struct callee callee = { .address = code_target_address(&functions->file->code, target),
				 .import = target.kind == POINTER_IMPORT ? target.name : NULL };
	const struct allocator_function *function;

	function = callee.address ? allocator_function_at(functions, callee.address) : NULL;
	if (function)
		callee.signature = function->signature;
	callee.has_hook =
		function || (callee.import && !callee.address &&
			     allocator_signature_of_import(callee.import, &callee.signature));
	return callee;
}

/*
 * Whether no path returns without a jump to another of the functions. An operator may also call
 * one, since it returns that block as it is. aligned_alloc, for one, may return a part of it.
 * strdup also has a path that allocates nothing, so one call of another function settles it.
 */
static bool always_forwards(const struct allocator_functions *functions,
			    const struct allocator_function *function)
{
	CLEANUP(hashmap_deinit) struct hashmap seen = { 0 };
	AUTO_VEC address_list pending = { 0 };
	bool has_forwarded = false, copies_text = function->signature.action == ACTION_COPY_TEXT;

	vec_push(&pending, function->address);
	while (pending.count) {
		u64 at = pending.items[--pending.count];
		const struct code_part *part = file_code_part(&functions->file->code, at);

		if (hashmap_find(&seen, at))
			continue;
		hashmap_put(&seen, at);
		if (!part || seen.count > FORWARDER_SIZE_LIMIT)
			return false;

		struct instruction in = code_part_decode(part, at);
		struct callee callee = callee_of(functions, part, &in);
		bool is_call = in.operation == OP_CALL;
		bool forwards =
			callee.has_hook && callee.address != function->address &&
			signature_allocates(callee.signature) ==
				signature_allocates(function->signature) &&
			signature_maps(callee.signature) == signature_maps(function->signature) &&
			(!is_call || function->is_operator || copies_text);

		has_forwarded |= forwards;
		if (!forwards && !is_call && callee.address)
			vec_push(&pending, callee.address);
		else if (!forwards && !copies_text && in.operation != OP_TRAP &&
			 !instruction_falls_through(&in))
			return false;
		if (instruction_falls_through(&in) && !(is_call && forwards) &&
		    !(is_call && at + in.size == part->end))
			vec_push(&pending, at + in.size);
	}
	return has_forwarded;
}

void allocator_find_forwarders(struct allocator_functions *functions)
{
	vec_for_each(function, &functions->list)
		function->forwards = always_forwards(functions, function);
}

struct reached_part {
	const struct code_part *part;
	u32 depth; /* in calls */
};

/* A search of the code that some functions lead to, for calls of one kind. */
struct reach {
	const struct allocator_functions *functions;
	bool seeks_mappings;
	u32 depth_limit;
	struct hashmap depths; /* one more than the least of each part, by its start */
	VEC(struct reached_part) pending;
	inner_call_list *out;
	bool asks_kernel;
};

static void reach_deinit(struct reach *reach)
{
	hashmap_deinit(&reach->depths);
	vec_free(&reach->pending);
}

/* abort and the like lead to much of the C library. */
static bool never_leaves(const struct code_part *part)
{
	struct instruction in;

	for (u64 at = part->start; at < part->end; at += in.size) {
		in = code_part_decode(part, at);
		if (in.operation == OP_JUMP || in.operation == OP_BRANCH
			    ? !code_part_holds(part, in.target)
			    : in.operation != OP_TRAP && !instruction_falls_through(&in))
			return false;
	}
	return true;
}

static void reach_add(struct reach *reach, u64 address, u32 depth)
{
	const struct code_part *part = file_code_part(&reach->functions->file->code, address);
	struct hashmap_entry *known;

	if (!part || depth > reach->depth_limit || reach->depths.count == PART_LIMIT)
		return;
	depth = reach->depth_limit == ANY_DEPTH ? 0 : depth;
	known = hashmap_put(&reach->depths, part->start);
	if (known->value && known->value <= depth + 1)
		return;
	known->value = depth + 1;
	if (!never_leaves(part))
		vec_push(&reach->pending, { part, depth });
}

static void add_inner_call(struct reach *reach, const struct code_part *part,
			   const struct instruction *in, const struct callee *callee)
{
	vec_for_each(known, reach->out) {
		if (known->address == in->address)
			return;
	}
	vec_push(reach->out, { .address = in->address,
			       .next = in->address + in->size,
			       .part_start = part->start,
			       .is_jump = in->operation != OP_CALL,
			       .maps = reach->seeks_mappings,
			       .leaves_file = !callee->address });
}

static bool asks_kernel(const struct instruction *in, const struct callee *callee)
{
	return in->operation == OP_SYSCALL ||
	       (callee->has_hook && callee->signature.action == ACTION_MAP) ||
	       (callee->import && !strcmp(callee->import, "sbrk"));
}

static void search_part(struct reach *reach, struct reached_part reached)
{
	const struct code_part *part = reached.part;
	struct instruction in;

	for (u64 at = part->start; at < part->end; at += in.size) {
		in = code_part_decode(part, at);

		struct callee callee = callee_of(reach->functions, part, &in);

		reach->asks_kernel |= asks_kernel(&in, &callee);
		if (callee.has_hook && signature_allocates(callee.signature) &&
		    signature_maps(callee.signature) == reach->seeks_mappings)
			add_inner_call(reach, part, &in, &callee);
		if (!callee.has_hook && callee.address && !code_part_holds(part, callee.address))
			reach_add(reach, callee.address, reached.depth + (in.operation == OP_CALL));
	}
}

static void reach_run(struct reach *reach)
{
	while (reach->pending.count)
		search_part(reach, reach->pending.items[--reach->pending.count]);
}

/* A forwarder's own way on must count. So must a call of malloc by a function that frees. */
static void find_calls_within_kind(const struct allocator_functions *functions, bool maps,
				   inner_call_list *out)
{
	CLEANUP(reach_deinit)
	struct reach reach = { functions, maps, HELPER_DEPTH, .out = out };

	vec_for_each(function, &functions->list) {
		if (!function->forwards && signature_allocates(function->signature) &&
		    signature_maps(function->signature) == maps)
			reach_add(&reach, function->address, 0);
	}
	reach_run(&reach);
}

static bool find_own_mappings(const struct allocator_functions *functions, inner_call_list *out)
{
	CLEANUP(reach_deinit) struct reach reach = { functions, true, ANY_DEPTH, .out = out };

	vec_for_each(function, &functions->list) {
		if (!function->forwards && !signature_maps(function->signature))
			reach_add(&reach, function->address, 0);
	}
	vec_for_each(address, &functions->page_sources)
		reach_add(&reach, *address, 0);
	if (functions->is_own_library && functions->name) {
		vec_for_each(pointer, file_code_relocated(&functions->file->code)) {
			if (pointer->kind == POINTER_ADDRESS &&
			    !allocator_function_at(functions, pointer->address))
				reach_add(&reach, pointer->address, 0);
		}
	}
	reach_run(&reach);
	return reach.asks_kernel;
}

bool allocator_find_inner_calls(const struct allocator_functions *functions, inner_call_list *out)
{
	find_calls_within_kind(functions, false, out);
	find_calls_within_kind(functions, true, out);
	return find_own_mappings(functions, out);
}
