/*
 * Code hangs in the chain of the block where it starts. Each size class has blocks at least as
 * large as its code, so an address has two chains to look at in each class, and adding code never
 * touches other code.
 */
#include "runtime/jit/code_map.h"

#include "runtime/jit/tail.h"

#define CLASS_COUNT 6
#define BLOCK_SHIFT(size_class) (11 + 4 * (size_class))
#define USER_SPACE_END (1ULL << 56)
/* Only a hostile file has this many overlapping pieces in one block. */
#define CHAIN_STEPS 16384
#define EXPIRY_MINIMUM 2048
#define CODE_BYTES_LIMIT (1 << 20)

_Static_assert(CODE_SIZE_LIMIT <= 1ULL << BLOCK_SHIFT(CLASS_COUNT - 1), "too few size classes");

struct code_unit *code_unit_create(enum code_source source)
{
	struct code_unit *unit = xcalloc(1, sizeof(*unit));

	unit->source = source;
	unit->references = 1;
	return unit;
}

void code_unit_charge(struct code_map *map, struct code_unit *unit, size_t extra)
{
	unit->memory = sizeof(*unit) + sizeof(struct code_extent) + extra + unit->files.capacity +
		       unit->lines.capacity * sizeof(struct code_line) +
		       (unit->layout ? unit->layout->size : 0);
	map->memory += unit->memory;
}

void code_unit_retire(struct code_map *map, struct code_unit *unit, u64 time)
{
	unit->died = unit->died ?: MAX(time, 1);
	map->extents_changed = true;
}

void code_unit_release(struct code_map *map, struct code_unit *unit)
{
	if (!unit || --unit->references)
		return;
	map->memory -= unit->memory;
	if (unit->object)
		object_destroy(unit->object);
	vec_free(&unit->lines);
	vec_free(&unit->files);
	free(unit->layout);
	free(unit->bytes);
	free(unit);
}

static struct code_unit *hold(struct code_unit *unit)
{
	if (unit)
		unit->references++;
	return unit;
}

static void free_code(struct code_map *map, struct code *code)
{
	map->count--;
	map->memory -= sizeof(*code) + strlen(code->name) + 1;
	code_unit_release(map, code->unit);
	code_unit_release(map, code->derived);
	free(code);
}

void code_map_deinit(struct code_map *map)
{
	hashmap_for_each(chain, &map->chains) {
		for (struct code *code = chain->pointer, *next; code; code = next) {
			next = code->next;
			free_code(map, code);
		}
	}
	vec_for_each(extent, &map->extents)
		code_unit_release(map, extent->unit);
	hashmap_deinit(&map->chains);
	vec_free(&map->extents);
}

bool code_bounds_valid(u64 start, u64 size)
{
	return size && size <= CODE_SIZE_LIMIT && start <= USER_SPACE_END - size;
}

bool code_map_full(const struct code_map *map)
{
	return map->memory + map->chains.capacity * sizeof(struct hashmap_entry) >=
	       CODE_MEMORY_LIMIT;
}

static u64 chain_key(int size_class, u64 address)
{
	return address >> BLOCK_SHIFT(size_class) << 3 | size_class;
}

void code_map_add(struct code_map *map, struct code_unit *unit, u64 start, u64 size, u64 born,
		  const char *name, size_t name_size)
{
	size_t length = strnlen(name, MIN(name_size, SYMBOL_NAME_LIMIT));
	struct code *code = xcalloc(1, sizeof(*code) + length + 1);
	struct hashmap_entry *chain;
	int size_class = 0;

	while (size > 1ULL << BLOCK_SHIFT(size_class))
		size_class++;
	chain = hashmap_put(&map->chains, chain_key(size_class, start));
	*code = (struct code){ chain->pointer, hold(unit), NULL, start, born, size, ++map->serial };
	memcpy(code->name, name, length);
	chain->pointer = code;
	map->classes |= 1U << size_class;
	map->memory += sizeof(*code) + length + 1;
	map->count++;
}

