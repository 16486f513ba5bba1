#include "runtime/jit/cycles.h"

#include <stdint.h>

#include "base/clock.h"
#include "runtime/jit/machine.h"

/* The tightest of a few tries, since one may be preempted between the two clocks. */
static struct cycle_reading read_both(void)
{
	struct cycle_reading best = { 0 };
	u64 tightest = UINT64_MAX;

	for (int i = 0; i < 4; i++) {
		u64 before = jit_machine_cycles(), time = clock_now();
		u64 span = jit_machine_cycles() - before;

		if (span <= tightest) {
			tightest = span;
			best = (struct cycle_reading){ before + span / 2, time };
		}
	}
	return best;
}

void cycle_clock_sync(struct cycle_clock *clock)
{
	if (!clock->first.time) {
		clock->first = read_both();
		nanosleep(&(struct timespec){ .tv_nsec = MILLISECOND }, NULL);
	}
	clock->last = read_both();
}

u64 cycle_clock_time(const struct cycle_clock *clock, u64 cycles)
{
	const struct cycle_reading *first = &clock->first, *last = &clock->last;
	double age;

	if (cycles > last->cycles || last->cycles <= first->cycles)
		return UINT64_MAX;
	age = (double)(last->cycles - cycles) * (double)(last->time - first->time) /
	      (double)(last->cycles - first->cycles);
	return age < (double)last->time ? last->time - (u64)age : 0;
}
