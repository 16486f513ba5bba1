/* Sorts a profile's samples into series: one for each event of each program in each workload. */
#pragma once

#include "profile/pool.h"
#include "profile/profile.h"

/* Pyroscope takes 30 labels a series, and needs room for ours and its own. */
#define EXTRA_LABEL_LIMIT 16

struct label_list {
	const struct label *items;
	size_t count;
};

/* A series, or a run of its samples. It points into a `series_set`. */
struct series {
	struct label_list labels; /* valid UTF-8, and always with "service" and "process" */
	struct {
		struct profile_sample *items;
		size_t count;
	} samples;
	u32 event;
	u64 start_wall, duration;
};

typedef VEC(struct series) series_list;

struct series_set {
	series_list series;
	struct profile_sample *samples; /* those of each series in turn */
	u32 *origins;			/* where each of `samples` is among the profile's */
	size_t count;
	struct pool values;
};

/*
 * `extra` is added to every series, and wins over a label with the same key. With `by_executable`,
 * "process" is the name of the program's file where that is known, and else the process's name.
 */
void series_set_init(struct series_set *set, const struct profile *profile, struct label_list extra,
		     bool by_executable);
void series_set_deinit(struct series_set *set);

/*
 * The series of the set's samples from `from` up to `to`; the caller frees the list. A part of a
 * series gets its share of the time, or a back end would take one part for a copy of another.
 */
series_list series_set_slice(const struct series_set *set, size_t from, size_t to);

/* The value of a label, or NULL. */
const char *series_label(const struct series *series, const char *key);