void code_map_add_extent(struct code_map *map, struct code_unit *unit, u64 start, u64 size,
			 u64 born)
{
	vec_push(&map->extents, { start, start + size, born, hold(unit), ++map->serial });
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

static bool gone_by(const struct code *code, u64 time)
{
	return code->unit && code->unit->died && code->unit->died <= time;
}

static bool is_better(const struct code *code, const struct code *best, u64 time)
{
	bool there = code->born <= time;

	if (!best)
		return true;
	if (there != (best->born <= time))
		return there;
	if (code_source_of(code) != code_source_of(best))
		return code_source_of(code) > code_source_of(best);
	/* Serials wrap, but no two that are kept lie half of their range apart. */
	return there == ((s32)(code->serial - best->serial) > 0);
}

static struct code *search_chain(struct code *code, u64 address, u64 time, struct code *best)
{
	for (int steps = 0; code && steps < CHAIN_STEPS; code = code->next, steps++) {
		if (address - code->start < code->size && !gone_by(code, time) &&
		    is_better(code, best, time))
			best = code;
	}
	return best;
}

struct code *code_map_find(const struct code_map *map, u64 address, u64 time)
{
	struct code *best = NULL;

	for (int size_class = 0; size_class < CLASS_COUNT; size_class++) {
		for (u64 back = 0; back <= 1 && map->classes >> size_class & 1; back++) {
			u64 key =
				chain_key(size_class, address - (back << BLOCK_SHIFT(size_class)));

			best = search_chain(hashmap_get(&map->chains, key), address, time, best);
		}
	}
	return best;
}

/* Drops code that has died, and code in whose place its source has since put other code. */
static struct code *expire_chain(struct code_map *map, struct code *first, u64 time)
{
	struct hashmap taken = { 0 };

	for (struct code **link = &first, *code; (code = *link);) {
		u64 place = code->start * SOURCE_COUNT + code_source_of(code);

		if (gone_by(code, time) || hashmap_find(&taken, place)) {
			*link = code->next;
			free_code(map, code);
			continue;
		}
		/* ART lists a method twice for a while, and either entry may be the one to stay. */
		if (code->born <= time && code->next && code_source_of(code) != SOURCE_ART)
			hashmap_put(&taken, place);
		link = &code->next;
	}
	hashmap_deinit(&taken);
	return first;
}

void code_map_expire(struct code_map *map, u64 time)
{
	AUTO_VEC VEC(u64) emptied = { 0 };
	size_t grown = map->count - map->count_after_expiry;

	if (grown < map->count_after_expiry + EXPIRY_MINIMUM && !code_map_full(map))
		return;
	hashmap_for_each(chain, &map->chains) {
		chain->pointer = expire_chain(map, chain->pointer, time);
		if (!chain->pointer)
			vec_push(&emptied, chain->key);
	}
	vec_for_each(key, &emptied)
		hashmap_remove(&map->chains, *key);
	map->count_after_expiry = map->count;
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

	hashmap_for_each(chain, &map->chains) {
		for (const struct code *code = chain->pointer; code; code = code->next)
			list[count++] = code;
	}
	qsort(list, count, sizeof(void *), compare_serials);
	return list;
}

static void add_line(const struct code_unit *unit, u64 offset, struct symbol *symbol)
{
	size_t count =
		count_up_to(unit->lines.items, unit->lines.count, sizeof(struct code_line), offset);

	if (count) {
		symbol->line = unit->lines.items[count - 1].line;
		symbol->file = unit->files.items + unit->lines.items[count - 1].file;
	}
}

/* A jitdump keeps the code as it was, also after the process has put other code there. */
const void *code_bytes(const struct code *code)
{
	struct code_unit *unit = code->unit;
	AUTO_FREE void *bytes = NULL;
	size_t size = code->size;

	if (!unit)
		return NULL;
	if (unit->bytes || !unit->dump || unit->dump->epoch != unit->dump_epoch ||
	    size > CODE_BYTES_LIMIT)
		return unit->bytes;
	bytes = xcalloc(1, size);
	if (pread(unit->dump->fd, bytes, size, (off_t)unit->bytes_at) == (ssize_t)size)
		unit->bytes = TAKE(bytes);
	return unit->bytes;
}

void code_symbolize(const struct code *code, u64 address, struct symbol_list *out)
{
	struct symbol symbol = {
		.name = code->name,
		.module = code_source_name(code_source_of(code)),
		.address = address,
		.language = code_source_of(code) == SOURCE_ART ? LANGUAGE_JAVA : LANGUAGE_JIT,
		.tier = TIER_OPTIMIZED,
	};
	struct code_unit *unit = code->unit;

	if (unit && unit->object) {
		struct symbol_list found = { 0 };

		object_symbolize(unit->object, address, &found);
		vec_for_each(each, &found.symbols) {
			symbol.name = each->name;
			symbol.file = each->file;
			symbol.line = each->line;
			symbol.flags = each->flags;
			symbol_list_add(out, &symbol);
		}
		symbol_list_deinit(&found);
	} else {
		if (unit)
			add_line(unit, address - code->start, &symbol);
		symbol_list_add(out, &symbol);
	}
	out->code_start = code->start;
	out->code_size = code->size;
	out->code = code_bytes(code);
}
