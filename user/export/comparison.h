/* The functions of two runs side by side, and which of their changes are more than noise. */
#pragma once

#include "export/calltree.h"
#include "export/diff.h"

/* Some samples of one run, in that run's measure. */
struct tally {
	double count, sum, squares;
	double variance; /* of `sum`, if it is of bytes */
};

struct tallies {
	struct tally runs[DIFF_RUNS];
};

struct compared_function {
	struct tallies self, total;
	struct symbol symbol; /* one of its frames; no name for a process, thread or label */
	bool is_class;	      /* then its `self` counts for the function below it too */
};

struct compared_node {
	struct tallies total;
	bool outermost; /* no caller of it is the same function */
};

struct comparison {
	const struct diff *diff;
	struct calltree *tree;		     /* with the paths of both runs */
	struct compared_node *nodes;	     /* by the ids of `tree` */
	struct compared_function *functions; /* by the ids of the tree's names, so from 1 */
	u32 function_count;
	struct noise noise;
	double sample_bytes[DIFF_RUNS]; /* the mean distance between samples of bytes, or 0 */
};

/* `diff` needs only its profiles, basis and scales. */
struct comparison *comparison_create(const struct diff *diff, const struct export_options *options);
void comparison_destroy(struct comparison *comparison);
DEFINE_AUTO(comparison)

void tallies_add(struct tallies *sum, const struct tallies *more);

/* In the diff's unit. */
static inline double comparison_amount(const struct comparison *comparison,
				       const struct tallies *tallies, int run)
{
	return tallies->runs[run].sum * comparison->diff->scales[run];
}

static inline double comparison_growth(const struct comparison *comparison,
				       const struct tallies *tallies)
{
	return comparison_amount(comparison, tallies, DIFF_AFTER) -
	       comparison_amount(comparison, tallies, DIFF_BEFORE);
}

/* How unlikely the change is between two runs of the same code: 1 or less is noise. */
double comparison_evidence(const struct comparison *comparison, const struct tallies *tallies);
