/* What a back end must be spared. */
#pragma once

#include "types.h"

struct backend_limits {
	size_t depth; /* a deeper stack loses its outer frames; 0 for no limit */
	/* Whether a sample's own label with this key is sent. */
	bool (*takes_label)(const char *key);
	/* Whether the parts of a gauge's series must have the same time, to be added up. */
	bool adds_gauges_by_time;
};
