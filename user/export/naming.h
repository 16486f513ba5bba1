/*
 * The functions of a profile, and what a report calls each. Functions that share a name are
 * namesakes. The label of one has as much of its place as tells it from the others.
 */
#pragma once

#include "export/export.h"

struct naming;

/* It knows the frames that the profile has at this moment, and borrows their strings. */
struct naming *naming_create(const struct profile *profile, const struct export_options *options);
/* For the two runs of a diff. A function that both have gets one id and one label. */
void naming_create_pair(const struct profile *const profiles[2],
			const struct export_options *options, struct naming *out[2]);
void naming_destroy(struct naming *naming);
DEFINE_AUTO(naming)

/* An id from 1 to naming_function_count(), or 0 for a frame that `options` does not show. */
u32 naming_function(const struct naming *naming, u32 frame);
u32 naming_function_count(const struct naming *naming);
/* "run", or "run (billing.py)". It may hold any bytes. NULL for a frame that is not shown. */
const char *naming_label(const struct naming *naming, u32 frame);

/* The label of a frame that is in no profile, and so has no namesakes. The caller frees it. */
char *frame_label(const struct symbol *frame, const struct export_options *options);
/* Under `lines`, "run (/app/billing.py:12)" for a frame that has a line; else a copy of `label`. */
char *frame_label_with_line(const struct symbol *frame, const char *label,
			    const struct export_options *options);
