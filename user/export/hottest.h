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

/* A sample of `-e leak`. */
struct held_block {
	u64 time, bytes;
	u32 stack, context;
	u64 hash; /* of its hot_stack, from the next fold on */
};

/* `struct hottest hottest = { 0 };` is empty. */
struct hottest {
	struct hashmap values; /* by context and stack, since the last fold */
	VEC(struct hot_stack) leaders;
	struct leads leads;
	VEC(struct held_block) blocks;
	size_t folded_blocks;
	const struct export_options *options; /* for names; NULL for the usual ones */
};

void hottest_deinit(struct hottest *hottest);
void hottest_add(struct hottest *hottest, const struct profile *profile,
		 const struct profile_sample *sample);
/* Lets go of the profile's ids, and of all but the leading stacks. */
void hottest_fold(struct hottest *hottest, const struct profile *profile);
/* Prints the leading lines and the very first stacks, as of the last fold. */
void hottest_print(const struct hottest *hottest, const struct profile *profile, FILE *file);
/*
 * Prints the stacks of `-e leak` with their growth: the `limit` largest that reach `min_percent`,
 * and the `limit` largest that are still growing.
 */
void hottest_print_held(const struct hottest *hottest, const struct profile *profile, FILE *file,
			size_t limit, double min_percent);
