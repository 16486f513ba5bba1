#include "export/tracks.h"

#include "profile/pool.h"

#define NO_TRACK ((u32)-1)

static int compare_times(const void *left, const void *right)
{
	const struct profile_sample *const *a = left, *const *b = right;

	return COMPARE((*a)->time, (*b)->time) ?: COMPARE(*a, *b);
}

/* `keys` gives each track its number. */
static u32 add_track(struct tracks *tracks, struct pool *keys, struct profile_context who,
		     enum track_span span)
{
	AUTO_FREE char *key =
		xformat("%u %u %s", who.pid, who.tid, span == TRACK_PER_PROGRAM ? who.process : "");
	u32 track = pool_add_string(keys, key) - 1;

	if (track == tracks->threads.count)
		vec_push(&tracks->threads, who);
	return track;
}

struct tracks tracks_of(const struct profile *profile, enum track_span span)
{
	CLEANUP(pool_deinit) struct pool keys = { 0 };
	size_t count, contexts = profile_context_count(profile) + 1;
	const struct profile_sample *samples = profile_samples(profile, &count);
	struct tracks tracks = { .of_context = xcalloc(contexts, sizeof(u32)) };

	memset(tracks.of_context, 0xff, contexts * sizeof(u32));
	for (size_t i = 0; i < count; i++)
		vec_push(&tracks.samples, &samples[i]);
	vec_sort(&tracks.samples, compare_times);
	vec_for_each(sample, &tracks.samples) {
		struct profile_context who = profile_context(profile, (*sample)->context);
		u32 *track = &tracks.of_context[(*sample)->context];

		if (*track == NO_TRACK)
			*track = add_track(&tracks, &keys, who, span);
		tracks.threads.items[*track] = who;
	}
	return tracks;
}

void tracks_split(struct tracks *tracks)
{
	sample_list *lists = vec_extend(&tracks->samples_by_track, tracks->threads.count);

	vec_for_each(sample, &tracks->samples)
		vec_push(&lists[tracks->of_context[(*sample)->context]], *sample);
}

void tracks_deinit(struct tracks *tracks)
{
	vec_for_each(list, &tracks->samples_by_track)
		vec_free(list);
	vec_free(&tracks->samples_by_track);
	vec_free(&tracks->threads);
	free(tracks->of_context);
	vec_free(&tracks->samples);
}
