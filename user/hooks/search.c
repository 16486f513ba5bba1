#include "hooks/search.h"

#include <stdarg.h>

#include "kernel/uprobe_place.h"
#include "os/perf.h"
#include "runtime/registry.h"

static const struct hook_source *const sources[HOOKS_COUNT] = {
#define X(NAME, name) [HOOKS_##NAME] = &name##_hooks,
	HOOK_SOURCES(X)
#undef X
};

const struct hook_source *hook_source_of(enum hook_source_id id)
{
	return id < HOOKS_COUNT ? sources[id] : NULL;
}

map_size_list hook_map_sizes(u32 events)
{
	map_size_list sizes = { 0 };

	if (events)
		vec_push(&sizes, { "hooks", HOOK_LIMIT });
	for (int id = HOOKS_NONE + 1; id < HOOKS_COUNT; id++) {
		for (int i = 0; i < HOOK_MAP_LIMIT; i++) {
			const struct hook_map *map = &sources[id]->maps[i];

			if (map->events & events)
				vec_push(&sizes,
					 { map->name, map->entries + map->entries_per_cpu *
									     perf_cpu_count() });
		}
	}
	return sizes;
}

bool hook_search_add(struct hook_search *search, const struct hook *hook)
{
	vec_for_each(other, &search->hooks) {
		if (other->address == hook->address)
			return false;
	}
	if (uprobe_fitness(search->file, hook->address) != PROBE_FITS)
		return false;
	vec_push(&search->hooks, *hook);
	search->hooks.items[search->hooks.count - 1].is_stepped =
		!uprobe_is_emulated(search->file, hook->address);
	search->served |= 1U << hook->event | (hook->event == HOOKED_MALLOC) << HOOKED_LEAK;
	return true;
}

bool hook_search_add_entry(struct hook_search *search, const struct hook *hook)
{
	struct hook placed = *hook;
	/* Go takes arguments in most registers, and on the stack. */
	u32 kept = object_is_go(search->file->object) ? ~0U : 0;

	for (int i = 0; i < REGISTER_ARGUMENT_COUNT; i++)
		kept |= 1U << CALL_ARGUMENT(i);
	placed.address = uprobe_cheap_entry(search->file, hook->address, kept, NULL, 0);
	return hook_search_add(search, &placed);
}

void hook_search_refuse(struct hook_search *search, enum hooked_event event, const char *fmt, ...)
{
	va_list args;

	if (!hook_search_wants(search, event) || search->why[event])
		return;
	va_start(args, fmt);
	if (vasprintf(&search->why[event], fmt, args) < 0)
		abort();
	va_end(args);
}

/* `served` has the events for which the runtime's own source has found hooks. */
static void refuse_runtime(struct hook_search *search, const struct runtime_ops *runtime,
			   u32 served)
{
	if (runtime->traits.is_native || !runtime->match || !runtime->match(search->file->object))
		return;
	if (!(served >> HOOKED_ALLOC & 1))
		hook_search_refuse(
			search, HOOKED_ALLOC,
			"%s has no place at which its objects can be sampled fairly; -e malloc shows what it takes from the system's allocator",
			runtime->name);
	if (!(served >> HOOKED_EXCEPTION & 1))
		hook_search_refuse(search, HOOKED_EXCEPTION,
				   "unspool cannot see the exceptions of %s", runtime->name);
}

void hook_search_run(struct hook_search *search)
{
	u32 served[OWNER_COUNT] = { 0 };

	for (int id = HOOKS_NONE + 1; id < HOOKS_COUNT; id++) {
		size_t first = search->hooks.count;

		sources[id]->find(search);
		for (size_t i = first; i < search->hooks.count; i++) {
			search->hooks.items[i].source = id;
			served[sources[id]->owner] |= 1U << search->hooks.items[i].event;
		}
	}
	for_each_runtime(owner)
		refuse_runtime(search, runtime_of(owner), served[owner]);
}

void hook_search_deinit(struct hook_search *search)
{
	vec_free(&search->hooks);
	for (int event = 0; event < HOOKED_COUNT; event++)
		free(search->why[event]);
}
