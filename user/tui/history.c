#include "tui/history.h"

#define MEMORY_SLACK (32 << 20)

void history_init(struct history *history, struct engine *engine)
{
	history->profile = profile_create();
	history->copier = profile_copier_create(history->profile, engine_profile(engine));
	history->memory_limit = MEMORY_SLACK;
}

void history_deinit(struct history *history)
{
	profile_copier_destroy(history->copier);
	profile_destroy(history->profile);
}

void history_add(struct history *history, const struct profile_sample *sample)
{
	struct profile_sample copy = profile_copy_sample(history->copier, sample);

	profile_add_sample(history->profile, &copy);
}

static bool is_within(struct span span, const struct profile_sample *sample)
{
	return sample->time >= span.from && sample->time <= span.to;
}

static bool is_within_either(void *arg, const struct profile_sample *sample)
{
	const struct span *spans = arg;

	return is_within(spans[0], sample) || is_within(spans[1], sample);
}

void history_trim(struct history *history, struct engine *engine, u64 recent, struct span shown)
{
	struct span spans[] = { { recent, ~0ULL }, shown };
	struct profile *compact;

	profile_keep_samples(history->profile, is_within_either, spans);
	if (profile_memory(history->profile) < history->memory_limit)
		return;
	profile_destroy(engine_renew_profile(engine));
	compact = history_extract(history, profile_run(history->profile), (struct span){ 0, ~0ULL },
				  NULL, NULL);
	history_deinit(history);
	history->profile = compact;
	history->copier = profile_copier_create(compact, engine_profile(engine));
	history->memory_limit = 2 * profile_memory(compact) + MEMORY_SLACK;
}

struct profile *history_extract(const struct history *history, const struct profile_info *run,
				struct span span,
				bool (*takes)(void *arg, const struct profile_context *who),
				void *arg)
{
	const struct profile *all = history->profile;
	struct profile *part = profile_create();
	struct profile_info *info = profile_info(part);
	AUTO(profile_copier) struct profile_copier *copier = profile_copier_create(part, all);
	AUTO_FREE bool *refused = xcalloc(profile_context_count(all) + 1, sizeof(bool));
	size_t sample_count;
	const struct profile_sample *samples = profile_samples(all, &sample_count);

	for (u32 id = 0; id <= profile_context_count(all); id++) {
		struct profile_context who = profile_context(all, id);

		refused[id] = takes && !takes(arg, &who);
	}
	for (size_t i = 0; i < sample_count; i++) {
		struct profile_sample sample = samples[i];
		bool taken = !refused[sample.context];

		if (!is_within(span, &sample))
			continue;
		if (takes && sample.labels) {
			struct context_buffer buffer;
			struct profile_context who =
				profile_sample_context(all, sample.context, sample.labels, &buffer);

			taken = takes(arg, &who);
		}
		if (taken) {
			sample = profile_copy_sample(copier, &sample);
			profile_add_sample(part, &sample);
		}
	}
	*info = *run;
	info->start = span.from;
	info->start_wall += span.from - run->start;
	info->end = span.to;
	return part;
}
