/* A profile in pprof's format, in memory. */
#pragma once

#include "export/export.h"

/*
 * The samples that `profile` holds, as a gzipped protocol buffer that the caller frees. The sample
 * types are samples/count and, for a CPU timer, cpu/nanoseconds; another event gives the second its
 * name. Samples carry their own labels, those of their contexts, and "process", "thread", "pid" and
 * "tid" where those are not empty or 0. Of `options`, which may be NULL, only `hidden` counts.
 */
void *pprof_encode(const struct profile *profile, const struct export_options *options,
		   size_t *size);
