#include "runtime/jit/skipped.h"

#include <stdio.h>

#include "base/log.h"

void skipped_add(struct skipped *skipped, u64 position, const char *reason)
{
	if (skipped->count++)
		return;
	skipped->position = position;
	skipped->reason = reason;
}

void skipped_warn(struct skipped *skipped, const char *origin, const char *noun, const char *where)
{
	char position[48];

	if (!skipped->count || skipped->told)
		return;
	skipped->told = true;
	snprintf(position, sizeof(position), where, skipped->position);
	log_warning("%s: skipped %llu %s%s %s: %s", origin, skipped->count, noun,
		    skipped->count > 1 ? "s, the first at" : " at", position, skipped->reason);
}
