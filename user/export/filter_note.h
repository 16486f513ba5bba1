/* What a flame graph says of its filters, since its reader may never have seen the command. */
#pragma once

#include "export/export.h"
#include "export/filter.h"

/* What a filtered profile cannot tell about its recording. */
struct filter_effect {
	const struct filter *filter;
	size_t samples_before;
	double seconds_before;
};

/*
 * A sentence with the flags, and what they kept of one profile or of a diff's two. The caller frees
 * it. NULL if there was no filter.
 */
char *filter_note(const struct export_options *options, const struct profile *const *profiles,
		  size_t count);
/* A sentence, to free, on why a profile has no samples. `index` is 1 for a diff's later run. */
char *filter_note_of_empty(const struct export_options *options, const struct profile *profile,
			   size_t index);
