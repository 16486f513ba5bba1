#include "object/cfi_builder.h"

#include <errno.h>
#include <xxhash.h>

#include "base/cleanup.h"

#define SPAN_LIMIT (1ULL << 32)
#define ROW_LIMIT (16U << 20)
#define RULE_LIMIT 65536

#define PAGE_MASK ((1ULL << CFI_PAGE_SHIFT) - 1)
#define ROW_RULE(row) ((row) & ((1U << CFI_RULE_BITS) - 1))
#define ROW_OFFSET(row) ((row) >> CFI_RULE_BITS)

static u32 number_rule(struct cfi_builder *builder, const struct cfi_rule *rule)
{
	for (u64 key = XXH3_64bits(rule, sizeof(*rule));; key++) {
		struct hashmap_entry *entry = hashmap_put(&builder->rule_numbers, key);

		if (!entry->value) {
			vec_push(&builder->rules, *rule);
			entry->value = builder->rules.count;
		}
		if (!memcmp(&builder->rules.items[entry->value - 1], rule, sizeof(*rule)))
			return entry->value - 1;
	}
}

void cfi_builder_init(struct cfi_builder *builder, u64 lowest)
{
	*builder = (struct cfi_builder){ .base = lowest & ~PAGE_MASK };
	number_rule(builder, &(struct cfi_rule){ .kind = CFI_NONE });
	vec_push(&builder->lower.rows, 0);
	vec_push(&builder->upper.rows, 0);
}

void cfi_builder_deinit(struct cfi_builder *builder)
{
	vec_free(&builder->rules);
	vec_free(&builder->lower.rows);
	vec_free(&builder->upper.rows);
	hashmap_deinit(&builder->rule_numbers);
}

void cfi_builder_add(struct cfi_builder *builder, struct cfi_layer *layer, u64 address,
		     struct cfi_rule rule)
{
	u64 offset = address - builder->base, last = layer->rows.items[layer->rows.count - 1];
	u32 number;

	builder->too_large |= offset >= SPAN_LIMIT || layer->rows.count >= ROW_LIMIT ||
			      builder->rules.count >= RULE_LIMIT;
	if (builder->too_large)
		return;
	number = number_rule(builder, &rule);
	if (offset <= ROW_OFFSET(last)) {
		offset = ROW_OFFSET(last);
		layer->rows.count--;
	}
	if (!layer->rows.count || ROW_RULE(layer->rows.items[layer->rows.count - 1]) != number)
		vec_push(&layer->rows, offset << CFI_RULE_BITS | number);
}

struct cfi_rule cfi_builder_lower_rule(const struct cfi_builder *builder, u64 address)
{
	const u64 *rows = builder->lower.rows.items;
	size_t n = count_up_to(rows, builder->lower.rows.count, sizeof(*rows),
			       (address - builder->base) << CFI_RULE_BITS | ROW_RULE(~0ULL));

	return builder->rules.items[n ? ROW_RULE(rows[n - 1]) : 0];
}

void cfi_builder_override(struct cfi_builder *builder, u64 start, u64 end, struct cfi_rule rule)
{
	struct cfi_layer old = builder->upper, *upper = &builder->upper;
	u32 rule_at_end = 0;
	size_t i = 0;

	*upper = (struct cfi_layer){ 0 };
	for (; i < old.rows.count && ROW_OFFSET(old.rows.items[i]) <= end - builder->base; i++) {
		rule_at_end = ROW_RULE(old.rows.items[i]);
		if (!i || ROW_OFFSET(old.rows.items[i]) < start - builder->base)
			vec_push(&upper->rows, old.rows.items[i]);
	}
	cfi_builder_add(builder, upper, start, rule);
	cfi_builder_add(builder, upper, end, builder->rules.items[rule_at_end]);
	for (; i < old.rows.count; i++)
		vec_push(&upper->rows, old.rows.items[i]);
	vec_free(&old.rows);
}

static u64 offset_of_row(const struct cfi_layer *layer, size_t index)
{
	return index < layer->rows.count ? ROW_OFFSET(layer->rows.items[index]) : ~0ULL;
}

/* Merges the layers into the table's pages and rows. */
static void write_rows(const struct cfi_builder *builder, struct cfi_table *table)
{
	u32 *pages = (u32 *)((u8 *)table + table->pages_at);
	u32 *rows = (u32 *)((u8 *)table + table->rows_at);
	u32 page = 0, count = 0, lower_rule = 0, upper_rule = 0;
	size_t lower = 0, upper = 0;

	for (u64 offset = 0; offset != ~0ULL; offset = MIN(offset_of_row(&builder->lower, lower),
							   offset_of_row(&builder->upper, upper))) {
		u32 rule;

		if (offset_of_row(&builder->lower, lower) == offset)
			lower_rule = ROW_RULE(builder->lower.rows.items[lower++]);
		if (offset_of_row(&builder->upper, upper) == offset)
			upper_rule = ROW_RULE(builder->upper.rows.items[upper++]);
		rule = upper_rule ? upper_rule : lower_rule;
		if (count && ROW_RULE(rows[count - 1]) == rule)
			continue;
		while (page <= offset >> CFI_PAGE_SHIFT)
			pages[page++] = count;
		rows[count++] = (offset & PAGE_MASK) << CFI_RULE_BITS | rule;
	}
	while (page <= table->page_count)
		pages[page++] = count;
	table->row_count = count;
	table->size = table->rows_at + count * sizeof(*rows);
}

int cfi_builder_finish(struct cfi_builder *builder, struct cfi_table **out)
{
	size_t lower = builder->lower.rows.count, upper = builder->upper.rows.count;
	u64 last = MAX(offset_of_row(&builder->lower, lower - 1),
		       offset_of_row(&builder->upper, upper - 1));
	struct cfi_table header = {
		.base = builder->base,
		.page_count = (last >> CFI_PAGE_SHIFT) + 1,
		.pages_at = sizeof(header) + builder->rules.count * sizeof(struct cfi_rule),
		.rule_count = builder->rules.count,
	};
	struct cfi_table *table;

	if (builder->too_large)
		return -EFBIG;
	header.rows_at = header.pages_at + (header.page_count + 1) * sizeof(u32);
	table = xcalloc(header.rows_at + (lower + upper) * sizeof(u32), 1);
	*table = header;
	memcpy(table + 1, builder->rules.items, builder->rules.count * sizeof(struct cfi_rule));
	write_rows(builder, table);
	*out = table;
	return 0;
}

const struct cfi_rule *cfi_table_find(const struct cfi_table *table, u64 address)
{
	const struct cfi_rule *rules = (const struct cfi_rule *)(table + 1);
	const u32 *pages = (const u32 *)((const u8 *)table + table->pages_at);
	const u32 *rows = (const u32 *)((const u8 *)table + table->rows_at);
	u64 offset = address - table->base, page = offset >> CFI_PAGE_SHIFT;
	u32 low, high;

	if (page >= table->page_count)
		return &rules[0];
	for (low = pages[page], high = pages[page + 1]; low < high;) {
		u32 middle = low + (high - low) / 2;

		if (ROW_OFFSET(rows[middle]) <= (offset & PAGE_MASK))
			low = middle + 1;
		else
			high = middle;
	}
	return &rules[ROW_RULE(rows[low - 1])];
}
