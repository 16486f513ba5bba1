#include "engine/walked.h"

/* Lowers `*depth` so that it ends with the first native frame from `first` on that is in `mapping`.
 */
static void stop_in(const struct walked *walked, const struct mapping *mapping, u32 first,
		    u32 *depth)
{
	for (u32 i = first; i < MIN(*depth, walked->event.depth); i++) {
		const struct frame *frame = walked_frame(walked, i);

		if (frame->owner == OWNER_NATIVE && frame->address >= mapping->start &&
		    frame->address < mapping->end)
			*depth = i + 1;
	}
}

u32 walked_depth_with_old_tables(const struct walked *walked, const struct process *process)
{
	const struct sample_event *event = &walked->event;
	u32 depth = ALL_FRAMES_TRUE;

	vec_for_each(mapping, &process->replaced) {
		bool was_unknown = mapping->unknown && mapping->mapped_at <= event->time &&
				   event->time < mapping->replaced_at;
		bool was_gone = event->generation && mapping->replaced_at <= event->time &&
				mapping->last_generation >= event->generation;

		if (was_unknown || was_gone)
			stop_in(walked, mapping, 0, &depth);
	}
	return depth;
}

u32 walked_depth_with_new_tables(const struct walked *walked, const struct process *process,
				 u32 first)
{
	u32 depth = ALL_FRAMES_TRUE;

	vec_for_each(mapping, &process->replaced) {
		if (mapping->replaced_at > walked->event.time)
			stop_in(walked, mapping, first, &depth);
	}
	return depth;
}

bool walked_cut(struct walked *walked, u32 depth)
{
	if (depth > walked->event.depth)
		return false;
	walked->event.depth = depth;
	walked->event.stop = STOP_REMAPPED;
	return true;
}
