#include "export/pprof_types.h"

#include <ctype.h>

/* The names are those of Go's own profiles. */
static const struct pprof_types cpu = { PPROF_CPU, "process_cpu", "samples", "cpu", "cpu" };
static const struct pprof_types allocated = { PPROF_ALLOCATED, "memory", "alloc_objects",
					      "alloc_space", "space" };
static const struct pprof_types held = { PPROF_HELD, "memory", "inuse_objects", "inuse_space",
					 "space" };

static struct pprof_types named_after(const char *event)
{
	struct pprof_types types = { PPROF_OTHER, .count = "samples" };

	snprintf(types.profile, sizeof(types.profile), "%s", *event ? event : "events");
	for (char *at = types.profile; *at; at++)
		*at = isalnum((u8)*at) ? *at : '_';
	memcpy(types.weight, types.profile, sizeof(types.weight));
	memcpy(types.period, types.profile, sizeof(types.period));
	return types;
}

struct pprof_types pprof_types_of(const struct profile *profile, u32 event)
{
	static const struct {
		const char *event;
		const struct pprof_types *types;
	} known[] = {
		{ "cpu-clock", &cpu },	  { "task-clock", &cpu }, { "alloc", &allocated },
		{ "malloc", &allocated }, { "leak", &held },
	};
	struct profile_event described = profile_event(profile, event);

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		if (strcmp(described.name, known[i].event) == 0)
			return *known[i].types;
	}
	return named_after(described.name);
}
