#include "export/children_note.h"

#include "base/log.h"
#include "export/measure.h"

char *children_note_so_far(const struct unsampled_children *children)
{
	return xformat("%u %schild process%s not sampled without --children: %s", children->count,
		       children->are_busy ? "busy " : "", children->count == 1 ? " is" : "es are",
		       children->names);
}

void children_warn(const struct profile *profile)
{
	const struct unsampled_children *children = &profile_run(profile)->children;
	bool is_one = children->count == 1;

	if (children->count && children->are_busy)
		log_warning(
			"%u busy child process%s of the target (%s) used %s of CPU during the run and %s not sampled; add --children to include those that already run",
			children->count, is_one ? "" : "es", children->names,
			measure_amount(MEASURE_TIME, children->cpu_time).text,
			is_one ? "was" : "were");
	else if (children->count)
		log_warning(
			"the waits of %u child process%s of the target (%s) were not sampled; add --children to include those that already run",
			children->count, is_one ? "" : "es", children->names);
}
