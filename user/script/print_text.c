#include "base/text.h"
#include "script/printer.h"

#define BAR_WIDTH 52

static void print_attached(FILE *out, u32 probes)
{
	fprintf(out, "Attaching %u probe%s...\n", probes, probes == 1 ? "" : "s");
}

static void print_message(FILE *out, UNUSED const char *kind, const char *text)
{
	fputs(text, out);
}

static void print_value(FILE *out, struct renderer *renderer, const struct type *type,
			const void *value)
{
	AUTO_FREE char *text = render_value(renderer, type, value, VALUE_INDENT);

	fprintf(out, "%s\n", text_sanitize_lines(text));
}

/* A string in a map stays on its line, so that it cannot pass for another entry. */
static void print_cell(FILE *out, const struct type *type, const char *text)
{
	AUTO_FREE char *clean = xdup_string(text);

	fputs(type_is_stack(type) || type_is_composite(type) ? clean : text_sanitize(clean), out);
}

static void print_name(FILE *out, const struct map *map, const struct row *row)
{
	fputs(map->name, out);
	for (u32 i = 0; i < map->key_count; i++) {
		fputs(i ? ", " : "[", out);
		print_cell(out, &map->keys[i], row->key_texts[i]);
	}
	fputs(map->key_count ? "]: " : ": ", out);
}

/* 4096 is "4K". With `bits`, a unit is used only from where it is no larger than a bucket. */
static char *bound_text(u64 value, bool is_signed, u32 bits)
{
	static const char *const units[] = { "", "K", "M", "G", "T", "P", "E" };
	bool negative = is_signed && (s64)value < 0;
	int unit = 0;

	if (negative)
		value = -value;
	for (; value >> bits >= 1024 && value % 1024 == 0; unit++)
		value /= 1024;
	return xformat("%s%llu%s", negative ? "-" : "", value, units[unit]);
}

static char *bucket_label(const struct map *map, u64 index)
{
	struct bucket_bounds bounds = bucket_bounds(map, index);
	AUTO_FREE char *min = bound_text(bounds.min, true, map->bits);
	AUTO_FREE char *end = bound_text((u64)bounds.max + 1, map->kind == MAP_LHIST, map->bits);

	if (!bounds.has_min)
		return xformat("(..., %s)", end);
	if (map->kind == MAP_HIST && bounds.min == bounds.max)
		return xformat("[%s]", min);
	return xformat("[%s, %s)", min, bounds.has_max ? end : "...");
}

static void print_histogram(FILE *out, const struct map *map, const struct row *row)
{
	u64 most = 1;

	vec_for_each(bucket, &row->buckets)
		most = MAX(most, bucket->count);
	fputc('\n', out);
	vec_for_each(bucket, &row->buckets) {
		AUTO_FREE char *label = bucket_label(map, bucket->index);
		char bar[BAR_WIDTH + 1] = { 0 };

		memset(bar, '@', bucket->count * BAR_WIDTH / most);
		fprintf(out, "%-16s%8llu |%-*s|\n", label, bucket->count, BAR_WIDTH, bar);
	}
}

static void print_table(FILE *out, const struct table *table)
{
	const struct map *map = table->map;

	vec_for_each(row, &table->rows) {
		print_name(out, map, row);
		if (map_is_histogram(map))
			print_histogram(out, map, row);
		else if (map->kind == MAP_STATS)
			fprintf(out, "count %llu, average %lld, total %lld", row->cell.count,
				(s64)row_number(row), (s64)row->cell.value);
		else if (row->text)
			print_cell(out, &map->value, row->text);
		else
			fprintf(out, map->value.is_signed ? "%lld" : "%llu", row_number(row));
		fputc('\n', out);
	}
	if (map->kind == MAP_AVG || map->kind == MAP_STATS || !table->rows.count)
		fputc('\n', out);
}

const struct printer text_printer = {
	.attached = print_attached,
	.message = print_message,
	.value = print_value,
	.table = print_table,
	.before_maps = "\n\n",
};
