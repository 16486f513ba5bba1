#include "runtime/jit/claims.h"

#include <stdint.h>

static bool has_layout(const struct code_extent *extent)
{
	return extent->unit && extent->unit->layout;
}

static int rank(const struct code_extent *extent)
{
	return extent->unit ? 1 + extent->unit->source + has_layout(extent) * SOURCE_COUNT : 0;
}

static bool same_source(const struct code_extent *a, const struct code_extent *b)
{
	return a->unit && b->unit && a->unit->source == b->unit->source;
}

/* Of two that overlap, newer code has replaced older, and two sources describe the same code. */
static bool wins(const struct code_extent *a, const struct code_extent *b)
{
	if (same_source(a, b) || rank(a) == rank(b))
		return (s32)(a->serial - b->serial) > 0;
	return rank(a) > rank(b);
}

static void unpublish(struct code_unit *unit, struct process *process)
{
	if (unit) {
		store_free(process->store, unit->published);
		unit->published = 0;
	}
}

static void drop_dead(struct code_map *map, struct process *process)
{
	size_t kept = 0;

	vec_for_each(extent, &map->extents) {
		if (extent->end > extent->start && !(extent->unit && extent->unit->died)) {
			map->extents.items[kept++] = *extent;
			continue;
		}
		unpublish(extent->unit, process);
		code_unit_release(map, extent->unit);
	}
	map->extents.count = kept;
}

/* A list removes its own entries, but jitdumps and perf maps never say that code is gone. */
static void displace(struct code_map *map, struct code_extent *loser,
		     const struct code_extent *winner)
{
	if (!loser->unit)
		loser->end = loser->start;
	else if (same_source(loser, winner) && loser->unit->source == SOURCE_JITDUMP)
		code_unit_retire(map, loser->unit, winner->born);
}

static struct code_range range_of(const struct code_extent *extent, struct process *process)
{
	struct code_range range = {
		.start = extent->start,
		.end = extent->end,
		.owner = OWNER_JIT,
		.flags = RANGE_JIT,
	};
	struct code_unit *unit = extent->unit;

	if (!has_layout(extent))
		return range;
	if (!unit->published)
		unit->published = store_put(process->store, unit->layout, unit->layout->size);
	range.table = unit->published;
	range.bias = unit->bias;
	range.flags |= unit->derived ? RANGE_DERIVED : 0;
	/* With no room for the table, a stack must stop here rather than guess. */
	if (!range.table)
		range.flags |= RANGE_PENDING;
	return range;
}

/* Node lists the builtins in its own binary, whose CFI stays in charge of them. */
static bool is_in_object(const struct code_extent *extent, const struct process *process)
{
	const struct mapping *mapping = process_find_mapping(process, extent->start, UINT64_MAX);

	return mapping && mapping->object;
}

bool claims_update(struct code_map *map, struct process *process)
{
	AUTO_VEC VEC(struct code_extent *) chosen = { 0 };
	AUTO_VEC range_list ranges = { 0 };
	bool described = false, claimed = process->claims[OWNER_JIT].count;

	if (!map->extents_changed)
		return claimed;
	drop_dead(map, process);
	vec_sort(&map->extents, compare_leading_u64);
	vec_for_each(extent, &map->extents) {
		struct code_extent **last = chosen.count ? &chosen.items[chosen.count - 1] : NULL;

		described |= has_layout(extent) && !extent->unit->derived;
		if (!last || (*last)->end <= extent->start) {
			vec_push(&chosen, extent);
		} else if (wins(extent, *last)) {
			displace(map, *last, extent);
			*last = extent;
		} else {
			displace(map, extent, *last);
		}
	}
	for (size_t i = 0; i < chosen.count; i++) {
		if (has_layout(chosen.items[i]) ||
		    (described && !is_in_object(chosen.items[i], process)))
			vec_push(&ranges, range_of(chosen.items[i], process));
	}
	if (ranges.count || claimed)
		process_claim(process, OWNER_JIT, ranges.items, ranges.count);
	drop_dead(map, process);
	map->extents_changed = false;
	return ranges.count;
}

const struct code_range *claims_find(const struct process *process, u64 address)
{
	const range_list *claims = &process->claims[OWNER_JIT];
	size_t count = count_up_to(claims->items, claims->count, sizeof(*claims->items), address);

	return count && address < claims->items[count - 1].end ? &claims->items[count - 1] : NULL;
}

void claims_release(struct code_map *map, struct process *process)
{
	vec_for_each(extent, &map->extents)
		unpublish(extent->unit, process);
}
