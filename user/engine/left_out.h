/*
 * Watches the descendants that a run with -p does not sample, because they were there before it,
 * so that the user can be told when the work was theirs.
 */
#pragma once

#include "engine/services.h"
#include "profile/profile.h"

/* How much CPU time makes a child worth telling of. */
enum left_out_concern {
	CONCERN_CPU,	/* enough to show in a profile */
	CONCERN_EVENTS, /* very little, in which it may still cause many events */
	CONCERN_WAITS,	/* none, since waiting is what the run is about */
};

struct left_out;

/* Takes the first reading. NULL if the kernel's filter lets all descendants of `roots` through. */
struct left_out *left_out_create(struct services *services, const pid_list *roots,
				 enum left_out_concern concern);
/* The loader must be idle. */
void left_out_destroy(struct left_out *left_out);

/* Has the loader take a reading, if one is due, or with `at_once` as soon as it can. */
void left_out_update(struct left_out *left_out, bool at_once);
bool left_out_is_reading(const struct left_out *left_out);
/* As of the last reading. Its count is 0 if they are not worth telling of. */
struct unsampled_children left_out_result(const struct left_out *left_out);
