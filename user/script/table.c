#include "script/table.h"

u64 row_number(const struct row *row)
{
	const struct map *map = row->table->map;

	if (!map_counts_updates(map))
		return row->cell.value;
	if (!row->cell.count)
		return 0;
	if (map->kind == MAP_MIN || map->kind == MAP_MAX)
		return row->cell.value ^ map_extreme_mask(map);
	return (s64)row->cell.value / (s64)row->cell.count;
}

struct bucket_bounds bucket_bounds(const struct map *map, u64 index)
{
	const struct linear_range *range = &map->range;

	if (!index)
		return (struct bucket_bounds){ .has_max = true, .max = range->min - 1 };
	if (map->kind == MAP_HIST) {
		/* This undoes gen_power_bucket(). */
		u64 shifts = MAX((index - 1) >> map->bits, 1) - 1;
		u64 min = (index - 1 - (shifts << map->bits)) << shifts;

		return (struct bucket_bounds){ true, true, min, min + (1ULL << shifts) - 1 };
	}
	if ((s64)index > range_buckets(range))
		return (struct bucket_bounds){ .has_min = true, .min = range->max };

	s64 min = range->min + ((s64)index - 1) * range->step;

	return (struct bucket_bounds){ true, true, min, MIN(min + range->step, range->max) - 1 };
}

static const char *intern(struct table *table, char *text)
{
	AUTO_FREE char *owned = text;

	return pool_get(&table->texts, pool_add_string(&table->texts, owned));
}

/* The row whose keys read like `key`. `identities` numbers the rows as they are made. */
static struct row *find_row(struct table *table, struct pool *identities, const u8 *key,
			    struct renderer *renderer, bool by_process)
{
	const struct map *map = table->map;
	const char *texts[SCRIPT_MAX_KEYS + 1] = { 0 };

	for (u32 i = 0; i < map->key_count; i++) {
		const u64 *part = (const u64 *)(key + map_key_offset(map, i));
		struct type type = map->keys[i];

		/* bpftrace prints every integer key as signed. */
		type.is_signed = true;
		texts[i] = intern(table, render_value(renderer, &type, part, KEY_INDENT));
		if (by_process && type.kind == TYPE_USTACK)
			texts[SCRIPT_MAX_KEYS] =
				intern(table, xdup_string(render_process(renderer, *part) ?: ""));
	}

	u32 id = pool_add(identities, texts, sizeof(texts));

	if (id > table->rows.count) {
		struct row *row = vec_extend(&table->rows, 1);

		row->table = table;
		row->key = key;
		memcpy(row->key_texts, texts, sizeof(row->key_texts));
	}
	return &table->rows.items[id - 1];
}

static int compare_numbers(const struct map *map, u64 a, u64 b)
{
	return map->value.is_signed ? COMPARE((s64)a, (s64)b) : COMPARE(a, b);
}

static void merge(struct row *row, const u8 *key, const void *value)
{
	const struct map *map = row->table->map;
	struct cell cell = { 0 };

	memcpy(&cell, value, map_counts_updates(map) ? sizeof(cell) : sizeof(cell.value));
	row->cell.count += cell.count;
	if (map->kind == MAP_MIN || map->kind == MAP_MAX)
		row->cell.value = MAX(row->cell.value, cell.value);
	else if (!map->overwritten)
		row->cell.value += cell.value;
	else if (row->key == key || compare_numbers(map, cell.value, row->cell.value) > 0)
		row->cell.value = cell.value;
	if (map_is_histogram(map) && cell.value)
		vec_push(&row->buckets,
			 { *(const u64 *)(key + map_key_offset(map, map->key_count)), cell.value });
}

/* Adds up equal buckets and fills the gaps between them. */
static void complete_buckets(struct row *row)
{
	__auto_type sparse = row->buckets;

	vec_sort(&sparse, compare_leading_u64);
	memset(&row->buckets, 0, sizeof(row->buckets));
	vec_for_each(bucket, &sparse) {
		u64 first = sparse.items[0].index;

		while (first + row->buckets.count <= bucket->index)
			vec_push(&row->buckets, { first + row->buckets.count, 0 });
		row->buckets.items[bucket->index - first].count += bucket->count;
	}
	vec_free(&sparse);
}

