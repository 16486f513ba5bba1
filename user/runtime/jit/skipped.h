/* Counts the malformed parts of one source, and warns of them once. */
#pragma once

#include "types.h"

struct skipped {
	u64 count;
	const char *reason; /* of the first */
	u64 position;
	bool told;
};

/* `reason` must be a constant. */
void skipped_add(struct skipped *skipped, u64 position, const char *reason);
/* Warns, unless nothing was skipped or it has warned before. `where` is a format for a u64. */
void skipped_warn(struct skipped *skipped, const char *origin, const char *noun, const char *where);

#define REASON_FULL "more than 512 MiB of code descriptions"
