/* Sorts a profile's samples into series: one for each process name in each workload. */
#pragma once

#include "profile/pool.h"
#include "profile/profile.h"

/* Pyroscope takes 30 labels a series, and needs room for ours and its own. */
#define EXTRA_LABEL_LIMIT 16

struct label_list {
	const struct label *items;
	size_t count;
};

struct series {
	VEC(struct label) labels; /* valid UTF-8, and always with "service" and "process" */
	VEC(struct profile_sample) samples;
};

struct series_set {
	VEC(struct series) series;
	struct pool values;
};

/* `extra` is added to every series, and wins over a label with the same key. */
void series_set_init(struct series_set *set, const struct profile *profile,
		     struct label_list extra);
void series_set_deinit(struct series_set *set);

/* The value of a label, or NULL. */
const char *series_label(const struct series *series, const char *key);