static int compare_rows(const void *first, const void *second)
{
	const struct row *a = first, *b = second;
	const struct map *map = a->table->map;
	int order = a->text ? 0 : compare_numbers(map, row_number(a), row_number(b));

	for (u32 i = 0; i < map->key_count && !order; i++) {
		u32 offset = map_key_offset(map, i);

		if (map->keys[i].kind == TYPE_INT)
			order = COMPARE(*(const s64 *)(a->key + offset),
					*(const s64 *)(b->key + offset));
		else
			order = strcmp(a->key_texts[i], b->key_texts[i]);
	}
	return order;
}

/* A label depends on the namesakes that are known, so all must be before the first is written. */
static void meet_functions(const struct table *table, struct renderer *renderer)
{
	const struct map *map = table->map;
	AUTO_VEC frame_list frames = { 0 };

	for (size_t i = 0; i < table->entries.count; i++) {
		const u8 *key = table->entries.keys + i * map_key_size(map);
		const u8 *value = table->entries.values + i * map_value_size(map);

		frames.count = 0;
		for (u32 part = 0; part < map->key_count; part++) {
			if (type_is_stack(&map->keys[part]))
				render_frames(renderer, &map->keys[part],
					      *(const u64 *)(key + map_key_offset(map, part)),
					      &frames);
		}
		if (type_is_stack(&map->value))
			render_frames(renderer, &map->value, *(const u64 *)value, &frames);
	}
}

void table_init(struct table *table, const struct map *map, struct entries entries,
		struct renderer *renderer, bool by_process)
{
	CLEANUP(pool_deinit) struct pool identities = { 0 };

	*table = (struct table){ .map = map, .renderer = renderer, .entries = entries };
	meet_functions(table, renderer);
	/* A plain counter that nothing has touched is worth printing as 0. */
	if (map->kind == MAP_COUNT && !map->key_count)
		find_row(table, &identities, NULL, renderer, false);
	for (size_t i = 0; i < entries.count; i++) {
		const u8 *key = entries.keys + i * map_key_size(map);
		const u8 *value = entries.values + i * map_value_size(map);
		struct row *row = find_row(table, &identities, key, renderer, by_process);

		row->value = value;
		if (map->value.kind == TYPE_INT && !map->value.is_bool)
			merge(row, key, value);
		else
			row->text = intern(
				table, render_value(renderer, &map->value, value, VALUE_INDENT));
	}
	vec_for_each(row, &table->rows)
		complete_buckets(row);
	vec_sort(&table->rows, compare_rows);
}

static void drop_first_rows(struct table *table, size_t count)
{
	for (size_t i = 0; i < count; i++)
		vec_free(&table->rows.items[i].buckets);
	table->rows.count -= count;
	if (count)
		memmove(table->rows.items, table->rows.items + count,
			table->rows.count * sizeof(struct row));
}

void table_deinit(struct table *table)
{
	drop_first_rows(table, table->rows.count);
	vec_free(&table->rows);
	pool_deinit(&table->texts);
	entries_deinit(&table->entries);
}

void table_reduce(struct table *table, u64 top, u64 divisor)
{
	const struct map *map = table->map;
	u64 mask = map->kind == MAP_MIN || map->kind == MAP_MAX ? map_extreme_mask(map) : 0;

	if (top && top < table->rows.count)
		drop_first_rows(table, table->rows.count - top);
	if (!divisor)
		return;
	vec_for_each(row, &table->rows) {
		u64 value = row->cell.value ^ mask;

		value = map->value.is_signed ? (u64)((s64)value / (s64)divisor) : value / divisor;
		row->cell.value = value ^ mask;
		vec_for_each(bucket, &row->buckets)
			bucket->count /= divisor;
	}
}
