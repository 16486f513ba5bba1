/* What pprof, and the servers that share its conventions, call the values of an event. */
#pragma once

#include "profile/profile.h"

enum pprof_family {
	PPROF_OTHER,
	PPROF_CPU,
	PPROF_ALLOCATED,
	PPROF_HELD, /* a gauge: it tells of one moment, the end of its run */
};

/* The names have only the characters of a metric's name. */
struct pprof_types {
	enum pprof_family family;
	char profile[128]; /* the name under which Pyroscope and Parca keep it */
	char count[16];	   /* the type of the first value */
	char weight[128];  /* and of the second */
	char period[128];
};

struct pprof_types pprof_types_of(const struct profile *profile, u32 event);

static inline bool pprof_is_memory(enum pprof_family family)
{
	return family == PPROF_ALLOCATED || family == PPROF_HELD;
}
