/* Counts the samples that the rate asked for and the kernel did not take, and says what to change.
 */
#pragma once

#include "kernel/sampled_event.h"

struct missed_ticks {
	u64 count;

	/* The timer's skips are judged a second at a time. These are as of that second's start. */
	u64 began_at, taken, skips, skipped_ticks;
	u64 skipped_before; /* what earlier seconds have added to `count` */
	bool is_overrun;    /* in this second */
	bool told_of_throttling, told_of_overrun;
};

void missed_ticks_update(struct missed_ticks *missed, const struct control *control,
			 const struct sampled_event *event);
