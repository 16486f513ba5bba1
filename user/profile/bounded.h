/*
 * Gathers samples from another profile within a limit on memory, so that a process with endless
 * new stacks costs the other processes nothing. Past half of the limit, such a process's new stacks
 * become "[truncated: memory limit]". Past three quarters, its samples are dropped. Past seven
 * eighths, every process's new stacks are cut. At the limit, all samples are dropped.
 */
#pragma once

#include "base/hashmap.h"
#include "profile/profile.h"

/* The caller sets `profile`, which stays its own, and then calls bounded_profile_follow(). */
struct bounded_profile {
	struct profile *profile;
	const struct profile *from;
	struct profile_copier *copier;
	struct hashmap bytes_by_pid; /* what each process's samples have added */
	bool comes_heaviest_first;   /* so that no process gives way before the others */
	u64 dropped_samples;
	u64 dropped_stacks; /* samples that were kept with the marker for a stack */
};

/* Stops gathering. `profile` and the counts remain. */
void bounded_profile_deinit(struct bounded_profile *bounded);
/* From now on, samples come with the ids of `from`. */
void bounded_profile_follow(struct bounded_profile *bounded, const struct profile *from);
/*
 * `held_elsewhere` is the memory of others that share `limit`. The last sample that fits may pass
 * the limit by its own size, and by the growth of a hash table.
 */
void bounded_profile_add(struct bounded_profile *bounded, const struct profile_sample *sample,
			 size_t held_elsewhere, size_t limit);
size_t bounded_profile_memory(const struct bounded_profile *bounded);
