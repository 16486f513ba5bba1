/* Two profiles compared: what got hotter and what got colder. */
#pragma once

#include "export/export.h"
#include "export/noise.h"

enum diff_basis {
	DIFF_PER_SECOND, /* of each run, so that their lengths and rates do not matter */
	DIFF_SHARE,	 /* of each run's total */
	DIFF_ABSOLUTE,
	DIFF_USUAL, /* per second, but absolute for what `-e leak` holds */
};

enum {
	DIFF_BEFORE,
	DIFF_AFTER,
	DIFF_RUNS
};

struct diff {
	const char *names[DIFF_RUNS];
	const struct profile *profiles[DIFF_RUNS];
	bool with_noise; /* text: also lists the changes that are noise */
	enum diff_basis basis;
	double scales[DIFF_RUNS]; /* from a run's measure (export/measure.h) to `unit` */
	char unit[48];		  /* "% of a CPU", "ms", "MiB/s", "events/s" */
	struct noise noise;	  /* in `unit` */
};

/* Sets the basis, the scales and the unit. Logs why, if the profiles cannot be compared. */
int diff_prepare(struct diff *diff, enum diff_basis basis);
/* Then sets `noise`, which the page and the SVG need. The text makes an estimate of its own. */
void diff_estimate_noise(struct diff *diff);

/*
 * Whether two runs of the same code could differ so in a function or a node. The amounts are in
 * each run's own measure, as in a call tree. A page gets the same from noise_explains()'s formula.
 */
static inline bool diff_is_noise(const struct diff *diff, double before, double after)
{
	return noise_explains(&diff->noise, before * diff->scales[DIFF_BEFORE],
			      after * diff->scales[DIFF_AFTER]);
}

/* A line for each run. The caller frees it. */
char *diff_summary(const struct diff *diff);

void diff_write_text(FILE *file, const struct diff *diff, const struct export_options *options);
void diff_write_svg(FILE *file, const struct diff *diff, const struct export_options *options);
void diff_write_html(FILE *file, const struct diff *diff, const struct export_options *options);
