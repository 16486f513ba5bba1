/* A diff as text: the changes with callees, then those of the functions themselves. */
#include <math.h>

#include "export/causes.h"
#include "export/classes.h"

struct sheet {
	FILE *file;
	const struct comparison *comparison;
	double least; /* smaller changes get no row */
	bool with_noise;
	bool speaks_of_heat; /* which does not suit bytes and throws */
	bool has_gone;	     /* a row has said "gone" */
};

static bool is_noise(const struct sheet *sheet, const struct tallies *tallies)
{
	return comparison_evidence(sheet->comparison, tallies) <= 1;
}

/* `total` is the same function with its callees, which alone tells whether it ran. */
static struct amount relative_growth(const struct comparison *comparison,
				     const struct tallies *tallies, const struct tallies *total)
{
	double before = comparison_amount(comparison, tallies, DIFF_BEFORE);
	double growth = percent(comparison_growth(comparison, tallies), before);
	bool ran_before = total->runs[DIFF_BEFORE].count, ran_after = total->runs[DIFF_AFTER].count;
	struct amount text;

	if (ran_before != ran_after)
		snprintf(text.text, sizeof(text.text), ran_after ? "new" : "gone");
	else if (!before)
		snprintf(text.text, sizeof(text.text),
			 tallies->runs[DIFF_AFTER].sum ? "+inf%%" : "same");
	else if (growth < -99 && tallies->runs[DIFF_AFTER].sum)
		snprintf(text.text, sizeof(text.text), "%.1f%%", fmax(growth, -99.9));
	else
		snprintf(text.text, sizeof(text.text), "%+.*f%%",
			 fabs(growth) < 1 && fabs(growth) >= 0.05,
			 fabs(growth) < 0.05 ? 0 : growth);
	return text;
}

static const char *name_of(const struct sheet *sheet, u32 function)
{
	return pool_get(&sheet->comparison->tree->names, function);
}

static void print_headings(const struct sheet *sheet, const char *first, const char *fifth,
			   const char *last)
{
	fprintf(sheet->file, "\n%10s %7s %10s %10s %13s  %s\n", first, "BY", "BEFORE", "AFTER",
		fifth, last);
}

/* The first four columns are about `main`, and the fifth about `other`, which may be NULL. */
static void print_row(struct sheet *sheet, u32 function, const struct tallies *main,
		      const struct tallies *other)
{
	const struct comparison *c = sheet->comparison;

	if (!is_noise(sheet, main) && !c->functions[function].total.runs[DIFF_AFTER].count)
		sheet->has_gone = true;
	fprintf(sheet->file, "%10s %7s %10s %10s %13s  %s\n",
		measure_figure(comparison_growth(c, main), true).text,
		is_noise(sheet, main)
			? "noise"
			: relative_growth(c, main, &c->functions[function].total).text,
		measure_figure(comparison_amount(c, main, DIFF_BEFORE), false).text,
		measure_figure(comparison_amount(c, main, DIFF_AFTER), false).text,
		other ? measure_figure(comparison_growth(c, other), true).text : "",
		name_of(sheet, function));
}

static void print_causes(struct sheet *sheet)
{
	AUTO_VEC cause_list causes = causes_of(sheet->comparison, sheet->least);

	if (causes.count) {
		fputs("\nWhat changed, with its callees:", sheet->file);
		print_headings(sheet, "CHANGE", "ITSELF", "FUNCTION");
	}
	vec_for_each(cause, &causes) {
		const struct compared_function *function =
			&sheet->comparison->functions[cause->function];

		print_row(sheet, cause->function, &function->total, &function->self);
		if (cause->caller)
			fprintf(sheet->file, "%58sunder %s\n", "", name_of(sheet, cause->caller));
		if (cause->callee)
			fprintf(sheet->file, "%58smostly in %s\n", "",
				name_of(sheet, cause->callee));
	}
	if (causes.count)
		fputs("\nEach function by itself:", sheet->file);
}

static double own_growth(const struct sheet *sheet, u32 function)
{
	return comparison_growth(sheet->comparison, &sheet->comparison->functions[function].self);
}

static int compare_changes(const void *left, const void *right, void *sheet)
{
	u32 a = *(const u32 *)left, b = *(const u32 *)right;

	return COMPARE(fabs(own_growth(sheet, b)), fabs(own_growth(sheet, a)))
		       ?: strcmp(name_of(sheet, a), name_of(sheet, b));
}

typedef VEC(u32) row_list;

/*
 * Lists the functions or the classes that changed by themselves, the most first. `sign` is 1 for
 * those that grew, -1 for those that shrank, or 0 for both. Returns how many it left out as noise.
 */
