#include "export/measure.h"

#include <math.h>

#include "base/clock.h"

enum measure measure_of(const struct profile *profile)
{
	const struct profile_info *info = profile_run(profile);

	if (strcmp(info->event, "cpu-clock") == 0 || strcmp(info->event, "task-clock") == 0)
		return MEASURE_SAMPLES;
	return strcmp(info->unit, "nanoseconds") == 0 ? MEASURE_TIME : MEASURE_WEIGHT;
}

const char *measure_unit(const struct profile *profile)
{
	const char *unit = profile_run(profile)->unit;

	if (measure_of(profile) == MEASURE_SAMPLES)
		return "samples";
	return !*unit || strcmp(unit, "count") == 0 ? "events" : unit;
}

struct amount measure_amount(enum measure measure, u64 value)
{
	struct amount amount;

	if (measure != MEASURE_TIME)
		snprintf(amount.text, sizeof(amount.text), "%llu", value);
	else if (value >= SECOND)
		snprintf(amount.text, sizeof(amount.text), "%.2f s", (double)value / SECOND);
	else if (value >= MILLISECOND)
		snprintf(amount.text, sizeof(amount.text), "%.1f ms", (double)value / MILLISECOND);
	else
		snprintf(amount.text, sizeof(amount.text), "%.0f us", value / 1e3);
	return amount;
}

double measure_seconds(const struct profile *profile)
{
	const struct profile_info *info = profile_run(profile);

	return info->end > info->start ? (double)(info->end - info->start) / SECOND : 0;
}

struct amount measure_figure(double value, bool with_sign)
{
	int decimals = fabs(value) < 1e-9 ? 1 : MIN(MAX(1 - floor(log10(fabs(value))), 1), 9);
	struct amount text;

	snprintf(text.text, sizeof(text.text), with_sign ? "%+.*f" : "%.*f", decimals,
		 fabs(value) < 1e-9 ? 0 : value);
	return text;
}

u64 *measure_by_stack(const struct profile *profile)
{
	u64 *amounts = xcalloc(profile_stack_count(profile) + 1, sizeof(*amounts));
	enum measure measure = measure_of(profile);
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);

	for (size_t i = 0; i < count; i++)
		amounts[samples[i].stack] += measure_sample(measure, &samples[i]);
	return amounts;
}
