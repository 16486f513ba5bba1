#include "export/noise.h"

#include <math.h>

#define FALSE_ALARM_CHANCE 0.01

double noise_limit(size_t comparisons)
{
	double chance = FALSE_ALARM_CHANCE / MAX(comparisons, 1), deviance = 0;

	/* The tail of the chi-squared distribution with one degree of freedom. */
	while (erfc(sqrt(deviance / 2)) > chance)
		deviance += 0.1;
	return deviance;
}

static double deviance_term(double count, double expected)
{
	return count > 0 ? 2 * count * log(count / expected) : 0;
}

double noise_deviance(const struct noise *noise, double before, double after)
{
	double grain_before = noise->grain_before ?: noise->grain_after;
	double grain_after = noise->grain_after ?: noise->grain_before;
	double ratio, b, a, p;

	if (before == after || !grain_before)
		return 0;
	ratio = before ? after / before : INFINITY;
	ratio = fmin(fmax(ratio, noise->least_ratio), noise->most_ratio);
	b = before / grain_before;
	a = after / grain_after;
	p = ratio * grain_before / (ratio * grain_before + grain_after);
	return deviance_term(a, (a + b) * p) + deviance_term(b, (a + b) * (1 - p));
}