static size_t find_own_changes(struct sheet *sheet, int sign, bool of_classes, row_list *rows)
{
	const struct compared_function *functions = sheet->comparison->functions;
	size_t left_out = 0;

	for (u32 name = 1; name <= sheet->comparison->function_count; name++) {
		double growth = own_growth(sheet, name);

		if (!functions[name].symbol.name || functions[name].is_class != of_classes ||
		    (sign ? sign * growth : fabs(growth)) < sheet->least)
			continue;
		if (sheet->with_noise || !is_noise(sheet, &functions[name].self))
			vec_push(rows, name);
		else
			left_out++;
	}
	if (rows->count)
		qsort_r(rows->items, rows->count, sizeof(u32), compare_changes, sheet);
	return left_out;
}

static size_t print_own_changes(struct sheet *sheet, int sign)
{
	static const char *const headings[2][2] = { { "LESS", "MORE" }, { "COLDER", "HOTTER" } };
	static const char *const verbs[2][2] = { { "has less", "has more" },
						 { "got colder", "got hotter" } };
	const struct compared_function *functions = sheet->comparison->functions;
	AUTO_VEC row_list rows = { 0 };
	size_t left_out = find_own_changes(sheet, sign, false, &rows);

	if (rows.count)
		print_headings(sheet, headings[sheet->speaks_of_heat][sign > 0], "WITH CALLEES",
			       "FUNCTION");
	else
		fprintf(sheet->file, "\nNo function %s.\n", verbs[sheet->speaks_of_heat][sign > 0]);
	vec_for_each(name, &rows)
		print_row(sheet, *name, &functions[*name].self, &functions[*name].total);
	return left_out;
}

static size_t print_class_changes(struct sheet *sheet)
{
	AUTO_VEC row_list rows = { 0 };
	size_t left_out = find_own_changes(sheet, 0, true, &rows);

	if (rows.count)
		print_headings(sheet, "CHANGE", "", "CLASS");
	vec_for_each(name, &rows)
		print_row(sheet, *name, &sheet->comparison->functions[*name].self, NULL);
	return left_out;
}

static const char *way_to_more_samples(const struct profile *profile)
{
	if (measures_event(profile, "malloc") || measures_event(profile, "leak"))
		return "a longer run or a lower --sample-bytes";
	return has_allocations_or_throws(profile) ? "a longer run" : "a longer run or a higher -F";
}

/* What has 3 samples on average has none in one run of 20, so a run cannot rule that much out. */
static void explain_gone(const struct sheet *sheet)
{
	const struct comparison *comparison = sheet->comparison;
	const struct tallies *all = &comparison->nodes[0].total;
	double samples = all->runs[DIFF_AFTER].count;

	fputs("\n\"gone\" means that the later run has no sample of a function. It may still run",
	      sheet->file);
	if (samples && measure_of(comparison->diff->profiles[DIFF_AFTER]) == MEASURE_SAMPLES)
		fprintf(sheet->file, ",\nwith an AFTER of up to about %s",
			measure_figure(3 * comparison_amount(comparison, all, DIFF_AFTER) / samples,
				       false)
				.text);
	fputs(".\n", sheet->file);
}

/* Every wait ends in the scheduler, which would be the only function to change by itself. */
static struct comparison *compare(const struct diff *diff, struct export_options options)
{
	options.cut_waits = measure_of(diff->profiles[DIFF_AFTER]) == MEASURE_TIME;
	return comparison_create(diff, &options);
}

void diff_write_text(FILE *file, const struct diff *diff, const struct export_options *options)
{
	AUTO(comparison) struct comparison *comparison = compare(diff, *options);
	AUTO_FREE char *summary = diff_summary(diff);
	const struct tallies *all = &comparison->nodes[0].total;
	double before = comparison_amount(comparison, all, DIFF_BEFORE);
	double after = comparison_amount(comparison, all, DIFF_AFTER);
	/* `least` is never 0, which would list rounding errors. */
	struct sheet sheet = {
		.file = file,
		.comparison = comparison,
		.least = fmax(fmax(before, after) * options->min_percent / 100, 1e-9),
		.with_noise = diff->with_noise,
		.speaks_of_heat = !has_allocations_or_throws(diff->profiles[DIFF_AFTER]),
	};
	size_t left_out;

	fprintf(file, "%s\nIn %s, the total went from %s to %s (%s).\n", summary, diff->unit,
		measure_figure(before, false).text, measure_figure(after, false).text,
		relative_growth(comparison, all, all).text);
	print_causes(&sheet);
	left_out = print_own_changes(&sheet, 1);
	left_out += print_own_changes(&sheet, -1);
	left_out += print_class_changes(&sheet);
	if (sheet.has_gone)
		explain_gone(&sheet);
	if (left_out)
		fprintf(file,
			"\nLeft out: %zu change%s that two runs of the same code could show too. "
			"--noise lists them;\n%s tells more of them apart.\n",
			left_out, left_out == 1 ? "" : "s",
			way_to_more_samples(diff->profiles[DIFF_AFTER]));
}
