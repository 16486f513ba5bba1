#include "export/diff.h"

#include <errno.h>
#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "export/functions.h"
#include "export/summary.h"

struct change {
	const char *name;
	double self[DIFF_RUNS], total[DIFF_RUNS];
};

typedef VEC(struct change) change_list;

static double scale_of(const struct profile *profile, enum diff_basis basis)
{
	AUTO_SUMMARY struct summary summary = summary_of(profile);
	enum measure measure = measure_of(profile);
	double whole = measure == MEASURE_SAMPLES ? summary.samples : summary.weight;
	double to_weight = whole ? summary.weight / whole : 0;
	bool timed = measure != MEASURE_WEIGHT;

	if (basis == DIFF_SHARE)
		return percent(1, whole);
	if (basis == DIFF_ABSOLUTE)
		return to_weight / (timed ? MILLISECOND : 1);
	return whole ? to_weight * (timed ? 100.0 / SECOND : 1) / measure_seconds(profile) : 0;
}

static void name_unit(struct diff *diff, enum diff_basis basis)
{
	const struct profile *profile = diff->profiles[DIFF_AFTER];
	enum measure measure = measure_of(profile);
	const char *unit = measure_unit(profile), *rate = "";

	if (basis == DIFF_SHARE)
		unit = "% of the run";
	else if (measure == MEASURE_WEIGHT)
		rate = basis == DIFF_PER_SECOND ? "/s" : "";
	else if (basis == DIFF_ABSOLUTE)
		unit = "ms";
	else
		unit = measure == MEASURE_SAMPLES ? "% of a CPU" : "% of a thread's time";
	snprintf(diff->unit, sizeof(diff->unit), "%s%s", unit, rate);
	text_sanitize(diff->unit);
}

/* The size of the sample in which a random unit of the run's total lies. */
static double typical_sample(const struct profile *profile)
{
	enum measure measure = measure_of(profile);
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);
	double sum = 0, squares = 0;

	for (size_t i = 0; i < count; i++) {
		double weight = measure_sample(measure, &samples[i]);

		sum += weight;
		squares += weight * weight;
	}
	return sum ? squares / sum : 0;
}

static void estimate_noise(struct diff *diff)
{
	const struct profile *before = diff->profiles[DIFF_BEFORE],
			     *after = diff->profiles[DIFF_AFTER];

	diff->noise = (struct noise){
		.grain_before = typical_sample(before) * diff->scales[DIFF_BEFORE],
		.grain_after = typical_sample(after) * diff->scales[DIFF_AFTER],
		.least_ratio = 1 / NOISE_RATIO,
		.most_ratio = NOISE_RATIO,
		.limit = noise_limit(MAX(profile_frame_count(before), profile_frame_count(after))),
	};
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
	for (int run = 0; run < DIFF_RUNS; run++) {
		diff->scales[run] = scale_of(diff->profiles[run], basis);
		if (!isfinite(diff->scales[run]))
			return log_failure(-EINVAL,
					   "the run in %s has no length; try --normalize share",
					   diff->names[run]);
	}
	name_unit(diff, basis);
	estimate_noise(diff);
	return 0;
}

static char *describe_run(const struct diff *diff, int run)
{
	AUTO_SUMMARY struct summary summary = summary_of(diff->profiles[run]);
	AUTO_FREE char *line = summary_line(&summary);

	return text_sanitize(xformat("%s: %s", diff->names[run], line));
}

char *diff_summary(const struct diff *diff)
{
	AUTO_FREE char *before = describe_run(diff, DIFF_BEFORE);
	AUTO_FREE char *after = describe_run(diff, DIFF_AFTER);

	return xformat("Before: %s\nAfter:  %s", before, after);
}

/* `names` gives each function its place in `changes`. Returns the run's total. */
static double add_run(const struct diff *diff, int run, const struct export_options *options,
		      struct pool *names, change_list *changes)
{
	AUTO(calltree) struct calltree *tree = calltree_create(diff->profiles[run], options);
	AUTO_VEC function_list functions = functions_of(tree);

	vec_for_each(function, &functions) {
		u32 id = pool_add_string(names, function->name);

		if (id > changes->count)
			vec_push(changes, { .name = pool_get(names, id) });
		changes->items[id - 1].self[run] = function->self * diff->scales[run];
		changes->items[id - 1].total[run] = function->total * diff->scales[run];
	}
	return calltree_node(tree, 0)->total * diff->scales[run];
}

static double growth(const double values[DIFF_RUNS])
{
	return values[DIFF_AFTER] - values[DIFF_BEFORE];
}

static struct amount relative_growth(const double values[DIFF_RUNS])
{
	struct amount text;

	if (values[DIFF_BEFORE] && values[DIFF_AFTER])
		snprintf(text.text, sizeof(text.text), "%+.0f%%",
			 percent(growth(values), values[DIFF_BEFORE]));
	else
		snprintf(text.text, sizeof(text.text), "%s",
			 values[DIFF_AFTER]    ? "new"
			 : values[DIFF_BEFORE] ? "gone"
					       : "same");
	return text;
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return COMPARE(fabs(growth(b->self)), fabs(growth(a->self))) ?: strcmp(a->name, b->name);
}

/* `sign` is 1 for what got hotter, and -1 for what got colder. */
static void print_changes(FILE *file, const change_list *changes, int sign, double least)
{
	const char *heading = sign > 0 ? "HOTTER" : "COLDER";
	size_t shown = 0;

	vec_for_each(change, changes) {
		if (sign * growth(change->self) < least)
			continue;
		if (!shown++)
			fprintf(file, "\n%10s %7s %10s %10s %13s  FUNCTION\n", heading, "BY",
				"BEFORE", "AFTER", "WITH CALLEES");
		fprintf(file, "%+10.1f %7s %10.1f %10.1f %+13.1f  %s\n", growth(change->self),
			relative_growth(change->self).text, change->self[DIFF_BEFORE],
			change->self[DIFF_AFTER], growth(change->total), change->name);
	}
	if (!shown)
		fprintf(file, "\nNo function got %s.\n", sign > 0 ? "hotter" : "colder");
}

void diff_write_text(FILE *file, const struct diff *diff, const struct export_options *options)
{
	CLEANUP(pool_deinit) struct pool names = { 0 };
	AUTO_VEC change_list changes = { 0 };
	AUTO_FREE char *summary = diff_summary(diff);
	double totals[DIFF_RUNS], least;

	for (int run = 0; run < DIFF_RUNS; run++)
		totals[run] = add_run(diff, run, options, &names, &changes);
	vec_sort(&changes, compare_changes);
	/* Never 0, which would list rounding errors. */
	least = fmax(fmax(totals[DIFF_BEFORE], totals[DIFF_AFTER]) * options->min_percent / 100,
		     1e-9);

	fprintf(file, "%s\nIn %s, the total went from %.1f to %.1f (%s).\n", summary, diff->unit,
		totals[DIFF_BEFORE], totals[DIFF_AFTER], relative_growth(totals).text);
	print_changes(file, &changes, 1, least);
	print_changes(file, &changes, -1, least);
}
