#include "export/totals.h"

/* The places of the samples, by stack and then by context. Ids are dense, so it sorts by counting.
 */
static u32 *order_of(const struct profile *profile)
{
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);
	u32 stacks = profile_stack_count(profile), contexts = profile_context_count(profile);
	AUTO_FREE u32 *stack_starts = xcalloc(stacks + 2ULL, sizeof(u32));
	AUTO_FREE u32 *context_starts = xcalloc(contexts + 2ULL, sizeof(u32));
	AUTO_FREE u32 *by_context = xcalloc(count, sizeof(u32));
	u32 *order = xcalloc(count, sizeof(u32));

	for (size_t i = 0; i < count; i++) {
		stack_starts[samples[i].stack + 1]++;
		context_starts[samples[i].context + 1]++;
	}
	for (size_t id = 1; id <= stacks; id++)
		stack_starts[id] += stack_starts[id - 1];
	for (size_t id = 1; id <= contexts; id++)
		context_starts[id] += context_starts[id - 1];
	for (size_t i = 0; i < count; i++)
		by_context[context_starts[samples[i].context]++] = i;
	for (size_t i = 0; i < count; i++)
		order[stack_starts[samples[by_context[i]].stack]++] = by_context[i];
	return order;
}

static bool same_stack_and_context(const struct profile_sample *a, const struct profile_sample *b)
{
	return a->stack == b->stack && a->context == b->context;
}

static int compare_labels(const void *left, const void *right, void *arg)
{
	const struct profile_sample *samples = arg;

	return sample_labels_compare(samples[*(const u32 *)left].labels,
				     samples[*(const u32 *)right].labels);
}

/* Adds one total for each set of labels among `count` samples of one stack and context. */
static void add_totals(stack_totals *totals, const struct profile_sample *samples, u32 *places,
		       size_t count)
{
	struct stack_total *total = NULL;
	bool has_labels = false;

	for (size_t i = 0; i < count; i++)
		has_labels |= samples[places[i]].labels != NULL;
	if (has_labels)
		qsort_r(places, count, sizeof(*places), compare_labels, (void *)samples);
	for (size_t i = 0; i < count; i++) {
		const struct profile_sample *sample = &samples[places[i]];

		if (!total ||
		    (has_labels && sample_labels_compare(total->labels, sample->labels))) {
			total = vec_extend(totals, 1);
			total->stack = sample->stack;
			total->context = sample->context;
			total->labels = sample->labels;
		}
		total->samples++;
		total->weight += sample->weight;
	}
}

stack_totals stack_totals_of(const struct profile *profile)
{
	stack_totals totals = { 0 };
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);
	AUTO_FREE u32 *order = count ? order_of(profile) : NULL;

	for (size_t start = 0, end = 0; start < count; start = end) {
		while (end < count &&
		       same_stack_and_context(&samples[order[start]], &samples[order[end]]))
			end++;
		add_totals(&totals, samples, order + start, end - start);
	}
	return totals;
}
