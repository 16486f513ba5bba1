/* The counts that end every run: samples, how many are complete, and the hottest stacks. */
#pragma once

#include <jansson.h>

#include "base/hashmap.h"
#include "profile/profile.h"

/* `struct summary summary = { .profile = profile };` is empty. It keeps no samples. */
struct summary {
	const struct profile *profile;
	u64 samples, complete, weight;
	struct hashmap truncated; /* counts by the frame that gives the reason */
	struct hashmap stacks;	  /* measured values by context and stack; only summary_add() */
};

void summary_deinit(struct summary *summary);
#define AUTO_SUMMARY CLEANUP(summary_deinit)

void summary_add(struct summary *summary, const struct profile_sample *sample);
/* The counts of the samples that a profile holds, with no stacks. */
struct summary summary_of(const struct profile *profile);

/* In percent, rounded down to a tenth, so that 100 means all. */
double summary_completeness(const struct summary *summary);
/* "990 samples of cpu-clock in 10.0 s, 99.8% complete, 0 lost". The caller frees it. */
char *summary_line(const struct summary *summary);
/* Why a run took no sample, and what to try. The caller frees it. */
char *summary_why_empty(const struct profile *profile);
void summary_print_hottest(const struct summary *summary, FILE *file);
/* The object that `report --stats` prints. */
json_t *summary_json(const struct summary *summary);

/* A JSON string of any bytes, made harmless. */
json_t *json_text(const char *text);
