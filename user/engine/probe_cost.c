#include "engine/probe_cost.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/clock.h"
#include "base/log.h"

#define PERCENT_TO_TELL 5
/* The target's time is known only to a few ticks. */
#define LEAST_TIME_TO_TELL (20 * MILLISECOND)
/* No trap is expected to take longer. Measuring them takes some tenths of a second. */
#define SLOWEST_TRAP (MILLISECOND / 50)
#define CHECK_PERIOD (250 * MILLISECOND)
#define LONG_RUN_TIME (5 * SECOND) /* of the target's CPU time */
#define MEASURING_PATIENCE (2 * SECOND)

static struct probe_hits read_hits(const struct probe_cost *cost)
{
	int cpu_count = libbpf_num_possible_cpus();
	AUTO_FREE struct probe_hits *each = xcalloc(MAX(cpu_count, 1), sizeof(*each));
	struct probe_hits sum = { 0 };

	bpf_map_lookup_elem(kernel_map(cost->services->walker.kernel, "probe_hits"), &(u32){ 0 },
			    each);
	for (int cpu = 0; cpu < cpu_count; cpu++) {
		sum.emulated += each[cpu].emulated;
		sum.stepped += each[cpu].stepped;
		sum.own_time += each[cpu].own_time;
		sum.sample_time += each[cpu].sample_time;
		sum.target_time += each[cpu].target_time;
	}
	return sum;
}

static u64 time_of(const struct probe_hits *hits, struct trap_times traps)
{
	return hits->emulated * traps.emulated + hits->stepped * traps.stepped + hits->own_time +
	       hits->sample_time;
}

static bool is_much(const struct probe_hits *hits, u64 time)
{
	return time >= LEAST_TIME_TO_TELL && time * 100 > hits->target_time * PERCENT_TO_TELL;
}

static bool measure(struct job *job)
{
	((struct probe_cost *)job)->traps = uprobe_trial_of_traps();
	return true;
}

static void note_measured(struct job *job)
{
	((struct probe_cost *)job)->is_measured = true;
}

static void measure_if_needed(struct probe_cost *cost, const struct probe_hits *hits)
{
	if (cost->is_posted ||
	    !is_much(hits, time_of(hits, (struct trap_times){ SLOWEST_TRAP, SLOWEST_TRAP })))
		return;
	cost->is_posted = true;
	cost->job = (struct job){ .run = measure, .finish = note_measured };
	loader_post(cost->services->loader, LANE_PROCESSES, cost, &cost->job);
}

static void warn_if_much(struct probe_cost *cost, const struct probe_hits *hits)
{
	u64 time = cost->is_measured ? time_of(hits, cost->traps) : 0;
	bool can_sample_less = cost->services->walker.control->hooked_events &
			       (1U << HOOKED_MALLOC | 1U << HOOKED_LEAK);

	if (cost->has_warned || !is_much(hits, time))
		return;
	cost->has_warned = true;
	log_warning(
		"the probes were hit %llu times and took about %.0f%% of the target's CPU time, so it runs slower than usual%s",
		hits->emulated + hits->stepped,
		MIN(100.0 * (double)time / (double)MAX(hits->target_time, 1), 99),
		can_sample_less && hits->sample_time > time / 2 ? "; raise --sample-bytes" : "");
}

void probe_cost_update(struct probe_cost *cost)
{
	u64 now = clock_now();
	struct probe_hits hits;

	if (cost->has_warned || now < cost->checked_at + CHECK_PERIOD)
		return;
	cost->checked_at = now;
	hits = read_hits(cost);
	measure_if_needed(cost, &hits);
	if (cost->services->is_long_run && hits.target_time >= LONG_RUN_TIME)
		warn_if_much(cost, &hits);
}

void probe_cost_finish(struct probe_cost *cost)
{
	struct probe_hits hits = read_hits(cost);
	u64 deadline = clock_now() + MEASURING_PATIENCE;

	measure_if_needed(cost, &hits);
	while (cost->is_posted && !cost->is_measured && clock_now() < deadline)
		loader_wait(cost->services->loader, 5);
	log_debug(
		"%llu hits of probes were emulated and %llu stepped; a trap takes %llu or %llu ns",
		hits.emulated, hits.stepped, cost->is_measured ? cost->traps.emulated : 0,
		cost->is_measured ? cost->traps.stepped : 0);
	warn_if_much(cost, &hits);
}
