#include "script/losses.h"

#include "base/log.h"

/* How many of the places where reads have failed are named. */
#define PLACES_SHOWN 5

static void report_full_maps(const struct script *script,
			     const volatile struct script_control *control)
{
	for (u32 i = 0; i < script->map_count; i++) {
		u32 declared = script->maps[i].declared.entries;

		if (control->lost_updates[i])
			log_warning(
				"%s lost %llu updates: it was full or busy; %s raises its size from %u",
				script->maps[i].name, control->lost_updates[i],
				declared ? "its declaration" : "--max-keys",
				declared ?: script->config.max_keys);
	}
}

static void report_failed_reads(const struct script *script,
				const volatile struct script_control *control)
{
	AUTO_FREE char *places = xdup_string("");
	u64 total = 0, count = 0;

	for (size_t i = 0; i < script->read_places.count; i++) {
		u64 failures = control->failed_reads[i];

		total += failures;
		if (!failures || ++count > PLACES_SHOWN)
			continue;

		AUTO_FREE char *before = places;
		AUTO_FREE char *where = script_locate(script, script->read_places.items[i]);

		places = xformat("%s%s%llu at %s", before, *before ? ", " : "", failures, where);
	}
	if (total)
		log_warning(
			"%llu read%s of memory failed, and gave 0 or an empty string: %s%s. The address was "
			"NULL or wrong, or its page was not in memory yet",
			total, total == 1 ? "" : "s", places,
			count > PLACES_SHOWN ? ", and more" : "");
}

void losses_report(const struct script *script, const volatile struct script_control *control)
{
	report_full_maps(script, control);
	report_failed_reads(script, control);
	if (control->cut_runs)
		log_warning(
			"cut %llu runs of a block short: their loops reached the limit of %u turns%s",
			control->cut_runs, script->fewest_turns,
			script->lacks.loops ? ", which is higher from Linux 5.17 on" : "");
	if (control->failed_signals)
		log_warning(
			"could not send %llu signals: the task was outside the target, a kernel thread, "
			"or ending",
			control->failed_signals);
	if (control->lost_events)
		log_warning(
			"lost %llu events: the script printed faster than they could be written",
			control->lost_events);
	if (control->lost_runs)
		log_warning("lost %llu probe hits: more than %d were under way on one CPU",
			    control->lost_runs, FRAMES_PER_CPU);
	if (control->calls.unknown_callers)
		log_warning(
			"may have missed the returns of %llu calls, whose callers were not found at the start; "
			"attach with -p once all libraries are loaded",
			control->calls.unknown_callers);
	if (control->calls.unended)
		log_warning(
			"saw no return of %llu calls: they were unwound, or ended in a library that was not "
			"found at the start",
			control->calls.unended);
	if (control->calls.overflowed)
		log_warning(
			"may have missed returns: about %d probed calls were under way or had been unwound, "
			"and the oldest are forgotten",
			OPEN_CALL_LIMIT);
}
