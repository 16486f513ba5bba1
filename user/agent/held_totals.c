#include "agent/held_totals.h"

#include <math.h>

#include "agent/memory_limits.h"

/* With no more totals than this, a series fits in one request. */
#define WANTED_COUNT 8192
#define COUNT_LIMIT 32768
#define COUNT_AFTER_DROPPING (COUNT_LIMIT / 4 * 3)
/* No two times differ by then. */
#define LARGEST_SHIFT 63

_Static_assert(COUNT_LIMIT * sizeof(struct held_total) <= HELD_MEMORY_LIMIT, "the totals must fit");

void held_totals_deinit(struct held_totals *held)
{
	vec_free(&held->totals);
	*held = (struct held_totals){ 0 };
}

static int compare_places(const void *left, const void *right)
{
	const struct held_total *a = left, *b = right;

	return COMPARE(a->stack, b->stack) ?: COMPARE(a->context, b->context) ?: COMPARE(a->time, b->time);
}

static int compare_weights(const void *left, const void *right)
{
	const struct held_total *a = left, *b = right;

	return COMPARE(b->weight, a->weight);
}

/* The totals must be in the order of compare_places(). */
static void merge_neighbours(struct held_totals *held)
{
	struct held_total *last = held->totals.items;

	for (size_t i = 1; i < held->totals.count; i++) {
		const struct held_total *next = &held->totals.items[i];

		if (next->stack == last->stack && next->context == last->context &&
		    next->time >> held->time_shift == last->time >> held->time_shift) {
			last->weight += next->weight;
			last->objects += next->objects;
		} else {
			*++last = *next;
		}
	}
	held->totals.count = last + 1 - held->totals.items;
}

/* Leaves the heaviest first. */
static void shrink(struct held_totals *held)
{
	if (held->totals.count > WANTED_COUNT) {
		vec_sort(&held->totals, compare_places);
		merge_neighbours(held);
	}
	while (held->totals.count > WANTED_COUNT && held->time_shift < LARGEST_SHIFT) {
		held->time_shift++;
		merge_neighbours(held);
	}
	vec_sort(&held->totals, compare_weights);
	if (held->totals.count > COUNT_AFTER_DROPPING) {
		held->dropped += held->totals.count - COUNT_AFTER_DROPPING;
		held->totals.count = COUNT_AFTER_DROPPING;
	}
}

void held_totals_add(struct held_totals *held, const struct profile_sample *block)
{
	u64 size = sample_labels_number(block->labels, SAMPLE_LABEL_BYTES);

	if (held->totals.count == COUNT_LIMIT)
		shrink(held);
	held->bytes += block->weight;
	vec_push(&held->totals, { block->stack, block->context, block->time, block->weight,
				  size ? (double)block->weight / (double)size : 1 });
}

u64 held_totals_copy(struct held_totals *held, struct bounded_profile *to, u32 event,
		     size_t held_elsewhere, size_t limit)
{
	shrink(held);
	to->dropped_samples += held->dropped;
	to->comes_heaviest_first = true;
	vec_for_each(total, &held->totals) {
		struct sample_labels labels = { 0 };
		struct profile_sample sample = { total->time,	 total->weight, total->stack,
						 total->context, event,		labels.packed };

		if (total->weight)
			sample_labels_add_number(&labels, SAMPLE_LABEL_BYTES,
						 llround((double)total->weight / total->objects));
		bounded_profile_add(to, &sample, held_elsewhere, limit);
	}
	to->comes_heaviest_first = false;
	return held->totals.count + held->dropped;
}
