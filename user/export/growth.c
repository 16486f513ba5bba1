#include "export/growth.h"

#include <math.h>

/* The last quarter of the run is its end. */
#define FIRST_LATE_STEP (GROWTH_STEPS * 3 / 4)
/* This share of the bytes at either end of a curve does not decide what it is called. */
#define STRAY_SHARE 0.1
/* Fewer samples than this show no trend. */
#define FEWEST_SAMPLES 4
/* With fewer, a steady leak often has next to none in the last quarter, by chance. */
#define FEWEST_FOR_A_LATE_STOP 32

void growth_add(struct growth *growth, const struct profile_info *run, u64 time, u64 bytes)
{
	double part = run->end > run->start
			      ? (double)(time - MIN(time, run->start)) / (run->end - run->start)
			      : 0;

	growth->steps[(int)fmin(part * GROWTH_STEPS, GROWTH_STEPS - 1)] += bytes;
	growth->bytes += bytes;
	growth->samples++;
}

struct growth growth_of(const struct profile *profile)
{
	struct growth growth = { 0 };
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);

	for (size_t i = 0; i < count; i++)
		growth_add(&growth, profile_run(profile), samples[i].time, samples[i].weight);
	return growth;
}

struct growth *growth_by_name(const struct calltree *tree)
{
	struct growth *growths = xcalloc(pool_count(&tree->names) + 1, sizeof(*growths));
	AUTO_FREE size_t *counted = xcalloc(pool_count(&tree->names) + 1, sizeof(size_t));
	size_t count;
	const struct profile_sample *samples = profile_samples(tree->profile, &count);

	for (size_t i = 0; i < count; i++) {
		for (u32 node = tree->sample_nodes[i]; node; node = calltree_parent(tree, node)) {
			u32 name = calltree_name_id(tree, node);

			if (counted[name] <= i) /* once for a recursive function */
				growth_add(&growths[name], profile_run(tree->profile),
					   samples[i].time, samples[i].weight);
			counted[name] = i + 1;
		}
	}
	return growths;
}

static double bytes_before(const struct growth *growth, int end)
{
	double bytes = 0;

	for (int step = 0; step < end; step++)
		bytes += growth->steps[step];
	return bytes;
}

static int step_that_passes(const struct growth *growth, double share)
{
	double bytes = growth->steps[0];
	int step = 0;

	while (step < GROWTH_STEPS - 1 && bytes <= share * growth->bytes)
		bytes += growth->steps[++step];
	return step;
}

enum trend growth_trend(const struct growth *growth)
{
	int last = step_that_passes(growth, 1 - STRAY_SHARE);

	if (growth->samples < FEWEST_SAMPLES)
		return TREND_UNKNOWN;
	if (step_that_passes(growth, STRAY_SHARE) >= FIRST_LATE_STEP)
		return TREND_NEW;
	if (last >= FIRST_LATE_STEP)
		return TREND_GROWING;
	return last < GROWTH_STEPS / 2 || growth->samples >= FEWEST_FOR_A_LATE_STOP ? TREND_LEVEL
										    : TREND_UNKNOWN;
}

/* The bytes a second in the second half of a run. */
static struct amount late_rate(const struct growth *growth, double seconds)
{
	double bytes = growth->bytes - bytes_before(growth, GROWTH_STEPS / 2);

	return measure_amount(MEASURE_BYTES, fmin(bytes / (seconds / 2), 1e19));
}

/* Times count back from the end, which reads the same in a part of a run. */
char *growth_sentence(const struct growth *growth, double seconds)
{
	int first = step_that_passes(growth, STRAY_SHARE);
	int last = step_that_passes(growth, 1 - STRAY_SHARE);
	double step_time = seconds / GROWTH_STEPS;

	switch (seconds ? growth_trend(growth) : TREND_UNKNOWN) {
	case TREND_NEW:
		return xformat("new in the last %s s, so perhaps only in use",
			       measure_figure((GROWTH_STEPS - first) * step_time, false).text);
	case TREND_LEVEL:
		return xformat("nearly level for the last %s s",
			       measure_figure((GROWTH_STEPS - 1 - last) * step_time, false).text);
	case TREND_GROWING:
		return xformat("still growing, by %s/s", late_rate(growth, seconds).text);
	default:
		return xformat("only %llu sample%s", growth->samples,
			       growth->samples == 1 ? "" : "s");
	}
}

char *growth_word(const struct growth *growth, double seconds)
{
	static const char *const words[] = {
		[TREND_UNKNOWN] = "", [TREND_NEW] = "new", [TREND_LEVEL] = "level"
	};
	enum trend trend = seconds ? growth_trend(growth) : TREND_UNKNOWN;

	return trend == TREND_GROWING ? xformat("+%s/s", late_rate(growth, seconds).text)
				      : xdup_string(words[trend]);
}

char *growth_curve(const struct growth *growth, int width)
{
	static const char *const bars[] = { "_", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	const int highest = ARRAY_SIZE(bars) - 1;
	char *curve = xcalloc(width + 1, sizeof("█")), *end = curve;

	for (int column = 1; column <= width; column++) {
		double bytes = bytes_before(growth, column * GROWTH_STEPS / width);
		double height = ceil(bytes / MAX(growth->bytes, 1) * highest);

		end = stpcpy(end, bars[(int)fmin(height, highest)]);
	}
	return curve;
}
