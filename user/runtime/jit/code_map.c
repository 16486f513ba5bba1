/*
 * Code hangs in the chain of the block where it starts. Each size class has blocks at least as
 * large as its code, so an address has two chains to look at in each class, and adding code never
 * touches other code.
 */
#include "runtime/jit/code_map.h"

#define CLASS_COUNT 6
#define BLOCK_SHIFT(size_class) (11 + 4 * (size_class))
#define USER_SPACE_END (1ULL << 56)
/* Only a hostile file has this many overlapping pieces in one block. */
#define CHAIN_STEPS 16384
#define PROTECTED_LIMIT 16384
/* To sort and publish this many takes a few milliseconds. */
#define EXTENT_LIMIT 32768UL

_Static_assert(CODE_SIZE_LIMIT <= 1ULL << BLOCK_SHIFT(CLASS_COUNT - 1), "too few size classes");
_Static_assert(CLASS_COUNT <= 8, "a chain's key has three bits for the size class");

static struct code_unit *hold(struct code_unit *unit)
{
	if (unit)
		unit->references++;
	return unit;
}

static size_t code_size(size_t name_length)
{
	return MAX(offsetof(struct code, name) + name_length + 1, sizeof(struct code));
}

static size_t protected_up_to(const struct code_map *map, u64 address)
{
	return count_up_to(map->protected.items, map->protected.count,
			   sizeof(struct protected_code), address);
}

/* Takes the protected code from index `first` up to `last` off the list. */
static void unprotect(struct code_map *map, size_t first, size_t last, enum code_use use)
{
	struct protected_code *items = map->protected.items;

	if (first == last)
		return;
	for (size_t i = first; i < last; i++)
		items[i].code->use = use;
	memmove(&items[first], &items[last], (map->protected.count - last) * sizeof(*items));
	map->protected.count -= last - first;
}

void code_map_unprotect_all(struct code_map *map)
{
	unprotect(map, 0, map->protected.count, CODE_UNUSED);
	vec_free(&map->protected);
}

void code_map_free(struct code_map *map, struct code *code)
{
	if (code->use == CODE_PROTECTED) {
		size_t count = protected_up_to(map, code->start);

		unprotect(map, count - 1, count, CODE_UNUSED);
	}
	map->count--;
	map->memory -= heap_size(code_size(strlen(code->name)));
	code_unit_release(map, code->unit);
	code_unit_release(map, code->derived);
	free(code);
}

void code_map_deinit(struct code_map *map)
{
	code_map_unprotect_all(map);
	for (u32 part = 0; part < SPLIT_MAP_PARTS; part++) {
		hashmap_for_each(chain, &map->chains.parts[part]) {
			for (struct code *code = chain->pointer, *next; code; code = next) {
				next = code->next;
				code_map_free(map, code);
			}
		}
	}
	vec_for_each(extent, &map->extents)
		code_unit_release(map, extent->unit);
	split_map_deinit(&map->chains);
	vec_free(&map->extents);
	vec_free(&map->sweep.keys);
	hashmap_deinit(&map->sweep.newer);
}

bool code_bounds_valid(u64 start, u64 size)
{
	return size && size <= CODE_SIZE_LIMIT && start <= USER_SPACE_END - size;
}

size_t code_map_memory(const struct code_map *map)
{
	return map->memory + map->chains.memory +
	       map->extents.capacity * sizeof(struct code_extent) +
	       map->protected.capacity * sizeof(struct protected_code);
}

size_t code_map_limit(const struct code_map *map)
{
	return map->limit ?: CODE_MEMORY_LIMIT;
}

bool code_map_full(const struct code_map *map)
{
	return code_map_memory(map) + map->reserved >= code_map_limit(map);
}

bool code_map_refuses(const struct code_map *map)
{
	return !map->limit && code_map_full(map);
}

