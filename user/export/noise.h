/* Whether an amount differs between two runs by more than it would in two runs of the same code. */
#pragma once

#include "base/vec.h"

struct noise {
	/* What one sample adds to an amount in each run; 0 if the run has none. */
	double grain_before, grain_after;
	/* The range of after / before that counts as no change. */
	double least_ratio, most_ratio;
	double limit; /* from noise_limit() */
};

/* The deviance that chance exceeds in any of so many comparisons in one diff of a hundred. */
double noise_limit(size_t comparisons);

/*
 * A likelihood-ratio test of two Poisson counts, against the nearest ratio that is no change:
 *
 *	ratio = after / before, clamped to [least_ratio, most_ratio]
 *	b = before / grain_before, a = after / grain_after
 *	p = ratio * grain_before / (ratio * grain_before + grain_after)
 *	deviance = 2 * (a * ln(a / ((a + b) * p)) + b * ln(b / ((a + b) * (1 - p))))
 *
 * A term whose count is 0 is 0. A run with no samples takes the other's grain.
 */
double noise_deviance(const struct noise *noise, double before, double after);

static inline bool noise_explains(const struct noise *noise, double before, double after)
{
	return noise_deviance(noise, before, after) <= noise->limit;
}
