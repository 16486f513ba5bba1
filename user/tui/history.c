#include "tui/history.h"

#include <stdint.h>

/* The history may take one part in this many of the engine's budget. */
#define BUDGET_PARTS 4

/* How much may be out of use before it is worth a copy of all that is in use. */
static size_t slack(const struct history *history)
{
	return history->limit / 8;
}

void history_init(struct history *history, struct engine *engine)
{
	history->samples.profile = profile_create();
	bounded_profile_follow(&history->samples, engine_profile(engine));
	history->limit = engine_stats(engine).memory_limit / BUDGET_PARTS;
	history->compact_at = slack(history);
}

void history_deinit(struct history *history)
{
	bounded_profile_deinit(&history->samples);
	profile_destroy(history->samples.profile);
}

void history_add(struct history *history, const struct profile_sample *sample)
{
	bounded_profile_add(&history->samples, sample, history->held_memory, history->limit);
}

void history_update_engine(struct history *history, struct engine *engine)
{
	engine_charge(engine, bounded_profile_memory(&history->samples) + history->held_memory);
	if (profile_memory(engine_profile(engine)) < history->limit / 4)
		return;
	profile_destroy(engine_renew_profile(engine));
	bounded_profile_follow(&history->samples, engine_profile(engine));
}

static void add_held(void *held, const struct profile_sample *sample)
{
	history_add(held, sample);
}

void history_take_held(struct history *held, struct history *history, struct engine *engine)
{
	history_deinit(held);
	*held = (struct history){ 0 };
	history_init(held, engine);
	held->limit /= 2;
	engine_each_held(engine, add_held, held);
	bounded_profile_deinit(&held->samples);
	history->held_memory = bounded_profile_memory(&held->samples);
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

/* Copying the samples leaves behind all that none of them uses. */
static void compact(struct history *history)
{
	struct bounded_profile fresh = { .profile = profile_create(),
					 .dropped_samples = history->samples.dropped_samples };
	size_t count;
	const struct profile_sample *samples = profile_samples(history->samples.profile, &count);

	bounded_profile_follow(&fresh, history->samples.profile);
	for (size_t i = 0; i < count; i++)
		bounded_profile_add(&fresh, &samples[i], 0, SIZE_MAX);
	history_deinit(history);
	history->samples = fresh;
	/* What is out of use must go before anything loses its stack for want of room. */
	history->compact_at = MIN(2 * profile_memory(fresh.profile) + slack(history),
				  history->limit / 2 - slack(history));
}

void history_trim(struct history *history, struct engine *engine, u64 recent, struct span shown)
{
	struct span spans[] = { { recent, ~0ULL }, shown };

	profile_keep_samples(history->samples.profile, is_within_either, spans);
	history_update_engine(history, engine);
	if (profile_memory(history->samples.profile) < history->compact_at)
		return;
	profile_destroy(engine_renew_profile(engine));
	compact(history);
	bounded_profile_follow(&history->samples, engine_profile(engine));
}

struct profile *history_extract(const struct history *history, const struct profile_info *run,
				struct span span,
				bool (*takes)(void *arg, const struct profile_context *who),
				void *arg)
{
	const struct profile *all = history->samples.profile;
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
	info->lost += history->samples.dropped_samples;
	return part;
}
