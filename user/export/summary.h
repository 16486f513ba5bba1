/* The counts that end every run: samples, and how many are complete. */
#pragma once

#include <jansson.h>

#include "base/hashmap.h"
#include "profile/profile.h"

/* `struct summary summary = { .profile = profile };` is empty. It keeps no samples. */
struct summary {
	const struct profile *profile;
	u64 samples, complete, weight;
	u64 unsure_inlining; /* samples whose innermost frame has SYMBOL_INLINING_UNSURE */
	bool of_script; /* its samples have no times, since each is an entry of a script's map */
	struct hashmap truncated; /* counts by the frame that gives the reason */
};

void summary_deinit(struct summary *summary);
#define AUTO_SUMMARY CLEANUP(summary_deinit)

void summary_add(struct summary *summary, const struct profile_sample *sample);
/* The counts of the samples that a profile holds. */
struct summary summary_of(const struct profile *profile);

/* In percent, rounded down to a tenth, so that 100 means all. */
double summary_completeness(const struct summary *summary);
/* "990 samples of cpu-clock in 10.0 s, 99.8% complete, 0 lost". The caller frees it. */
char *summary_line(const struct summary *summary);
/* Says that the top inlined frames of some samples are uncertain, or is NULL. The caller frees it.
 */
char *summary_inlining_note(const struct summary *summary);
/* Why a run took no sample, and what to try. The caller frees it. */
char *summary_why_empty(const struct profile *profile);
/* The object that `report --stats` prints. */
json_t *summary_json(const struct summary *summary);

/* A JSON string of any bytes, made harmless. */
json_t *json_text(const char *text);
