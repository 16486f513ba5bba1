/* The few functions and stacks that a run's summary shows. Stacks that read the same count as one.
 */
#pragma once

#include <stdio.h>

#include "export/leads.h"

/* A stack by the hash of its names, which does not depend on the profile. */
struct hot_stack {
	u64 hash, value;
	u32 stack, context;
	char *text; /* made once it is among the leaders */
};

/* `struct hottest hottest = { 0 };` is empty. */
struct hottest {
	struct hashmap values; /* by context and stack, since the last fold */
	VEC(struct hot_stack) leaders;
	struct leads leads;
};

void hottest_deinit(struct hottest *hottest);
void hottest_add(struct hottest *hottest, const struct profile *profile,
		 const struct profile_sample *sample);
/* Lets go of the profile's ids, and of all but a few hundred leading stacks. */
void hottest_fold(struct hottest *hottest, const struct profile *profile);
/* Prints the very first, as of the last fold. */
void hottest_print(const struct hottest *hottest, FILE *file);