/* With no code left, a sweep could free nothing, and a reader would wait for ever. */
bool code_map_needs_room(const struct code_map *map)
{
	return map->limit &&
	       ((map->count && code_map_full(map)) || code_map_has_too_many_extents(map));
}

static u64 chain_key(int size_class, u64 address)
{
	return address >> BLOCK_SHIFT(size_class) << 3 | size_class;
}

static bool overlap(const struct code *a, const struct code *b)
{
	return a->start < b->start + b->size && b->start < a->start + a->size;
}

/* Whether `a` gives the name where both have one. */
static bool hides(const struct code *a, const struct code *b)
{
	if (code_source_of(a) != code_source_of(b))
		return code_source_of(a) > code_source_of(b);
	/* Serials wrap, but no two that are kept lie half of their range apart. */
	return (s32)(a->serial - b->serial) > 0;
}

static void unprotect_hidden(struct code_map *map, const struct code *by)
{
	size_t last = protected_up_to(map, by->start + by->size - 1), first = last;
	bool hidden = false;

	for (; first && overlap(map->protected.items[first - 1].code, by); first--)
		hidden |= hides(by, map->protected.items[first - 1].code);
	if (hidden)
		unprotect(map, first, last, CODE_UNUSED);
}

void code_map_add(struct code_map *map, struct code_unit *unit, u64 start, u64 size, u64 born,
		  const char *name, size_t name_size)
{
	size_t length = strnlen(name, MIN(name_size, SYMBOL_NAME_LIMIT));
	struct code *code = xcalloc(1, code_size(length));
	int size_class = 0;

	while (size > 1ULL << BLOCK_SHIFT(size_class))
		size_class++;
	code->unit = hold(unit);
	code->start = start;
	code->born = born;
	code->size = size;
	code->serial = ++map->serial;
	memcpy(code->name, name, length);
	code->next = split_map_set(&map->chains, chain_key(size_class, start), code);
	map->classes |= 1U << size_class;
	map->best_source = MAX(map->best_source, code_source_of(code));
	map->memory += heap_size(code_size(length));
	map->count++;
	unprotect_hidden(map, code);
}

size_t code_map_extent_limit(const struct code_map *map)
{
	return MIN(EXTENT_LIMIT, code_map_limit(map) / 2048);
}

size_t code_map_layout_limit(const struct code_map *map)
{
	return code_map_limit(map) / 8;
}

bool code_map_has_too_many_extents(const struct code_map *map)
{
	return map->extents.count >= code_map_extent_limit(map) ||
	       (map->extents.count > 1 && map->extent_layouts > code_map_layout_limit(map));
}

void code_map_add_extent(struct code_map *map, struct code_unit *unit, u64 start, u64 size,
			 u64 born)
{
	/* One symbol file may bring any number. Its other code gets one when a walk meets it. */
	if (unit && unit->extent_count >= EXTENT_LIMIT)
		return;
	vec_push(&map->extents, { start, start + size, born, hold(unit), ++map->serial,
				  unit && unit->derived ? ++map->last_met : 0 });
	if (unit && !unit->extent_count++ && unit->layout)
		map->extent_layouts += unit->layout->size;
	map->extents_changed = true;
}

enum code_source code_source_of(const struct code *code)
{
	return code->unit ? code->unit->source : SOURCE_PERF_MAP;
}

const char *code_source_name(enum code_source source)
{
	static const char *const names[SOURCE_COUNT] = { "perf-map", "gdb-jit", "art-jit",
							 "jitdump" };

	return names[source];
}

bool code_is_gone_by(const struct code *code, u64 time)
{
	return code->unit && code->unit->died && code->unit->died <= time;
}

bool code_is_cut_off(const struct code_map *map, const struct code *code)
{
	return map->sweep.depth == SWEEP_NAMES && code->use != CODE_PROTECTED &&
	       (s32)(code->serial - map->sweep.cutoff) <= 0;
}

