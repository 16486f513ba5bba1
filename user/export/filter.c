#include "export/filter.h"

#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "export/export.h"
#include "export/measure.h"
#include "export/place.h"
#include "profile/pool.h"

#define MATCHED 1
#define EXCLUDED 2
#define SHORTEST_ID 4

static void free_patterns(frame_rules *list)
{
	vec_for_each(rule, list)
		pattern_deinit(&rule->pattern);
	vec_free(list);
}

void filter_deinit(struct filter *filter)
{
	vec_for_each(rule, &filter->rules) {
		free(rule->key);
		pattern_deinit(&rule->pattern);
	}
	vec_free(&filter->rules);
	free_patterns(&filter->matches);
	free_patterns(&filter->excludes);
}

void filter_add_rule(struct filter *filter, const char *key, const char *pattern)
{
	struct filter_rule *rule = vec_extend(&filter->rules, 1);

	rule->key = xdup_string(key);
	pattern_init(&rule->pattern, pattern, PATTERN_WHOLE);
}

void filter_add_frames(frame_rules *list, const char *pattern)
{
	pattern_init(&vec_extend(list, 1)->pattern, pattern, 0);
}

static bool property_matches(const struct profile_context *who, const char *key,
			     const struct pattern *pattern)
{
	AUTO_FREE char *value = context_property(who, key);

	return value && pattern_matches(pattern, value);
}

static bool meets(const struct filter_rule *rule, const struct profile_context *who)
{
	const char *text = rule->pattern.text, *value;
	u64 id;

	if (property_matches(who, rule->key, &rule->pattern))
		return true;
	if (strcmp(rule->key, "process") == 0)
		return text_to_number(text, 0, ~0U, &id) && id == who->pid;
	if (strcmp(rule->key, "thread") == 0)
		return text_to_number(text, 0, ~0U, &id) && id == who->tid;
	if (strcmp(rule->key, "container") == 0 && (value = profile_label(who, "container_id")))
		return strlen(text) >= SHORTEST_ID &&
		       (starts_with(value, text) || (*value && starts_with(text, value)));
	if (strcmp(rule->key, "pod") == 0 && (value = profile_label(who, "pod"))) {
		AUTO_FREE char *path =
			xformat("%s/%s", profile_label(who, "namespace") ?: "", value);

		return pattern_matches(&rule->pattern, path);
	}
	return false;
}

bool filter_takes_context(const struct filter *filter, const struct profile_context *context)
{
	vec_for_each(rule, &filter->rules) {
		bool met = false;

		vec_for_each(other, &filter->rules)
			met = met || (strcmp(other->key, rule->key) == 0 && meets(other, context));
		if (!met)
			return false;
	}
	return true;
}

static int refuse(const char *what, const char *wanted, const struct pool *known)
{
	AUTO_VEC VEC(const char *) names = { 0 };
	AUTO_FREE char *nearest = NULL;

	for (u32 id = 1; id <= pool_count(known); id++)
		vec_push(&names, pool_get(known, id));
	if (!names.count)
		return log_failure(-ENOENT, "no %s matches '%s': the recording has none", what,
				   wanted);
	nearest = text_nearest(wanted, names.items, names.count);
	return log_failure(-ENOENT, "no %s matches '%s'; the nearest: %s", what, wanted, nearest);
}

/* With `known`, it also gathers the value that did not meet the rule. */
static bool try_rule(const struct filter_rule *rule, const struct profile_context *who,
		     struct pool *known)
{
	AUTO_FREE char *value = known ? context_property(who, rule->key) : NULL;

	if (value)
		pool_add_string(known, value);
	return meets(rule, who);
}

static bool is_met_in(const struct filter_rule *rule, const struct profile *profile,
		      struct pool *known)
{
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);
	struct context_buffer buffer;
	struct profile_context who;

	for (u32 id = 1; id <= profile_context_count(profile); id++) {
		who = profile_context(profile, id);
		if (try_rule(rule, &who, known))
			return true;
	}
	for (size_t i = 0; i < count; i++) {
		if (!sample_labels_have(samples[i].labels, rule->key))
			continue;
		who = profile_sample_context(profile, samples[i].context, samples[i].labels,
					     &buffer);
		if (try_rule(rule, &who, known))
			return true;
	}
	return false;
}

/* A label may have a million values, so they are gathered only to explain a failure. */
static int check_rule(const struct filter_rule *rule, struct profile *const *profiles, size_t count)
{
	CLEANUP(pool_deinit) struct pool known = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (is_met_in(rule, profiles[i], NULL))
			return 0;
	}
	for (size_t i = 0; i < count; i++)
		is_met_in(rule, profiles[i], &known);
	return refuse(rule->key, rule->pattern.text, &known);
}

/* Users copy names from reports, where they are cleaned. */
static bool text_matches(const struct pattern *pattern, const char *name)
{
	AUTO_FREE char *shown = export_clean(xdup_string(name));

	return pattern_matches(pattern, shown) ||
	       (strcmp(shown, name) != 0 && pattern_matches(pattern, name));
}

