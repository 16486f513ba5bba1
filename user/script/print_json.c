#include "script/printer.h"

static void begin_record(FILE *out, const char *type)
{
	fprintf(out, "{\"type\": \"%s\", \"data\": ", type);
}

static void print_attached(FILE *out, u32 probes)
{
	begin_record(out, "attached_probes");
	fprintf(out, "{\"probes\": %u}}\n", probes);
}

static void print_message(FILE *out, const char *kind, const char *text)
{
	begin_record(out, kind);
	render_json_string(out, text);
	fputs("}\n", out);
}

static void print_value(FILE *out, struct renderer *renderer, const struct type *type,
			const void *value)
{
	begin_record(out, "value");
	render_json(out, renderer, type, value, VALUE_INDENT);
	fputs("}\n", out);
}

static void print_key(FILE *out, const struct map *map, const struct row *row)
{
	AUTO_FREE char *joined = xdup_string(row->key_texts[0]);

	for (u32 i = 1; i < map->key_count; i++) {
		xappend(&joined, ",");
		xappend(&joined, row->key_texts[i]);
	}
	render_json_string(out, joined);
	fputs(": ", out);
}

static void print_histogram(FILE *out, const struct map *map, const struct row *row)
{
	fputc('[', out);
	vec_for_each(bucket, &row->buckets) {
		struct bucket_bounds bounds = bucket_bounds(map, bucket->index);

		fputs(bucket == row->buckets.items ? "{" : ", {", out);
		if (bounds.has_min)
			fprintf(out, "\"min\": %lld, ", bounds.min);
		if (bounds.has_max)
			fprintf(out, "\"max\": %lld, ", bounds.max);
		fprintf(out, "\"count\": %llu}", bucket->count);
	}
	fputc(']', out);
}

static void print_row(FILE *out, const struct map *map, const struct row *row)
{
	if (map->key_count)
		print_key(out, map, row);
	if (map_is_histogram(map))
		print_histogram(out, map, row);
	else if (map->kind == MAP_STATS)
		fprintf(out, "{\"count\": %llu, \"average\": %lld, \"total\": %lld}",
			row->cell.count, (s64)row_number(row), (s64)row->cell.value);
	else if (row->text)
		render_json(out, row->table->renderer, &map->value, row->value, VALUE_INDENT);
	else
		fprintf(out, map->value.is_signed ? "%lld" : "%llu", row_number(row));
}

static void print_table(FILE *out, const struct table *table)
{
	const struct map *map = table->map;
	bool is_statistic = map->kind == MAP_AVG || map->kind == MAP_STATS;

	if (!table->rows.count)
		return;
	begin_record(out, map_is_histogram(map) ? "hist" : is_statistic ? "stats" : "map");
	fprintf(out, "{\"%s\": %s", map->name, map->key_count ? "{" : "");
	vec_for_each(row, &table->rows) {
		if (row != table->rows.items)
			fputs(", ", out);
		print_row(out, map, row);
	}
	fputs(map->key_count ? "}}}\n" : "}}\n", out);
}

const struct printer json_printer = {
	.attached = print_attached,
	.message = print_message,
	.value = print_value,
	.table = print_table,
	.before_maps = "",
};
