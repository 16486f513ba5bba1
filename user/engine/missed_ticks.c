#include "engine/missed_ticks.h"

#include "base/clock.h"
#include "base/log.h"

/*
 * A timer also skips ticks while a hypervisor has taken the CPU away, which is no time of the
 * target's. Those gaps are few. Gaps are the rate's fault if a second has this many, and one for
 * every so many samples.
 */
#define LEAST_SKIPS 100
#define SAMPLES_PER_SKIP 50

static void judge_skips(struct missed_ticks *missed, const struct control *control)
{
	u64 skips = control->skips - missed->skips;

	if (skips >= LEAST_SKIPS && skips * SAMPLES_PER_SKIP >= control->taken - missed->taken)
		missed->is_overrun = true;
}

static void warn(struct missed_ticks *missed, const struct control *control, u32 frequency)
{
	if (control->throttled_ticks && !missed->told_of_throttling) {
		missed->told_of_throttling = true;
		log_warning(
			"the kernel throttles sampling at %u Hz, and the samples that it withholds count as lost; lower -F, or raise kernel.perf_event_max_sample_rate",
			frequency);
	}
	if (missed->is_overrun && !missed->told_of_overrun) {
		missed->told_of_overrun = true;
		log_warning(
			"at a rate of %u Hz the next sample is due before the last is done, and those that are skipped count as lost; lower -F",
			frequency);
	}
}

void missed_ticks_update(struct missed_ticks *missed, const struct control *control,
			 const struct sampled_event *event)
{
	u64 now = clock_now(), skipped_ticks = control->skipped_ticks;
	u64 skipped = missed->skipped_before;

	/* A hardware counter's samples have no regular times. */
	if (!event->attr.freq)
		judge_skips(missed, control);
	if (missed->is_overrun)
		skipped += skipped_ticks - missed->skipped_ticks;
	missed->count = control->throttled_ticks + skipped;
	warn(missed, control, event->frequency);
	if (now < missed->began_at + SECOND)
		return;
	missed->began_at = now;
	missed->taken = control->taken;
	missed->skips = control->skips;
	missed->skipped_ticks = skipped_ticks;
	missed->skipped_before = skipped;
	missed->is_overrun = false;
}
