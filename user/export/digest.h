/* What the summary of `record` keeps of one event, while the samples go by. */
#pragma once

#include "export/hottest.h"
#include "export/summary.h"

/* `struct digest digest = { 0 };` is that of the first event, with no samples. */
struct digest {
	u32 event;
	struct summary summary;
	struct hottest hottest;
	/* Reports go by a profile's first event, so a later one has its stacks copied to these. */
	struct profile *own;
	struct profile_copier *copier;
};

void digest_deinit(struct digest *digest);
/* `run` is the profile that the sample refers to. It is the same from one fold to the next. */
void digest_add(struct digest *digest, const struct profile *run,
		const struct profile_sample *sample);
/* Takes in all samples so far. Then `summary.profile` has the event first, and the run's length. */
void digest_fold(struct digest *digest, const struct profile *run);
/* After a fold, lets go of `run` and its ids. */
void digest_release(struct digest *digest);
