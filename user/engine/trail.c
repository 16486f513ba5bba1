#include "engine/trail.h"

void trails_deinit(struct trails *trails)
{
	for (size_t i = 0; i < TRAIL_COUNT; i++)
		vec_free(&trails->by_tid[i].steps);
}

/* Cuts the trail to the steps that these callers begin with. */
static void cut(struct trail *trail, const struct frame *callers, size_t count)
{
	size_t same = 0, limit = MIN(count, trail->steps.count);

	while (same < limit && !memcmp(&trail->steps.items[same].frame, &callers[count - 1 - same],
				       sizeof(*callers)))
		same++;
	trail->steps.count = same;
}

void trails_forget(struct trails *trails, u32 tid)
{
	trails->by_tid[tid % TRAIL_COUNT].steps.count = 0;
}

size_t trails_push(struct trails *trails, u32 tid, struct namer *namer,
		   const struct name_source *source, const struct frame *callers, size_t count,
		   struct named_stack *stack)
{
	struct trail *trail = &trails->by_tid[tid % TRAIL_COUNT];

	if (trail->era != source->tracked->naming_era || trail->root != stack->id)
		trail->steps.count = 0;
	trail->era = source->tracked->naming_era;
	trail->root = stack->id;
	cut(trail, callers, count);
	if (trail->steps.count)
		*stack = trail->steps.items[trail->steps.count - 1].named;
	for (size_t left = count - trail->steps.count; left; left--) {
		if (!namer_push(namer, source, &callers[left - 1], stack))
			return left;
		if (stack->lasting)
			vec_push(&trail->steps, { callers[left - 1], *stack });
	}
	return 0;
}
