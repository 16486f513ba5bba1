/* Where a run's samples go as they come: a recording, or a report that is written at the end. */
#pragma once

#include "export/export.h"

struct output;

/*
 * `path` selects the format by its ending; "-" is a recording on stdout. A path that cannot be
 * written fails here, before any sampling. `profile` holds what the samples refer to, and grows.
 */
int output_open(const char *path, struct profile *profile, struct output **out);
/* The same in a format that is given, or as a recording if that is NULL. */
int output_open_as(const char *path, const struct export_format *format, struct profile *profile,
		   struct output **out);
void output_add(struct output *output, const struct profile_sample *sample);
/* Call this often. About once a second it appends what is new to a recording. */
int output_flush(struct output *output, u64 now);
/*
 * A recording needs no ids that it has written, and `-e leak` has no samples before its end, so a
 * long run can keep its memory flat.
 */
bool output_wants_new_profile(const struct output *output);
/* Later samples refer to `profile`. The old one may be destroyed after this. */
void output_change_profile(struct output *output, struct profile *profile);
/* Finishes the file and prints the summary, with each event's hottest stacks, to stderr. */
int output_finish(struct output *output);
/* An output that took no sample and was not finished leaves an older file at `path` as it was. */
void output_destroy(struct output *output);
DEFINE_AUTO(output)