static bool frame_matches(const struct frame_rule *rule, const struct symbol *frame)
{
	const struct pattern *pattern = &rule->pattern;

	if (!rule->by_place)
		return text_matches(pattern, frame->name);
	return (*frame->file && text_matches(pattern, frame->file)) ||
	       (strchr(frame->module, '/') && text_matches(pattern, basename(frame->module))) ||
	       strcmp(frame->module, pattern->text) == 0 || frame_has_label(frame, pattern->text);
}

/* With `known`, it also gathers the names that did not match. */
static bool matches_any_frame(const struct frame_rule *rule, struct profile *const *profiles,
			      size_t count, struct pool *known)
{
	for (size_t i = 0; i < count; i++) {
		for (u32 id = 1; id <= profile_frame_count(profiles[i]); id++) {
			struct symbol frame = profile_frame(profiles[i], id);

			if (frame_matches(rule, &frame))
				return true;
			if (known)
				pool_add_string(known, frame.name);
		}
	}
	return false;
}

/* Names come first, since a word such as "json" is in the paths of many unrelated functions. */
static int prepare_frames(struct frame_rule *rule, bool must_match, struct profile *const *profiles,
			  size_t count)
{
	CLEANUP(pool_deinit) struct pool known = { 0 };
	const char *text = rule->pattern.text;

	if (matches_any_frame(rule, profiles, count, NULL))
		return 0;
	rule->by_place = true;
	if (!matches_any_frame(rule, profiles, count, &known))
		return must_match ? refuse("function", text, &known) : 0;
	if (!strpbrk(text, "./("))
		log_info("no function's name has '%s', so it selects frames by their files", text);
	return 0;
}

int filter_prepare(struct filter *filter, struct profile *const *profiles, size_t count)
{
	int error = 0;

	for (size_t i = 0; i < count; i++) {
		double seconds = measure_seconds(profiles[i]);

		if ((double)filter->from / SECOND > seconds)
			return log_failure(-ERANGE, "--from is past the end: the run took %.1f s",
					   seconds);
	}
	vec_for_each(rule, &filter->rules)
		error = error ?: check_rule(rule, profiles, count);
	vec_for_each(rule, &filter->matches)
		error = error ?: prepare_frames(rule, true, profiles, count);
	vec_for_each(rule, &filter->excludes)
		error = error ?: prepare_frames(rule, false, profiles, count);
	return error;
}

static bool any_matches(const frame_rules *list, const struct symbol *frame)
{
	vec_for_each(rule, list) {
		if (frame_matches(rule, frame))
			return true;
	}
	return false;
}

/* MATCHED and EXCLUDED for each stack. */
static u8 *mark_stacks(const struct filter *filter, const struct profile *profile)
{
	AUTO_FREE u8 *frames = xcalloc(profile_frame_count(profile) + 1, 1);
	u8 *stacks = xcalloc(profile_stack_count(profile) + 1, 1);

	for (u32 id = 1; id <= profile_frame_count(profile); id++) {
		struct symbol frame = profile_frame(profile, id);

		frames[id] = (any_matches(&filter->matches, &frame) ? MATCHED : 0) |
			     (any_matches(&filter->excludes, &frame) ? EXCLUDED : 0);
	}
	stacks[0] = filter->matches.count ? 0 : MATCHED;
	for (u32 id = 1; id <= profile_stack_count(profile); id++)
		stacks[id] = stacks[profile_stack_caller(profile, id)] |
			     frames[profile_stack_frame(profile, id)];
	return stacks;
}

struct verdicts {
	const struct filter *filter;
	const struct profile *profile;
	const u8 *stacks;
	const bool *contexts;
	u64 first, last;
};

/* The verdict on its context holds, unless a rule is about one of the sample's own labels. */
static bool meets_rules(const struct verdicts *verdicts, const struct profile_sample *sample)
{
	vec_for_each(rule, &verdicts->filter->rules) {
		struct context_buffer buffer;
		struct profile_context who;

		if (!sample->labels || !sample_labels_have(sample->labels, rule->key))
			continue;
		who = profile_sample_context(verdicts->profile, sample->context, sample->labels,
					     &buffer);
		return filter_takes_context(verdicts->filter, &who);
	}
	return verdicts->contexts[sample->context];
}

static bool keep(void *arg, const struct profile_sample *sample)
{
	const struct verdicts *verdicts = arg;

	return verdicts->stacks[sample->stack] == MATCHED && sample->time >= verdicts->first &&
	       sample->time <= verdicts->last && meets_rules(verdicts, sample);
}

void filter_apply(const struct filter *filter, struct profile *profile)
{
	struct profile_info *info = profile_info(profile);
	AUTO_FREE u8 *stacks = mark_stacks(filter, profile);
	AUTO_FREE bool *contexts = xcalloc(profile_context_count(profile) + 1, sizeof(bool));
	struct verdicts verdicts = {
		.filter = filter,
		.profile = profile,
		.stacks = stacks,
		.contexts = contexts,
		.first = filter->from ? info->start + filter->from : 0,
		.last = filter->to ? info->start + filter->to - 1 : ~0ULL,
	};

	for (u32 id = 0; id <= profile_context_count(profile); id++) {
		struct profile_context who = profile_context(profile, id);

		contexts[id] = filter_takes_context(filter, &who);
	}
	profile_keep_samples(profile, keep, &verdicts);
	if (filter->to)
		info->end = MIN(info->end, info->start + filter->to);
	info->start += filter->from;
	info->start_wall += filter->from;
}
