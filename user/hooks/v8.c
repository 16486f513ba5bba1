/* Finds the slow paths of V8's heap, by their symbols. */
#include "base/text.h"
#include "hooks/source.h"
#include "runtime/v8/build.h"
#include "v8_hooks.h"

#define PREFIX "_ZN2v88internal"
#define AREA_TOP 8 /* in LinearAllocationArea */

/* By their mangled names after PREFIX, in V8 10 to 14. A release has some of them. */
static const struct {
	const char *start;
	enum v8_hook_kind kind;
} functions[] = {
	{ "8NewSpace16EnsureAllocationEi", V8_HOOK_REFILL },
	{ "10PagedSpace13RefillLabMainEi", V8_HOOK_PAGED_REFILL },
	{ "17SemiSpaceNewSpace16EnsureAllocationEi", V8_HOOK_REFILL },
	{ "14PagedSpaceBase13RefillLabMainEi", V8_HOOK_PAGED_REFILL },
	{ "32SemiSpaceNewSpaceAllocatorPolicy16EnsureAllocationEi", V8_HOOK_POLICY_REFILL },
	{ "28PagedNewSpaceAllocatorPolicy16EnsureAllocationEi", V8_HOOK_POLICY_REFILL },
	{ "25PagedSpaceAllocatorPolicy16EnsureAllocationEi", V8_HOOK_POLICY_REFILL },
	{ "19SpaceWithLinearArea26AdvanceAllocationObserversEv", V8_HOOK_ACCOUNT },
	{ "19SpaceWithLinearArea23MarkLabStartInitializedEv", V8_HOOK_MOVE_START },
	{ "13MainAllocator26AdvanceAllocationObserversEv", V8_HOOK_ACCOUNT },
	{ "15MemoryAllocator17AllocateLargePageEPNS0_16LargeObjectSpaceEm", V8_HOOK_LARGE },
};

static int note_function(void *arg, const struct object_symbol *symbol)
{
	u64 *addresses = arg;

	/* A name with a dot is of a part or a copy, which may take other arguments. */
	if (!starts_with(symbol->name, PREFIX) || strchr(symbol->name, '.'))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		if (starts_with(symbol->name + strlen(PREFIX), functions[i].start))
			addresses[i] = symbol->address;
	}
	return 0;
}

/* AdvanceAllocationObservers() loads the pointer to the area, and then the area's top. Or 0. */
static u64 find_area_offset(struct file_code *code, u64 function)
{
	const struct code_part *part = file_code_part(code, function);
	struct instruction in, pointer = { .to = NO_REGISTER };

	for (u64 at = function; part && at < part->end; at += in.size) {
		in = code_part_decode(part, at);
		if (in.operation != OP_LOAD)
			continue;
		if (pointer.offset > 0 && in.from == pointer.to && in.offset == AREA_TOP)
			return pointer.offset;
		if (in.from == CALL_ARGUMENT(0))
			pointer = in;
	}
	return 0;
}

static bool add_hooks(struct hook_search *search, const u64 *addresses)
{
	struct hook hook = { .event = HOOKED_ALLOC };
	u32 found[V8_HOOK_LARGE + 1] = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		found[functions[i].kind] += addresses[i] != 0;
		if (addresses[i] && functions[i].kind == V8_HOOK_ACCOUNT)
			hook.data[V8_DATA_AREA] =
				find_area_offset(&search->file->code, addresses[i]);
	}
	/* A profile that lacked a space would be biased. */
	if (!hook.data[V8_DATA_AREA] || !found[V8_HOOK_LARGE] ||
	    !((found[V8_HOOK_REFILL] && found[V8_HOOK_PAGED_REFILL]) ||
	      found[V8_HOOK_POLICY_REFILL] >= 2))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		hook.address = addresses[i];
		hook.kind = functions[i].kind;
		if (hook.address && !hook_search_add_entry(search, &hook))
			return false;
	}
	return true;
}

static void find(struct hook_search *search)
{
	struct object *object = search->file->object;
	u64 addresses[ARRAY_SIZE(functions)] = { 0 };

	if (!hook_search_wants(search, HOOKED_ALLOC) || !v8_is_engine(object))
		return;
	object_each_symbol(object, note_function, addresses);
	object_end_search(object);
	if (!add_hooks(search, addresses))
		hook_search_refuse(
			search, HOOKED_ALLOC,
			"V8 has no symbols for the slow paths of its heap, where its objects are sampled; use a build that is not stripped, or -e malloc");
}

/* The way from an allocation to its slow path. What a builtin allocates stays under that builtin.
 */
static bool hides(const struct symbol *frame, const struct symbol *probed)
{
	static const char *const parts[] = {
		"Alloc",
		"Builtins_CEntry",
		"::NewFillerObject",
		"Space::",
	};

	for (size_t i = 0; i < ARRAY_SIZE(parts) && frame->language == LANGUAGE_NATIVE; i++) {
		if (strstr(frame->name, parts[i]))
			return true;
	}
	return hook_is_probed_frame(frame, probed);
}

/* Before V8 12, the collector does not always say that it is the origin of an allocation. */
static bool counts(const struct profile *profile, u32 stack)
{
	for (; stack; stack = profile_stack_caller(profile, stack)) {
		struct symbol frame = profile_frame(profile, profile_stack_frame(profile, stack));

		if (language_is_managed(frame.language))
			break;
		if (strstr(frame.name, "v8::internal::Scavenger") ||
		    strstr(frame.name, "v8::internal::Evacuat"))
			return false;
	}
	return true;
}

const struct hook_source v8_hooks = {
	.owner = OWNER_V8,
	.maps = { { "v8_areas", 1U << HOOKED_ALLOC, .entries = V8_AREA_LIMIT } },
	.find = find,
	.hides = hides,
	.counts = counts,
};
