/*
 * How the bytes of `-e leak` built up. A sample is a block that is still held, at the time of its
 * allocation, so a leak rises all through the run while a cache rises once.
 */
#pragma once

#include "export/calltree.h"

#define GROWTH_STEPS 80

/* `struct growth growth = { 0 };` is empty. */
struct growth {
	u64 steps[GROWTH_STEPS]; /* the bytes from each equal part of the run */
	u64 bytes, samples;
};

enum trend {
	TREND_UNKNOWN, /* for want of samples */
	TREND_NEW,     /* nearly all bytes are from the end of the run */
	TREND_LEVEL,   /* nearly none are */
	TREND_GROWING,
};

static inline bool has_growth(const struct profile *profile)
{
	return measures_event(profile, "leak");
}

/* A block from before the run's start counts for its first step. */
void growth_add(struct growth *growth, const struct profile_info *run, u64 time, u64 bytes);
/* That of all the samples that a profile holds. */
struct growth growth_of(const struct profile *profile);
/* That of each function with its callees, by the tree's name ids. The caller frees it. */
struct growth *growth_by_name(const struct calltree *tree);
enum trend growth_trend(const struct growth *growth);

/* The caller frees these texts. `seconds` is the length of the run. */
char *growth_curve(const struct growth *growth, int width);	    /* "▁▂▃▄▅▆▇█" */
char *growth_sentence(const struct growth *growth, double seconds); /* "still growing, by 2 B/s" */
char *growth_word(const struct growth *growth, double seconds); /* "+2 B/s", "level", "new" or "" */
