#include "export/totals.h"

#include "base/hashmap.h"

static int compare_totals(const void *left, const void *right)
{
	const struct stack_total *a = left, *b = right;

	return COMPARE(a->stack, b->stack) ?: COMPARE(a->context, b->context);
}

stack_totals stack_totals_of(const struct profile *profile)
{
	CLEANUP(hashmap_deinit) struct hashmap places = { 0 };
	stack_totals totals = { 0 };
	size_t count;
	const struct profile_sample *sample = profile_samples(profile, &count);

	for (; count--; sample++) {
		struct hashmap_entry *place =
			hashmap_put(&places, (u64)sample->context << 32 | sample->stack);

		if (!place->value) {
			vec_push(&totals, { .stack = sample->stack, .context = sample->context });
			place->value = totals.count;
		}
		totals.items[place->value - 1].samples++;
		totals.items[place->value - 1].weight += sample->weight;
	}
	vec_sort(&totals, compare_totals);
	return totals;
}
