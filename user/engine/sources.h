/*
 * Notes in the profile what each sampled source file held, so that `annotate` can tell when it has
 * changed. The loader reads the files, and no sample waits for them.
 */
#pragma once

#include "engine/tracked.h"
#include "profile/profile.h"

/* It starts zeroed, apart from `profile`. */
struct sources {
	struct profile **profile; /* where the current one is kept */
	struct hashmap seen;	  /* the hashes of the paths */
	u32 unfinished;		  /* files that are still to be read */
	size_t bytes_read;	  /* the loader's */
};

void sources_deinit(struct sources *sources);
/* Has the frame's file read, unless it has none or that has been done. */
void sources_add(struct sources *sources, struct tracked *tracked, const struct symbol *frame);
