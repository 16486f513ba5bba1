#include "export/measure.h"

#include <math.h>

#include "base/clock.h"

enum measure measure_of(const struct profile *profile)
{
	const struct profile_info *info = profile_run(profile);

	if (strcmp(info->event, "cpu-clock") == 0 || strcmp(info->event, "task-clock") == 0)
		return MEASURE_SAMPLES;
	if (strcmp(info->unit, "bytes") == 0)
		return MEASURE_BYTES;
	return strcmp(info->unit, "nanoseconds") == 0 ? MEASURE_TIME : MEASURE_WEIGHT;
}

const char *measure_unit(const struct profile *profile)
{
	const char *unit = profile_run(profile)->unit;

	if (measure_of(profile) == MEASURE_SAMPLES)
		return "samples";
	if (measures_event(profile, "exception"))
		return "throws";
	return !*unit || strcmp(unit, "count") == 0 ? "events" : unit;
}

const char *measure_byte_unit(double bytes, double least, double *size)
{
	static const char *const units[] = { "bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	size_t unit = 0;

	for (*size = 1; unit + 1 < ARRAY_SIZE(units) && bytes >= *size * 1024 * least; unit++)
		*size *= 1024;
	return units[unit];
}

static struct amount size_text(u64 bytes)
{
	double size;
	const char *unit = measure_byte_unit(bytes, 1, &size);
	struct amount amount;

	if (size == 1)
		snprintf(amount.text, sizeof(amount.text), "%llu B", bytes);
	else
		snprintf(amount.text, sizeof(amount.text), "%.*f %s", bytes / size < 99.95,
			 bytes / size, unit);
	return amount;
}

struct amount measure_amount(enum measure measure, u64 value)
{
	struct amount amount;

	if (measure == MEASURE_BYTES)
		return size_text(value);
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

struct amount measure_with_unit(const struct profile *profile, u64 value)
{
	enum measure measure = measure_of(profile);
	struct amount amount = measure_amount(measure, value);
	size_t used = strlen(amount.text);

	if (measure != MEASURE_TIME && measure != MEASURE_BYTES)
		snprintf(amount.text + used, sizeof(amount.text) - used, " %s",
			 measure_unit(profile));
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
