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

bool trails_push(struct trails *trails, u32 tid, struct namer *namer, struct tracked *tracked,
		 struct frame_query query, const struct frame *callers, size_t count,
		 struct named_stack *stack)
{
	struct trail *trail = &trails->by_tid[tid % TRAIL_COUNT];

	/* A sample that waited may be older than the mapping that the trail knows. */
	if (trail->era != tracked->naming_era || trail->root != stack->id ||
	    query.time < tracked->remapped_at)
		trail->steps.count = 0;
	trail->era = tracked->naming_era;
	trail->root = stack->id;
	cut(trail, callers, count);
	if (trail->steps.count)
		*stack = trail->steps.items[trail->steps.count - 1].named;
	for (size_t left = count - trail->steps.count; left--;) {
		query.frame = callers[left];
		if (!namer_push(namer, tracked, &query, stack))
			return false;
		if (stack->lasting)
			vec_push(&trail->steps, { query.frame, *stack });
	}
	return true;
}
