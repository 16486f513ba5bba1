/* A profile's threads, for the formats that keep each thread's samples in the order of time. */
#pragma once

#include "profile/profile.h"

/* A thread that renames itself keeps its track. */
enum track_span {
	/* An exec begins a new track. A script's profile gets a track for each process name. */
	TRACK_PER_PROGRAM,
	TRACK_PER_THREAD, /* only the pid and the tid count */
};

typedef VEC(const struct profile_sample *) sample_list;

struct tracks {
	VEC(struct profile_context) threads; /* by track, each with the last name that it had */
	u32 *of_context;		     /* the track of each of the profile's contexts */
	sample_list samples;		     /* all of the profile's, oldest first */
	VEC(sample_list) samples_by_track;   /* the same, once tracks_split() has run */
};

/* Tracks are in the order of their first samples. */
struct tracks tracks_of(const struct profile *profile, enum track_span span);
void tracks_split(struct tracks *tracks);
void tracks_deinit(struct tracks *tracks);
