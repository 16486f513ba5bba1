#include "agent/series.h"

#include "base/text.h"

static const char *const keys[] = {
	"node", "namespace", "pod", "container", "container_id", "image", "service", "process",
};

/* The ids of a context's values in `series_set.values`, or 0, in the order of `keys`. */
struct identity {
	u32 values[ARRAY_SIZE(keys)];
};

static const char *value_of(const struct profile_context *context, const char *key)
{
	const char *process = *context->process ? context->process : "unknown";

	if (!strcmp(key, "process"))
		return process;
	return profile_label(context, key) ?: (strcmp(key, "service") ? NULL : process);
}

static struct identity identify(struct series_set *set, const struct profile_context *context,
				struct label_list extra)
{
	const struct profile_context given = { .labels = extra.items, .label_count = extra.count };
	struct identity identity = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const char *value = value_of(context, keys[i]);
		AUTO_FREE char *clean = value ? text_sanitize(xdup_string(value)) : NULL;

		if (clean && !profile_label(&given, keys[i]))
			identity.values[i] = pool_add_string(&set->values, clean);
	}
	return identity;
}

static void add_series(struct series_set *set, const struct identity *identity,
		       struct label_list extra)
{
	struct series *series = vec_extend(&set->series, 1);

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		u32 id = identity->values[i];

		if (id)
			vec_push(&series->labels,
				 (struct label){ keys[i], pool_get(&set->values, id) });
	}
	for (size_t i = 0; i < extra.count; i++)
		vec_push(&series->labels, extra.items[i]);
}

void series_set_init(struct series_set *set, const struct profile *profile, struct label_list extra)
{
	CLEANUP(pool_deinit) struct pool identities = { 0 };
	AUTO_FREE u32 *series_of = xcalloc(profile_context_count(profile) + 1, sizeof(*series_of));
	size_t count;
	const struct profile_sample *samples = profile_samples(profile, &count);

	*set = (struct series_set){ 0 };
	for (size_t i = 0; i < count; i++) {
		u32 *id = &series_of[samples[i].context];

		if (!*id) {
			struct profile_context who = profile_context(profile, samples[i].context);
			struct identity identity = identify(set, &who, extra);

			*id = pool_add(&identities, &identity, sizeof(identity));
			if (*id > set->series.count)
				add_series(set, &identity, extra);
		}
		vec_push(&set->series.items[*id - 1].samples, samples[i]);
	}
}

void series_set_deinit(struct series_set *set)
{
	vec_for_each(series, &set->series) {
		vec_free(&series->labels);
		vec_free(&series->samples);
	}
	vec_free(&set->series);
	pool_deinit(&set->values);
}

const char *series_label(const struct series *series, const char *key)
{
	vec_for_each(label, &series->labels)
		if (!strcmp(label->key, key))
			return label->value;
	return NULL;
}
