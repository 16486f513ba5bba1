#include "kernel/sampled_event.h"

#include <errno.h>
#include <strings.h>

#include "base/clock.h"
#include "base/log.h"
#include "os/perf.h"
#include "os/tracefs.h"

static const char *const wait_events[] = { "off-cpu", "wall", "lock" };

static const struct {
	const char *name, *unit;
} hooked_events[] = {
#define X(NAME, name, unit) [HOOKED_##NAME] = { name, unit },
	HOOKED_EVENTS(X)
#undef X
};

const char *hooked_event_name(enum hooked_event event)
{
	return hooked_events[event].name;
}

static int choose_tracepoint(struct sampled_event *event)
{
	AUTO_FREE char *category = xdup_string(event->name);
	AUTO_CLOSE int tracefs = tracefs_open();
	char *name = strrchr(category, ':');
	int id;

	if (tracefs < 0)
		return log_failure(
			tracefs,
			"cannot list tracepoints: %s; run as root, or mount tracefs on /sys/kernel/tracing",
			strerror(-tracefs));
	*name++ = 0;
	id = tracefs_event_id(tracefs, strchr(category, ':') ? strchr(category, ':') + 1 : category,
			      name);
	if (id < 0)
		return log_failure(
			id,
			"this kernel has no tracepoint %s; `unspool trace -l 'tracepoint:*'` lists them",
			event->name);
	event->programs = 1U << PROGRAM_TRACEPOINT;
	event->attr.type = PERF_TYPE_TRACEPOINT;
	event->attr.config = id;
	return 0;
}

static int choose_counter(struct sampled_event *event, const char *name, u32 frequency)
{
	struct perf_event_attr *attr = &event->attr;

	if (!perf_event_by_name(name, attr)) {
		AUTO_FREE char *nearest = perf_nearest_events(name);

		return log_failure(
			-ENOENT, "unknown event '%s' (nearest: %s); a tracepoint is CATEGORY:NAME",
			name, nearest);
	}
	event->programs |= 1U << PROGRAM_PERF_EVENT;
	if (attr->type == PERF_TYPE_HARDWARE) {
		attr->freq = true;
		attr->sample_freq = event->frequency = frequency;
	} else if (attr->config == PERF_COUNT_SW_CPU_CLOCK) {
		attr->sample_period = SECOND / frequency;
		attr->exclude_idle = true;
		event->frequency = frequency;
		event->unit = "nanoseconds";
	}
	return 0;
}

static int choose_waits(struct sampled_event *event, const char *name, u32 frequency)
{
	event->name = name;
	event->programs = WAIT_PROGRAMS;
	event->unit = "nanoseconds";
	return strcmp(name, "wall") ? 0 : choose_counter(event, "cpu-clock", frequency);
}

static int choose_hooks(struct sampled_event *event, enum hooked_event hooked)
{
	event->name = hooked_events[hooked].name;
	event->unit = hooked_events[hooked].unit;
	event->programs = 1U << PROGRAM_HOOK | 1U << PROGRAM_HOOK_WALKER;
	event->hooked = hooked;
	return 0;
}

int sampled_event_init(struct sampled_event *event, const char *name, u32 frequency)
{
	*event = (struct sampled_event){
		.name = name, .unit = "count", .attr.sample_period = 1, .attr.disabled = true
	};
	if (probe_event_is_named(name)) {
		event->programs = 1U << PROGRAM_UPROBE;
		return probe_event_create(name, &event->probe);
	}
	if (strchr(name, ':'))
		return choose_tracepoint(event);
	/* Reports know the next events by their names, so the user's spelling is not kept. */
	for (size_t i = 0; i < ARRAY_SIZE(wait_events); i++) {
		if (!strcasecmp(name, wait_events[i]))
			return choose_waits(event, wait_events[i], frequency);
	}
	for (int hooked = 0; hooked < HOOKED_COUNT; hooked++) {
		if (!strcasecmp(name, hooked_events[hooked].name))
			return choose_hooks(event, hooked);
	}
	return choose_counter(event, name, frequency);
}
