/* A profile in pprof's format, in memory. */
#pragma once

#include "export/export.h"

/*
 * The samples of a profile of one event, as a gzipped protocol buffer that the caller frees. Its
 * types are those of pprof_types_of(). Samples carry their own labels, those of their contexts, and
 * "process", "thread", "pid" and "tid" where those are not empty or 0. `options` chooses the frames
 * and labels the functions. With NULL, names are bare, so that they are the same in every profile
 * of a series.
 */
void *pprof_encode(const struct profile *profile, const struct export_options *options,
		   size_t *size);

struct pprof_depth {
	size_t limit; /* of a stack's locations; 0 for none */
	u32 marker;   /* the frame that stands for the outer locations that are left out */
};

/* The same for a reader that would otherwise cut deep stacks at their leaf. */
void *pprof_encode_to_depth(const struct profile *profile, struct pprof_depth depth, size_t *size);