static bool is_better(const struct code *code, const struct code *best, u64 time)
{
	bool there = code->born <= time;

	if (!best)
		return true;
	if (there != (best->born <= time))
		return there;
	if (code_source_of(code) != code_source_of(best))
		return hides(code, best);
	return there == hides(code, best);
}

static struct code *search_chain(const struct code_map *map, u64 key, u64 address, u64 time,
				 struct code *best)
{
	struct code *code = split_map_get(&map->chains, key);

	for (int steps = 0; code && steps < CHAIN_STEPS; code = code->next, steps++) {
		if (address - code->start < code->size && !code_is_gone_by(code, time) &&
		    !code_is_cut_off(map, code) && is_better(code, best, time))
			best = code;
	}
	return best;
}

/*
 * Whether code that was dropped may have been a better answer than `found`. Names go in the order
 * of their arrival, so within one source none that went can have hidden one that stayed.
 */
static bool may_stand_for_dropped(const struct code_map *map, const struct code *found, u64 time)
{
	if (found->born > time)
		return map->names_dropped_at || time < map->history_from;
	if (found->use == CODE_PROTECTED)
		return false;
	return time < map->history_from ||
	       (map->names_dropped_at && found->born <= map->names_dropped_at &&
		code_source_of(found) < map->best_source);
}

struct code *code_map_find(const struct code_map *map, u64 address, u64 time)
{
	struct code *best = NULL;

	for (int size_class = 0; size_class < CLASS_COUNT; size_class++) {
		for (u64 back = 0; back <= 1 && map->classes >> size_class & 1; back++) {
			u64 key =
				chain_key(size_class, address - (back << BLOCK_SHIFT(size_class)));

			best = search_chain(map, key, address, time, best);
		}
	}
	return best && may_stand_for_dropped(map, best, time) ? NULL : best;
}

/* True also if it would take too long to find out. */
static bool is_partly_hidden(const struct code_map *map, const struct code *code)
{
	int steps = 0;

	for (int size_class = 0; size_class < CLASS_COUNT; size_class++) {
		u64 block = 1ULL << BLOCK_SHIFT(size_class);
		u64 at = (MAX(code->start, block) - block) & -block;

		for (; map->classes >> size_class & 1 && at < code->start + code->size;
		     at += block) {
			const struct code *other =
				split_map_get(&map->chains, chain_key(size_class, at));

			for (; ++steps < CHAIN_STEPS && other; other = other->next) {
				if (overlap(other, code) && hides(other, code))
					return true;
			}
			if (steps >= CHAIN_STEPS)
				return true;
		}
	}
	return false;
}

void code_map_note_sample(struct code_map *map, struct code *code)
{
	struct protected_code *items;
	size_t at;

	if (code->use != CODE_UNUSED)
		return;
	code->use = CODE_SAMPLED;
	if (is_partly_hidden(map, code))
		return;
	if (map->protected.count == PROTECTED_LIMIT) {
		at = code->serial % PROTECTED_LIMIT;
		unprotect(map, at, at + 1, CODE_UNUSED);
	}
	at = protected_up_to(map, code->start);
	vec_extend(&map->protected, 1);
	items = map->protected.items;
	memmove(&items[at + 1], &items[at], (map->protected.count - 1 - at) * sizeof(*items));
	items[at] = (struct protected_code){ code->start, code };
	code->use = CODE_PROTECTED;
}

static int compare_serials(const void *a, const void *b)
{
	return COMPARE((*(const struct code *const *)a)->serial,
		       (*(const struct code *const *)b)->serial);
}

const struct code **code_map_list(const struct code_map *map)
{
	const struct code **list = xcalloc(map->count + 1, sizeof(void *));
	size_t count = 0;

	for (u32 part = 0; part < SPLIT_MAP_PARTS; part++) {
		hashmap_for_each(chain, &map->chains.parts[part]) {
			for (const struct code *code = chain->pointer; code; code = code->next)
				list[count++] = code;
		}
	}
	qsort(list, count, sizeof(void *), compare_serials);
	return list;
}
