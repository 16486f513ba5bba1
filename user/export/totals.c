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

stack_totals stack_totals_of(const struct profile *profile)
{
	stack_totals totals = { 0 };
	size_t count, kept = 0;
	const struct profile_sample *sample = profile_samples(profile, &count);

	if (!count)
		return totals;
	for (; count--; sample++)
		vec_push(&totals, { sample->stack, sample->context, 1, sample->weight });
	totals = sorted_by(&totals, offsetof(struct stack_total, context),
			   profile_context_count(profile));
	totals = sorted_by(&totals, offsetof(struct stack_total, stack),
			   profile_stack_count(profile));
	vec_for_each(total, &totals) {
		struct stack_total *last = kept ? &totals.items[kept - 1] : NULL;

		if (last && last->stack == total->stack && last->context == total->context) {
			last->samples++;
			last->weight += total->weight;
		} else {
			totals.items[kept++] = *total;
		}
	}
	totals.count = kept;
	return totals;
}
