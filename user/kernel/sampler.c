#include "kernel/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "base/log.h"
#include "os/perf.h"

/* One part in this many of the ring is kept for the ends of the waits that are under way. */
#define RESUME_SHARE 8
#define TARGET_TIME_FREQUENCY 97

static int add_event(struct sampler *sampler, const char *name, u32 frequency)
{
	struct sampled_event event;
	int err = sampled_event_init(&event, name, frequency);

	if (err)
		return err;
	vec_for_each(other, &sampler->events) {
		if (!strcmp(other->name, event.name)) {
			probe_event_cleanup(&event.probe);
			return 0;
		}
		if (other->programs & event.programs & WAIT_PROGRAMS)
			return log_failure(-EINVAL,
					   "-e %s and -e %s both count waits; give one of them",
					   other->name, event.name);
	}
	vec_push(&sampler->events, event);
	return 0;
}

int sampler_init(struct sampler *sampler, const char *const *names, size_t count, u32 frequency)
{
	*sampler = (struct sampler){ 0 };
	for (size_t i = 0; i < count; i++) {
		int err = add_event(sampler, names[i], frequency);

		if (err)
			return err;
	}
	vec_for_each(event, &sampler->events) {
		sampler->programs |= event->programs;
		if (event->programs >> PROGRAM_HOOK & 1)
			sampler->hooked_events |= 1U << event->hooked;
		if (event->frequency && !sampler->ticking)
			sampler->ticking = event;
		if (event->programs & WAIT_PROGRAMS)
			sampler->waits = event;
	}
	sampler->programs |= sampler_has_probes(sampler) << PROGRAM_TARGET_TIME;
	sampler->wants_locks = sampler->waits && !strcmp(sampler->waits->name, "lock");
	return 0;
}

/*
 * There is one counter for each CPU, and the program filters. One of the target's own would begin a
 * new period in each child, and so never sample one that lives for less. A tracepoint runs its
 * programs for every task, whichever event they were attached through.
 */
static int attach_perf_event(struct sampler *sampler, struct kernel *kernel,
			     struct sampled_event *event)
{
	bool is_tracepoint = event->programs >> PROGRAM_TRACEPOINT & 1;
	const struct bpf_program *program =
		kernel_program(kernel, is_tracepoint ? PROGRAM_TRACEPOINT : PROGRAM_PERF_EVENT);
	u64 cookie = event - sampler->events.items;
	int err = cookies_prepare(&sampler->cookies, &program, &cookie);

	if (err)
		return err;
	if (is_tracepoint)
		return links_add_event(&sampler->links, program, perf_open(&event->attr, 0, -1),
				       cookie);
	return cpu_events_add(&sampler->counters, &event->attr, program, cookie);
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

	control->wait_event = sampler->waits - sampler->events.items;
	control->count_preempted = sampler->waits->frequency != 0;
	control->wants_locks = sampler->wants_locks;
	control->ring_limit = control->ring_size - control->ring_size / RESUME_SHARE;
	return links_keep(&sampler->links,
			  bpf_program__attach(kernel_program(kernel, PROGRAM_SWITCH)))
		       ?: sampler_find_sleepers(kernel);
}

static int start_event(struct sampler *sampler, struct kernel *kernel, struct sampled_event *event)
{
	int err = 0;

	if (event->probe) {
		event->probe->uprobes.cookies = cookies_of(kernel, sampler->events.count > 1);
		return probe_event_attach(event->probe, kernel_program(kernel, PROGRAM_UPROBE),
					  event - sampler->events.items);
	}
	if (event->programs & (1U << PROGRAM_PERF_EVENT | 1U << PROGRAM_TRACEPOINT))
		err = attach_perf_event(sampler, kernel, event);
	if (!err && event == sampler->waits)
		err = attach_switches(sampler, kernel);

	if (err == -EACCES || err == -EPERM)
		log_error(
			"no privileges to open %s; run as root, or with CAP_PERFMON and kernel.perf_event_paranoid below 3",
			event->name);
	else if (err && event->attr.type == PERF_TYPE_HARDWARE && event->attr.freq)
		log_error("this machine cannot sample %s at %u Hz (%s); use -e cpu-clock",
			  event->name, event->frequency, strerror(-err));
	else if (err)
		log_error("cannot sample %s: %s; see `unspool doctor`", event->name,
			  strerror(-err));
	return err;
}

/* Without this timer the run only lacks the warning about its probes' cost. */
static void time_target(struct sampler *sampler, struct kernel *kernel)
{
	struct sampled_event timer;

	if (!sampled_event_init(&timer, "cpu-clock", TARGET_TIME_FREQUENCY))
		cpu_events_add(&sampler->counters, &timer.attr,
			       kernel_program(kernel, PROGRAM_TARGET_TIME), 0);
}

int sampler_start(struct sampler *sampler, struct kernel *kernel)
{
	if (sampler->ticking)
		kernel_control(kernel)->ticking_event = sampler->ticking - sampler->events.items;
	sampler->cookies = cookies_of(kernel, sampler->events.count > 1);
	vec_for_each(event, &sampler->events) {
		int err = start_event(sampler, kernel, event);

		if (err)
			return err;
	}
	if (sampler_has_probes(sampler))
		time_target(sampler, kernel);
	return 0;
}

void sampler_stop(struct sampler *sampler)
{
	cpu_events_deinit(&sampler->counters);
	links_destroy(&sampler->links);
	cookies_deinit(&sampler->cookies);
	vec_for_each(event, &sampler->events) {
		if (event->probe)
			probe_event_destroy(TAKE(event->probe));
	}
}

void sampler_deinit(struct sampler *sampler)
{
	sampler_stop(sampler);
	vec_free(&sampler->events);
}
