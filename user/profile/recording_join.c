/* Picks one event from recordings, such as those that an agent leaves, and joins them into a run.
 */
#include <errno.h>

#include "base/log.h"
#include "base/text.h"
#include "profile/pool.h"
#include "profile/recording.h"

#define LISTED_EVENT_LIMIT 32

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

/* Adds the names of the profile's events to `names`. */
static void note_events(struct pool *names, const struct profile *profile)
{
	for (u32 index = 0; index < profile_event_count(profile); index++) {
		struct profile_event event = profile_event(profile, index);

		if (*event.name)
			pool_add_string(names, event.name);
	}
}

/* All of `names` but `except`, with commas between them. The caller frees it. */
static char *list_events(const struct pool *names, const char *except)
{
	char *list = xdup_string("");

	for (u32 id = 1; id <= MIN(pool_count(names), LISTED_EVENT_LIMIT); id++) {
		const char *name = pool_get(names, id);
		char *longer;

		if (strcmp(name, except) == 0)
			continue;
		longer = xformat("%s%s%s", list, *list ? ", " : "", name);
		free(list);
		list = longer;
	}
	return text_sanitize(list);
}

/* Leaves only the chosen event in `part`. False if it lacks the one that is required. */
static bool choose_event(struct profile *part, struct event_choice choice)
{
	const char *name = choice.required ?: choice.preferred;
	int event = name ? profile_find_event(part, name) : 0;

	if (event < 0 && choice.required)
		return false;
	profile_keep_event(part, MAX(event, 0));
	return true;
}

static bool is_of_held_blocks(const struct profile *profile)
{
	return strcmp(profile_run(profile)->event, "leak") == 0;
}

/* Each of an agent's recordings has all that was held at its end, so a sum would repeat blocks. */
static void empty_the_earlier(struct profile *joined, struct profile *part)
{
	const struct profile_info *its = profile_run(part);
	bool part_is_later = its->start_wall + (its->end - its->start) >= profile_run(joined)->end;
	struct profile *earlier = part_is_later ? joined : part;

	profile_keep_samples(earlier, NULL, NULL);
	profile_info(earlier)->lost = 0;
}

static int join(struct profile *joined, struct profile *part, const char *path)
{
	const struct profile_info *info = profile_run(joined), *its = profile_run(part);
	bool same_event = strcmp(info->event, its->event) == 0;

	if (!*its->event) /* cut off before its first chunk, as the reader has said */
		return 0;
	if (*info->event && (!same_event || info->frequency != its->frequency))
		return log_failure(
			-EINVAL,
			"%s has %s at %u Hz, and the files before it %s at %u Hz; report them apart%s",
			path, its->event, its->frequency, info->event, info->frequency,
			same_event ? "" : ", or choose one with --event");
	if (is_of_held_blocks(part))
		empty_the_earlier(joined, part);
	append(joined, part);
	return 0;
}

/* Says what the choice left out, and fails if that is everything. */
static int explain_choice(const char *name, const struct pool *events, const char *required,
			  const char *shown)
{
	AUTO_FREE char *others = list_events(events, shown);

	if (required && !*shown)
		return log_failure(-ENOENT, "%s has no event '%s'; it has %s", name, required,
				   *others ? others : "none");
	if (!required && *others)
		log_info("showing %s; %s also has %s, which --event selects", shown, name, others);
	return 0;
}

int recording_read_joined(const char *const *paths, size_t count, struct event_choice choice,
			  struct profile **out)
{
	AUTO(profile) struct profile *joined = profile_create();
	CLEANUP(pool_deinit) struct pool events = { 0 };
	size_t left_out = 0;
	int error = 0;

	for (size_t i = 0; i < count && !error; i++) {
		AUTO(profile) struct profile *part = NULL;

		error = recording_read(paths[i], &part);
		if (error)
			break;
		note_events(&events, part);
		if (*profile_run(joined)->event)
			choice.preferred = profile_run(joined)->event;
		if (!choose_event(part, choice)) {
			left_out++;
		} else if (count > 1) {
			error = join(joined, part, paths[i]);
		} else { /* alone, it keeps its clock and its machine code */
			profile_destroy(joined);
			joined = TAKE(part);
		}
	}
	if (!error)
		error = explain_choice(count == 1 ? paths[0] : "the joined recording", &events,
				       choice.required, profile_run(joined)->event);
	if (error)
		return error;
	if (left_out)
		log_info("left out %zu of the %zu recordings for having no %s", left_out, count,
			 choice.required);
	if (count - left_out > 1 && is_of_held_blocks(joined))
		log_info("showing what was held at the end of the latest of %zu recordings",
			 count - left_out);
	*out = TAKE(joined);
	return 0;
}
