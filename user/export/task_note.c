#include "export/task_note.h"

#include "base/log.h"

void task_note_log(const struct task_note *note)
{
	if (note->sampled_count)
		log_info(
			"about %llu %s were too many to read each time, so their times are estimated from a random sample",
			note->sampled_count, note->kind);
	else if (*note->kind)
		log_warning(
			"the target's parked %s are left out; record with --tasks to see what they wait for",
			note->kind);
}
