#include "runtime/jit/claims.h"

#include <stdint.h>

/* Of too many extents, these stay although no walk has met them: new code is likely to run. */
#define NEWEST_KEPT 1024

typedef VEC(struct code_extent *) extent_choice;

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

static void unpublish(struct code_map *map, struct code_unit *unit, struct process *process)
{
	if (unit && unit->published) {
		store_free(process->store, unit->published);
		map->published -= unit->layout->size;
		unit->published = 0;
	}
}

static void drop_extent(struct code_map *map, struct code_unit *unit, struct process *process)
{
	if (unit && !--unit->extent_count) {
		unpublish(map, unit, process);
		map->extent_layouts -= unit->layout ? unit->layout->size : 0;
		unit->needed = false;
	}
	code_unit_release(map, unit);
}

static void drop_dead(struct code_map *map, struct process *process)
{
	size_t kept = 0;

	vec_for_each(extent, &map->extents) {
		if (extent->end > extent->start && !(extent->unit && extent->unit->died))
			map->extents.items[kept++] = *extent;
		else
			drop_extent(map, extent->unit, process);
	}
	map->extents.count = kept;
}

/* A list removes its own entries, but jitdumps and perf maps never say that code is gone. */
static void displace(struct code_map *map, struct code_extent *loser,
		     const struct code_extent *winner)
{
	if (!loser->unit)
		loser->end = loser->start;
	else if (loser->unit != winner->unit && same_source(loser, winner) &&
		 loser->unit->source == SOURCE_JITDUMP)
		code_unit_retire(map, loser->unit, winner->born);
}

/* Sorts the extents, and chooses those that win where several overlap. */
static void choose(struct code_map *map, extent_choice *chosen)
{
	chosen->count = 0;
	vec_sort(&map->extents, compare_leading_u64);
	vec_for_each(extent, &map->extents) {
		struct code_extent **last =
			chosen->count ? &chosen->items[chosen->count - 1] : NULL;

		if (!last || (*last)->end <= extent->start) {
			vec_push(chosen, extent);
		} else if (wins(extent, *last)) {
			displace(map, *last, extent);
			*last = extent;
		} else {
			displace(map, extent, *last);
		}
	}
}

static int most_useful_first(const void *left, const void *right)
{
	const struct code_extent *a = left, *b = right;

	return COMPARE(b->met, a->met) ?: COMPARE((s32)(b->serial - a->serial), 0);
}

static void keep_most_useful(struct code_map *map, struct process *process)
{
	size_t kept = 0, unmet = 0, bytes = 0;

	vec_sort(&map->extents, most_useful_first);
	vec_for_each(extent, &map->extents) {
		size_t size = has_layout(extent) ? extent->unit->layout->size : 0;
		bool fits = kept < code_map_extent_limit(map) / 2 && unmet < NEWEST_KEPT &&
			    bytes + size <= code_map_layout_limit(map) / 2;

		if (kept && !fits) {
			drop_extent(map, extent->unit, process);
			continue;
		}
		bytes += size;
		unmet += !extent->met;
		map->extents.items[kept++] = *extent;
	}
	map->extents.count = kept;
	map->extents.capacity = MAX(kept, 1);
	map->extents.items = xreallocarray(map->extents.items, map->extents.capacity,
					   sizeof(struct code_extent));
}

static struct code_range range_of(struct code_map *map, const struct code_extent *extent,
				  struct process *process)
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
	if (!unit->published && map->published + unit->layout->size <= code_map_layout_limit(map)) {
		unit->published = store_put(process->store, unit->layout, unit->layout->size);
		map->published += unit->published ? unit->layout->size : 0;
	}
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
	AUTO_VEC extent_choice chosen = { 0 };
	AUTO_VEC range_list ranges = { 0 };
	bool described = false, claimed = process->claims[OWNER_JIT].count;

	if (!map->extents_changed && !code_map_has_too_many_extents(map))
		return claimed;
	drop_dead(map, process);
	choose(map, &chosen);
	/* Overlaps are settled first, or an extent might outlive the one that has replaced it. */
	map->flooded |= code_map_has_too_many_extents(map);
	if (map->flooded) {
		drop_dead(map, process);
		keep_most_useful(map, process);
		choose(map, &chosen);
	}
	vec_for_each(extent, &map->extents)
		described |= has_layout(extent) && !extent->unit->derived;
	for (size_t i = 0; i < chosen.count; i++) {
		if (has_layout(chosen.items[i]) ||
		    (described && !is_in_object(chosen.items[i], process)))
			vec_push(&ranges, range_of(map, chosen.items[i], process));
	}
	if (ranges.count || claimed) {
		/* The list would keep the largest size that it ever had. */
		vec_free(&process->claims[OWNER_JIT]);
		process_claim(process, OWNER_JIT, ranges.items, ranges.count);
	}
	drop_dead(map, process);
	map->extents_changed = false;
	return ranges.count;
}

void claims_note_walk(struct code_map *map, const struct code *code)
{
	size_t count = map->extents.count;

	vec_for_each(extent, &map->extents) {
		if (code->unit && extent->unit == code->unit && extent->start <= code->start &&
		    code->start < extent->end) {
			extent->met = ++map->last_met;
			return;
		}
	}
	code_map_add_extent(map, code->unit, code->start, code->size, code->born);
	if (map->extents.count == count)
		return;
	map->extents.items[count].met = ++map->last_met;
	/* It must not displace code that its source has described since. */
	if (code->unit)
		map->extents.items[count].serial = code->serial;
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
		unpublish(map, extent->unit, process);
}
