/* Chooses the places of the hooks in native allocators; include/allocator_place.h has their roles.
 */
#include <sys/sysinfo.h>

#include "base/text.h"
#include "hooks/allocator_inlining.h"
#include "hooks/allocator_nesting.h"
#include "hooks/source.h"
#include "kernel/uprobe_place.h"
#include "kernel/uprobe_results.h"

struct planned_hook {
	u64 address;
	u32 roles;
	struct allocator_place place;
};

struct plan {
	struct hook_search *search;
	struct probe_file *file;
	struct allocator_functions functions;
	struct allocator_inlining inlining;
	inner_call_list inner_calls;
	VEC(struct planned_hook) hooks;
	u64 size_limit;
	bool has_failed; /* a hook that is needed has no place */
};

static void plan_deinit(struct plan *plan)
{
	allocator_functions_deinit(&plan->functions);
	allocator_inlining_deinit(&plan->inlining);
	vec_free(&plan->inner_calls);
	vec_free(&plan->hooks);
}

/* The result lasts until the next call. */
static struct allocator_place *add_role(struct plan *plan, u64 address, enum allocator_role role)
{
	struct planned_hook *hook = NULL;

	vec_for_each(known, &plan->hooks)
		hook = known->address == address ? known : hook;
	if (!hook) {
		hook = vec_extend(&plan->hooks, 1);
		hook->address = address;
		hook->place.result[0] = hook->place.result[1] = PLACE_NOTHING;
		hook->place.is_branch =
			uprobe_is_branch(plan->file, address, &hook->place.condition);
		plan->has_failed |= uprobe_fitness(plan->file, address) != PROBE_FITS;
		plan->has_failed |= !uprobe_find_frame(plan->file, address, &hook->place.call) &&
				    role != ROLE_ANNOUNCEMENT;
	}
	hook->roles |= role;
	return &hook->place;
}

static bool is_needed(const struct plan *plan, const struct allocator_function *function)
{
	return !function->forwards && (signature_allocates(function->signature) ||
				       hook_search_wants(plan->search, HOOKED_LEAK));
}

/* A second probe doubles the cost of a call, except beside a system call or a walk. */
static bool awaits_end(const struct plan *plan, const struct allocator_function *function)
{
	return signature_allocates(function->signature) &&
	       (hook_search_wants(plan->search, HOOKED_LEAK) ||
		plan->search->events & HOOKS_SAMPLE_EVERY_CALL ||
		signature_maps(function->signature));
}

/* Whether the entries of the file have room to list a call. It comes after `earlier` others. */
static bool is_listed(const struct inner_call *call, size_t earlier)
{
	return !call->is_jump && !call->leaves_file && earlier < INNER_CALLER_LIMIT;
}

static void list_inner_callers(const struct plan *plan, u64 address, struct allocator_place *place)
{
	size_t count = 0;

	vec_for_each(call, &plan->inner_calls) {
		if (call->maps == signature_maps(place->signature) && is_listed(call, count))
			place->inner_callers[count++] = (s32)(call->next - address);
	}
}

static void add_entry(struct plan *plan, const struct allocator_function *function)
{
	struct allocator_signature signature = function->signature;
	u8 arguments[] = { signature.block, signature.count, signature.size, signature.out };
	u32 kept = SAVED_MASK;
	struct allocator_place *place;
	u64 address;

	for (int i = 0; i < MAPPING_ARGUMENT_COUNT && signature_maps(signature); i++)
		kept |= 1U << CALL_ARGUMENT(i);
	address = uprobe_cheap_entry(plan->file, function->address, kept, arguments,
				     ARRAY_SIZE(arguments));
	place = add_role(plan, address, ROLE_ENTRY);
	place->signature = (struct allocator_signature){ signature.action, arguments[0],
							 arguments[1], arguments[2], arguments[3] };
	place->awaits_end = awaits_end(plan, function);
	place->size_limit = plan->size_limit;
	list_inner_callers(plan, address, place);
}

static void add_inlined_frees(struct plan *plan)
{
	vec_for_each(copy, &plan->inlining.frees)
		add_role(plan, copy->address, ROLE_ENTRY)->signature =
			(struct allocator_signature){ ACTION_FREE, copy->block, PLACE_NOTHING,
						      PLACE_NOTHING, PLACE_NOTHING };
}

static enum result_kind result_kind_of(struct allocator_signature signature)
{
	if (signature_maps(signature))
		return RESULT_OF_KERNEL;
	return signature.out == PLACE_NOTHING ? RESULT_RETURNED : RESULT_STORED;
}

static void add_ends(struct plan *plan, enum result_kind kind)
{
	AUTO_VEC address_list starts = { 0 };
	AUTO_VEC result_place_list ends = { 0 };

	vec_for_each(function, &plan->functions.list) {
		if (is_needed(plan, function) && awaits_end(plan, function) &&
		    result_kind_of(function->signature) == kind)
			vec_push(&starts, function->address);
	}
	plan->has_failed |= !uprobe_find_results(plan->file, &starts, kind, &ends);
	vec_for_each(end, &ends) {
		struct allocator_place *place = add_role(plan, end->address, ROLE_END);

		for (int i = 0; i < 2; i++) {
			if (end->result[i] != RESULT_UNKNOWN)
				place->result[i] =
					end->result[i] == RESULT_ZERO ? PLACE_ZERO : end->result[i];
		}
	}
}

