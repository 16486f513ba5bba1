#include "kernel/cpu_events.h"

#include <errno.h>

#include "base/log.h"
#include "os/perf.h"

static int attach(struct cpu_events *events, struct cpu_event *event)
{
	size_t before = events->links.count;

	for (int cpu = 0; cpu < perf_cpu_count(); cpu++) {
		int err = links_add_event(&events->links, event->program,
					  perf_open(&event->attr, -1, cpu), event->cookie);

		if (err && err != -ENODEV)
			return err;
	}
	return events->links.count > before ? 0 : -ENODEV;
}

int cpu_events_add(struct cpu_events *events, const struct perf_event_attr *attr,
		   const struct bpf_program *program, u64 cookie)
{
	struct cpu_event event = { *attr, program, cookie };
	int err = attach(events, &event);

	if (!err)
		vec_push(&events->wanted, event);
	return err;
}

void cpu_events_reopen(struct cpu_events *events)
{
	links_destroy(&events->links);
	vec_for_each(event, &events->wanted) {
		int err = attach(events, event);

		if (err)
			log_warning("a CPU came or went, and some CPUs are no longer sampled: %s",
				    strerror(-err));
	}
}

void cpu_events_deinit(struct cpu_events *events)
{
	links_destroy(&events->links);
	vec_free(&events->wanted);
}
