/* Joins recordings, such as those that an agent leaves one after another, into one run. */
#include <errno.h>

#include "base/log.h"
#include "profile/recording.h"

/* Monotonic clocks differ between boots and machines, so the joined run keeps wall time. */
static void append(struct profile *joined, const struct profile *part)
{
	AUTO(profile_copier) struct profile_copier *copier = profile_copier_create(joined, part);
	const struct profile_info *from = profile_run(part);
	struct profile_info *info = profile_info(joined);
	u64 shift = from->start_wall - from->start;
	size_t count;
	const struct profile_sample *samples = profile_samples(part, &count);

	for (size_t i = 0; i < count; i++) {
		struct profile_sample sample = profile_copy_sample(copier, &samples[i]);

		sample.time += shift;
		profile_add_sample(joined, &sample);
	}
	if (!*info->event) {
		*info = *from;
		info->end = info->lost = 0;
	}
	info->start = info->start_wall = MIN(info->start_wall, from->start_wall);
	info->end = MAX(info->end, from->end + shift);
	info->lost += from->lost;
}

int recording_read_joined(const char *const *paths, size_t count, struct profile **out)
{
	AUTO(profile) struct profile *joined = profile_create();
	const struct profile_info *info = profile_run(joined);

	if (count == 1)
		return recording_read(paths[0], out);
	for (size_t i = 0; i < count; i++) {
		AUTO(profile) struct profile *part = NULL;
		int error = recording_read(paths[i], &part);
		const struct profile_info *its;

		if (error)
			return error;
		its = profile_run(part);
		if (!*its->event) /* cut off before its first chunk, as the reader has said */
			continue;
		if (*info->event &&
		    (strcmp(info->event, its->event) != 0 || info->frequency != its->frequency))
			return log_failure(
				-EINVAL,
				"%s has %s at %u Hz, and the files before it %s at %u Hz; report them apart",
				paths[i], its->event, its->frequency, info->event, info->frequency);
		append(joined, part);
	}
	*out = TAKE(joined);
	return 0;
}
