/* A profile's threads, for the formats that keep each thread's samples in the order of time. */
#pragma once

#include "profile/profile.h"

/*
 * A track is one thread while it runs one program. A thread that renames itself keeps its track.
 * The profile of a script has no threads, and gets a track for each process name.
 */
struct tracks {
	VEC(struct profile_context) threads; /* by track, each with the last name that it had */
	u32 *of_context;		     /* the track of each of the profile's contexts */
	/* All of the profile's samples, oldest first. */
	VEC(const struct profile_sample *) samples;
};

struct tracks tracks_of(const struct profile *profile);
void tracks_deinit(struct tracks *tracks);
