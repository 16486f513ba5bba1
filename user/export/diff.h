/* Two profiles compared: what got hotter and what got colder. */
#pragma once

#include "export/export.h"

enum diff_basis {
	DIFF_PER_SECOND, /* of each run, so that their lengths and rates do not matter */
	DIFF_SHARE,	 /* of each run's total */
	DIFF_ABSOLUTE,
};

enum {
	DIFF_BEFORE,
	DIFF_AFTER,
	DIFF_RUNS
};

struct diff {
	const char *names[DIFF_RUNS];
	const struct profile *profiles[DIFF_RUNS];
	double scales[DIFF_RUNS]; /* from a run's measure (export/measure.h) to `unit` */
	char unit[48];		  /* "% of a CPU", "ms", "events/s" */
};

/* Sets the scales and the unit. Logs why, if the profiles cannot be compared. */
int diff_prepare(struct diff *diff, enum diff_basis basis);
/* A line for each run. The caller frees it. */
char *diff_summary(const struct diff *diff);

void diff_write_text(FILE *file, const struct diff *diff, const struct export_options *options);
void diff_write_html(FILE *file, const struct diff *diff, const struct export_options *options);