static void announce(struct plan *plan, const struct inner_call *call)
{
	AUTO_VEC address_list before = { 0 };

	uprobe_find_places_before(plan->file, call->part_start, call->address, &before);
	vec_for_each(address, &before)
		add_role(plan, *address, ROLE_ANNOUNCEMENT)->announced =
			(s32)(call->next - *address);
}

static void add_inner_calls(struct plan *plan)
{
	size_t listed[2] = { 0 };

	vec_for_each(call, &plan->inner_calls) {
		if (is_listed(call, listed[call->maps]))
			listed[call->maps]++;
		else if (!call->is_jump)
			announce(plan, call);
		else if (uprobe_starts_instruction(plan->file, call->part_start, call->address))
			add_role(plan, call->address, ROLE_HANDOVER);
	}
}

/* No block may be sampled before its end and its free can be seen. */
static int order_of(const struct planned_hook *hook)
{
	if (!(hook->roles & ROLE_ENTRY) || !signature_allocates(hook->place.signature))
		return 0;
	return hook->place.signature.block != PLACE_NOTHING ? 1 : 2;
}

static void add_hooks(const struct plan *plan)
{
	for (int order = 0; order <= 2; order++) {
		vec_for_each(planned, &plan->hooks) {
			struct hook hook = { .address = planned->address,
					     .event = HOOKED_MALLOC,
					     .kind = planned->roles };

			memcpy(hook.data, &planned->place, sizeof(planned->place));
			if (order_of(planned) == order)
				hook_search_add(plan->search, &hook);
		}
	}
}

/* By default the kernel refuses any larger request, and none could be filled. */
static u64 memory_of_machine(void)
{
	struct sysinfo info;

	return sysinfo(&info) ? -1ULL : ((u64)info.totalram + info.totalswap) * info.mem_unit;
}

static void refuse(struct hook_search *search, const char *allocator, const char *reason)
{
	hook_search_refuse(search, HOOKED_MALLOC, "%s %s", allocator, reason);
	hook_search_refuse(search, HOOKED_LEAK, "%s %s", allocator, reason);
}

/* Tells of an allocator that cannot be seen. Returns whether there are functions to set hooks in.
 */
static bool check_functions(struct hook_search *search, const struct allocator_functions *functions)
{
	bool lacks_some = functions->unfound && functions->unfound == functions->name;

	if (functions->unfound)
		refuse(search, functions->unfound,
		       "is linked in without symbols; install its debug file, or do not strip it");
	if (functions->is_only_go)
		refuse(search, "Go", "has an allocator of its own, which -e alloc samples");
	/* Only a free-threaded build has this function, and keeps all its objects in mimalloc. */
	if (object_export_address(search->file->object, "_Py_DecRefShared"))
		refuse(search, "CPython's mimalloc",
		       "is compiled into its callers, so only the memory that it maps is seen");
	/* A block whose free is not seen would be shown as a leak. */
	return functions->list.count && !(lacks_some && hook_search_wants(search, HOOKED_LEAK));
}

/* The same for the copies of malloc and free in other functions. */
static bool check_inlining(struct hook_search *search, const struct allocator_inlining *inlining)
{
	bool misses_frees = inlining->unseen_free && hook_search_wants(search, HOOKED_LEAK);
	const char *caller = misses_frees ? inlining->unseen_free : inlining->unseen_malloc;
	AUTO_FREE char *reason =
		caller ? xformat("is inlined into %s; build without link-time optimisation", caller)
		       : NULL;

	if (reason)
		refuse(search, "jemalloc", reason);
	return !misses_frees;
}

static void find(struct hook_search *search)
{
	CLEANUP(plan_deinit) struct plan plan = { .search = search, .file = search->file };
	struct allocator_functions *functions = &plan.functions;

	if (!hook_search_wants(search, HOOKED_MALLOC) && !hook_search_wants(search, HOOKED_LEAK))
		return;
	allocator_functions_init(functions, search->file);
	if (!check_functions(search, functions))
		return;
	allocator_inlining_init(&plan.inlining, functions);
	if (!check_inlining(search, &plan.inlining))
		return;
	allocator_find_forwarders(functions);
	if (!allocator_find_inner_calls(functions, &plan.inner_calls) && !functions->name)
		return refuse(
			search, "its malloc",
			"is none that unspool knows, so only what that takes from another allocator is seen");
	plan.size_limit = memory_of_machine();
	vec_for_each(function, &functions->list) {
		if (is_needed(&plan, function))
			add_entry(&plan, function);
	}
	for (int kind = 0; kind < RESULT_KIND_COUNT; kind++)
		add_ends(&plan, kind);
	add_inner_calls(&plan);
	if (hook_search_wants(search, HOOKED_LEAK))
		add_inlined_frees(&plan);
	if (plan.has_failed)
		refuse(search, functions->name ?: "its malloc",
		       "has code in which no probe can be set safely");
	else
		add_hooks(&plan);
}

/* The walk begins in the caller of the hooked function, which may be C++'s operator. */
static bool hides(const struct symbol *frame, const struct symbol *probed UNUSED)
{
	return frame->language == LANGUAGE_NATIVE && starts_with(frame->name, "operator new");
}

const struct hook_source allocator_hooks = {
	.owner = OWNER_NATIVE,
	/* The kernel sets 128 notes aside for each CPU, and evicts others while those lie unused.
	 */
	.maps = { { "allocator_notes", 1U << HOOKED_MALLOC | 1U << HOOKED_LEAK, .entries = 4096,
		    .entries_per_cpu = 256 } },
	.find = find,
	.hides = hides,
};
