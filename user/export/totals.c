#include "export/totals.h"

/* A counting sort, which keeps the order of equal ones. Ids are dense, so it is one pass. */
static stack_totals sorted_by(stack_totals *totals, size_t key_offset, u32 highest)
{
	AUTO_FREE size_t *places = xcalloc(highest + 2ULL, sizeof(*places));
	stack_totals sorted = { 0 };

#define KEY(total) (*(const u32 *)((const char *)(total) + key_offset))
	vec_extend(&sorted, totals->count);
	vec_for_each(total, totals)
		places[KEY(total) + 1]++;
	for (size_t key = 1; key <= highest; key++)
		places[key] += places[key - 1];
	vec_for_each(total, totals)
		sorted.items[places[KEY(total)]++] = *total;
#undef KEY
	vec_free(totals);
	return sorted;
}

static bool same_stack_and_context(const struct stack_total *a, const struct stack_total *b)
{
	return a->stack == b->stack && a->context == b->context;
}

static int compare_labels(const void *left, const void *right)
{
	const struct stack_total *a = left, *b = right;

	return sample_labels_compare(a->labels, b->labels);
}

/* Sorts by labels within each run of one stack and context. */
static void sort_by_labels(stack_totals *totals)
{
	struct stack_total *items = totals->items;

	for (size_t start = 0, end = 0; start < totals->count; start = end) {
		while (end < totals->count && same_stack_and_context(&items[start], &items[end]))
			end++;
		qsort(items + start, end - start, sizeof(*items), compare_labels);
	}
}

stack_totals stack_totals_of(const struct profile *profile)
{
	stack_totals totals = { 0 };
	size_t count, kept = 0;
	const struct profile_sample *sample = profile_samples(profile, &count);
	bool has_labels = false;

	if (!count)
		return totals;
	for (; count--; sample++) {
		vec_push(&totals,
			 { sample->stack, sample->context, 1, sample->weight, sample->labels });
		has_labels |= sample->labels != NULL;
	}
	totals = sorted_by(&totals, offsetof(struct stack_total, context),
			   profile_context_count(profile));
	totals = sorted_by(&totals, offsetof(struct stack_total, stack),
			   profile_stack_count(profile));
	if (has_labels)
		sort_by_labels(&totals);
	vec_for_each(total, &totals) {
		struct stack_total *last = kept ? &totals.items[kept - 1] : NULL;

		if (last && same_stack_and_context(last, total) &&
		    (!has_labels || !compare_labels(last, total))) {
			last->samples++;
			last->weight += total->weight;
		} else {
			totals.items[kept++] = *total;
		}
	}
	totals.count = kept;
	return totals;
}
