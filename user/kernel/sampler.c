#include "kernel/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <strings.h>

#include "base/clock.h"
#include "base/log.h"
#include "os/perf.h"
#include "os/tracefs.h"

#define OFF_CPU_PROGRAMS (1U << PROGRAM_SWITCH | 1U << PROGRAM_SLEEPERS)
/* One part in this many of the ring is kept for the ends of the waits that are under way. */
#define RESUME_SHARE 8

static int choose_tracepoint(struct sampler *sampler)
{
	AUTO_FREE char *category = xdup_string(sampler->event);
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
			sampler->event);
	sampler->programs = 1U << PROGRAM_TRACEPOINT;
	sampler->attr.type = PERF_TYPE_TRACEPOINT;
	sampler->attr.config = id;
	return 0;
}

static int choose_counter(struct sampler *sampler, const char *name, u32 frequency)
{
	struct perf_event_attr *attr = &sampler->attr;

	if (!perf_event_by_name(name, attr)) {
		AUTO_FREE char *nearest = perf_nearest_events(name);

		return log_failure(
			-ENOENT, "unknown event '%s' (nearest: %s); a tracepoint is CATEGORY:NAME",
			name, nearest);
	}
	sampler->programs |= 1U << PROGRAM_PERF_EVENT;
	if (attr->type == PERF_TYPE_HARDWARE) {
		attr->freq = true;
		attr->sample_freq = sampler->frequency = frequency;
	} else if (attr->config == PERF_COUNT_SW_CPU_CLOCK) {
		attr->sample_period = SECOND / frequency;
		attr->exclude_idle = true;
		sampler->frequency = frequency;
		sampler->in_time = true;
	}
	return 0;
}

static const char *const wait_events[] = { "off-cpu", "wall", "lock" };

/* Reports know these events by their names, so the user's spelling is not kept. */
static int choose_waits(struct sampler *sampler, const char *name, u32 frequency)
{
	sampler->event = name;
	sampler->wants_locks = !strcmp(name, "lock");
	sampler->programs = OFF_CPU_PROGRAMS;
	sampler->in_time = true;
	return strcmp(name, "wall") ? 0 : choose_counter(sampler, "cpu-clock", frequency);
}

int sampler_init(struct sampler *sampler, const char *event, u32 frequency)
{
	*sampler =
		(struct sampler){ .event = event, .attr.sample_period = 1, .attr.disabled = true };
	if (!event)
		return 0;
	if (probe_event_is_named(event)) {
		sampler->programs = 1U << PROGRAM_UPROBE;
		return probe_event_create(event, &sampler->probe);
	}
	if (strchr(event, ':'))
		return choose_tracepoint(sampler);
	for (size_t i = 0; i < ARRAY_SIZE(wait_events); i++) {
		if (!strcasecmp(event, wait_events[i]))
			return choose_waits(sampler, wait_events[i], frequency);
	}
	return choose_counter(sampler, event, frequency);
}

/*
 * There is one event for each CPU, and the program filters. An event of the target's own would
 * begin a new period in each child, and so never sample one that lives for less.
 */
static int attach_counters(struct sampler *sampler, struct kernel *kernel)
{
	return cpu_events_add(&sampler->counters, &sampler->attr,
			      kernel_program(kernel, PROGRAM_PERF_EVENT), 0);
}

/* A tracepoint runs its programs for every task, whichever event they were attached through. */
static int attach_tracepoint(struct sampler *sampler, struct kernel *kernel)
{
	return links_add_event(&sampler->links, kernel_program(kernel, PROGRAM_TRACEPOINT),
			       perf_open(&sampler->attr, 0, -1), 0);
}

int sampler_find_sleepers(struct kernel *kernel)
{
	struct bpf_link *iterator =
		bpf_program__attach_iter(kernel_program(kernel, PROGRAM_SLEEPERS), NULL);
	char nothing;

	if (!iterator)
		return -errno;

	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(iterator));

	bpf_link__destroy(iterator);
	return fd < 0 || read(fd, &nothing, 1) < 0 ? -errno : 0;
}

static int attach_switches(struct sampler *sampler, struct kernel *kernel)
{
	struct control *control = kernel_control(kernel);

	control->count_preempted = sampler->frequency != 0;
	control->wants_locks = sampler->wants_locks;
	control->ring_limit = control->ring_size - control->ring_size / RESUME_SHARE;
	return links_keep(&sampler->links,
			  bpf_program__attach(kernel_program(kernel, PROGRAM_SWITCH)))
		       ?: sampler_find_sleepers(kernel);
}

int sampler_start(struct sampler *sampler, struct kernel *kernel)
{
	int err = 0;

	if (sampler->probe)
		return probe_event_attach(sampler->probe, kernel_program(kernel, PROGRAM_UPROBE));
	if (sampler->programs >> PROGRAM_PERF_EVENT & 1)
		err = attach_counters(sampler, kernel);
	if (sampler->programs >> PROGRAM_TRACEPOINT & 1)
		err = attach_tracepoint(sampler, kernel);
	if (!err && sampler->programs & OFF_CPU_PROGRAMS)
		err = attach_switches(sampler, kernel);

	if (err == -EACCES || err == -EPERM)
		log_error(
			"no privileges to open %s; run as root, or with CAP_PERFMON and kernel.perf_event_paranoid below 3",
			sampler->event);
	else if (err && sampler->attr.type == PERF_TYPE_HARDWARE && sampler->attr.freq)
		log_error("this machine cannot sample %s at %u Hz (%s); use -e cpu-clock",
			  sampler->event, sampler->frequency, strerror(-err));
	else if (err)
		log_error("cannot sample %s: %s; see `unspool doctor`", sampler->event,
			  strerror(-err));
	return err;
}

void sampler_deinit(struct sampler *sampler)
{
	cpu_events_deinit(&sampler->counters);
	links_destroy(&sampler->links);
	if (sampler->probe)
		probe_event_destroy(TAKE(sampler->probe));
}
