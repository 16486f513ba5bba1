#include "export/diff.h"

#include <errno.h>
#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "export/comparison.h"
#include "export/growth.h"
#include "export/summary.h"

/* Runs whose lengths differ by less than this factor leak about as much. */
#define LIKE_LENGTH 1.1

static double scale_of(const struct profile *profile, enum diff_basis basis)
{
	AUTO_SUMMARY struct summary summary = summary_of(profile);
	enum measure measure = measure_of(profile);
	double whole = measure == MEASURE_SAMPLES ? summary.samples : summary.weight;
	double to_weight = whole ? summary.weight / whole : 0;
	bool timed = measure == MEASURE_SAMPLES || measure == MEASURE_TIME;

	if (basis == DIFF_SHARE)
		return percent(1, whole);
	if (basis == DIFF_ABSOLUTE)
		return to_weight / (timed ? MILLISECOND : 1);
	return whole ? to_weight * (timed ? 100.0 / SECOND : 1) / measure_seconds(profile) : 0;
}

/* Changes the scales from bytes to a unit in which the larger total has two to five digits. */
static const char *choose_byte_unit(struct diff *diff)
{
	double most = 0, size;
	const char *unit;

	for (int run = 0; run < DIFF_RUNS; run++) {
		AUTO_SUMMARY struct summary summary = summary_of(diff->profiles[run]);

		most = fmax(most, summary.weight * diff->scales[run]);
	}
	unit = measure_byte_unit(most, 10, &size);
	for (int run = 0; run < DIFF_RUNS; run++)
		diff->scales[run] /= size;
	return unit;
}

static void choose_unit(struct diff *diff, enum diff_basis basis)
{
	const struct profile *profile = diff->profiles[DIFF_AFTER];
	enum measure measure = measure_of(profile);
	const char *unit = measure_unit(profile), *rate = "";

	if (measure == MEASURE_BYTES && basis != DIFF_SHARE)
		unit = choose_byte_unit(diff);
	if (basis == DIFF_SHARE)
		unit = "% of the run";
	else if (measure == MEASURE_WEIGHT || measure == MEASURE_BYTES)
		rate = basis == DIFF_PER_SECOND ? "/s" : "";
	else if (basis == DIFF_ABSOLUTE)
		unit = "ms";
	else
		unit = measure == MEASURE_SAMPLES ? "% of a CPU" : "% of a thread's time";
	snprintf(diff->unit, sizeof(diff->unit), "%s%s", unit, rate);
	text_sanitize(diff->unit);
}

int diff_prepare(struct diff *diff, enum diff_basis basis)
{
	const struct profile *before = diff->profiles[DIFF_BEFORE],
			     *after = diff->profiles[DIFF_AFTER];
	bool both_cpu =
		measure_of(before) == MEASURE_SAMPLES && measure_of(after) == MEASURE_SAMPLES;

	if (!both_cpu && strcmp(profile_run(before)->event, profile_run(after)->event) != 0)
		return log_failure(
			-EINVAL, "%s has the event %s and %s has %s; record both with the same -e",
			diff->names[DIFF_BEFORE], profile_run(before)->event,
			diff->names[DIFF_AFTER], profile_run(after)->event);
	if (basis == DIFF_USUAL)
		basis = has_growth(after) ? DIFF_ABSOLUTE : DIFF_PER_SECOND;
	for (int run = 0; run < DIFF_RUNS; run++) {
		diff->scales[run] = scale_of(diff->profiles[run], basis);
		if (!isfinite(diff->scales[run]))
			return log_failure(-EINVAL,
					   "the run in %s has no length; try --normalize share",
					   diff->names[run]);
	}
	choose_unit(diff, basis);
	diff->basis = basis;
	return 0;
}

void diff_estimate_noise(struct diff *diff)
{
	AUTO(comparison)
	struct comparison *comparison = comparison_create(diff, &(struct export_options){ 0 });

	diff->noise = comparison->noise;
}

static char *describe_run(const struct diff *diff, int run)
{
	AUTO_SUMMARY struct summary summary = summary_of(diff->profiles[run]);
	AUTO_FREE char *line = summary_line(&summary);

	return text_sanitize(xformat("%s: %s", diff->names[run], line));
}

static const char *length_note(const struct diff *diff)
{
	double before = measure_seconds(diff->profiles[DIFF_BEFORE]);
	double after = measure_seconds(diff->profiles[DIFF_AFTER]);

	if (!has_growth(diff->profiles[DIFF_AFTER]) || diff->basis != DIFF_ABSOLUTE ||
	    fmax(before, after) <= fmin(before, after) * LIKE_LENGTH)
		return "";
	return "\nA steady leak holds more in the longer run. `--normalize time` compares growth per second.";
}

char *diff_summary(const struct diff *diff)
{
	AUTO_FREE char *before = describe_run(diff, DIFF_BEFORE);
	AUTO_FREE char *after = describe_run(diff, DIFF_AFTER);

	return xformat("Before: %s\nAfter:  %s%s", before, after, length_note(diff));
}
