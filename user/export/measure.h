/* What a report adds up: samples of a CPU timer, and the weights of every other event. */
#pragma once

#include "profile/profile.h"

enum measure {
	MEASURE_SAMPLES, /* cpu-clock and task-clock, whose samples all stand for the same time */
	MEASURE_TIME,	 /* nanoseconds, as of off-cpu and wall */
	MEASURE_BYTES,	 /* as of alloc, malloc and leak */
	MEASURE_WEIGHT,	 /* any other unit */
};

enum measure measure_of(const struct profile *profile);

static inline bool measures_event(const struct profile *profile, const char *event)
{
	return strcmp(profile_run(profile)->event, event) == 0;
}

static inline u64 measure_sample(enum measure measure, const struct profile_sample *sample)
{
	return measure == MEASURE_SAMPLES ? 1 : sample->weight;
}

/* The plural of what is added up: "samples", "throws", "events" or the profile's own unit. */
const char *measure_unit(const struct profile *profile);

/* A short text by value, so that several fit in one call of printf. */
struct amount {
	char text[40];
};

/* "1234", "1.23 s" or "1.5 MiB". */
struct amount measure_amount(enum measure measure, u64 value);
/* The same with a unit in every case, as in "1234 samples". */
struct amount measure_with_unit(const struct profile *profile, u64 value);
/*
 * The largest of "bytes", "KiB", "MiB" and so on of which `bytes` makes at least `least`. `size`
 * gets its bytes.
 */
const char *measure_byte_unit(double bytes, double least, double *size);
/* With one decimal, or as many as two significant digits need. */
struct amount measure_figure(double value, bool with_sign);

/* What the samples of each stack add up to, by its id. The caller frees it. */
u64 *measure_by_stack(const struct profile *profile);

/* From 0 to 100, and 0 of nothing. */
static inline double percent(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : 0;
}

/* The length of the run, in seconds. */
double measure_seconds(const struct profile *profile);
