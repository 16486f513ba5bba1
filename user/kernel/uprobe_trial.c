#include "kernel/uprobe_trial.h"

#include <stdint.h>

#include "arch/probe_points.h"
#include "arch/timed_probes.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "os/files.h"
#include "os/perf.h"
#include "os/procfs.h"

#define EVENT_TYPE_PATH "/sys/bus/event_source/devices/uprobe/type"
#define EVENT_TYPE_LIMIT 32
#define TIMED_ROUNDS 9
#define TIMED_CALLS 64

/* Turns the address at `arg` into an offset in our program's file. */
static int find_offset(void *arg, const struct proc_mapping *mapping)
{
	u64 *address = arg;

	if (*address < mapping->start || *address >= mapping->end)
		return 0;
	*address += mapping->offset - mapping->start;
	return 1;
}

/* The event is for this thread alone, and so no other process gets the breakpoint. */
static int probe_own_code(const void *code)
{
	struct perf_event_attr attr = { .uprobe_path = (uintptr_t) "/proc/self/exe" };
	AUTO_FREE char *type = NULL;
	u64 place = (uintptr_t)code;

	if (file_read_path(EVENT_TYPE_PATH, EVENT_TYPE_LIMIT, &type, &(size_t){ 0 }) ||
	    proc_each_mapping(getpid(), find_offset, &place) != 1)
		return -1;
	attr.type = strtoul(type, NULL, 10);
	attr.probe_offset = place;
	return perf_open(&attr, 0, -1);
}

static bool try_vectors(void)
{
	AUTO_CLOSE int load = probe_own_code(arch_trial_load);
	AUTO_CLOSE int store = load < 0 ? load : probe_own_code(arch_trial_store);

	return store >= 0 && arch_trial_copies();
}

bool uprobe_trial_of_vectors(void)
{
	static bool was_tried, has_passed;

	if (!was_tried)
		has_passed = try_vectors();
	was_tried = true;
	return has_passed;
}

/* It is the median of some rounds, since interrupts count as a thread's time. */
static u64 time_trap(bool is_stepped)
{
	AUTO_CLOSE int probe =
		probe_own_code(is_stepped ? arch_timed_stepped : arch_timed_emulated);
	u64 times[TIMED_ROUNDS];

	for (int round = 0; round < TIMED_ROUNDS; round++) {
		u64 start = clock_read(CLOCK_THREAD_CPUTIME_ID);

		for (int i = 0; i < TIMED_CALLS; i++)
			is_stepped ? arch_timed_stepped() : arch_timed_emulated();
		times[round] = clock_read(CLOCK_THREAD_CPUTIME_ID) - start;
	}
	qsort(times, TIMED_ROUNDS, sizeof(*times), compare_leading_u64);
	return probe < 0 ? 0 : times[TIMED_ROUNDS / 2] / TIMED_CALLS;
}

struct trap_times uprobe_trial_of_traps(void)
{
	return (struct trap_times){ time_trap(false), time_trap(true) };
}
