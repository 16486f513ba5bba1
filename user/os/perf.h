/* Opens perf events. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "types.h"

/* A descriptor, or a negative errno: -ENODEV for a CPU that is offline. */
int perf_open(struct perf_event_attr *attr, pid_t pid, int cpu);
/* The CPUs that this machine may ever have. */
int perf_cpu_count(void);
/* The samples a second above which the kernel throttles an event. It may lower this by itself. */
u64 perf_highest_rate(void);

/* Sets the type and config of a software or hardware event by perf's name for it. */
bool perf_event_by_name(const char *name, struct perf_event_attr *attr);
/* Each of those names in turn, and NULL past the last. */
const char *perf_event_name(size_t index);
/* The names that are nearest to an unknown one. The caller frees them. */
char *perf_nearest_events(const char *name);
