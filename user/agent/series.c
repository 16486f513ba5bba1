#include "agent/series.h"

#include "base/text.h"
#include "export/pprof_types.h"

#define EVENT_KEY "unspool_event"

static const char *const keys[] = {
	"node",	 "namespace", "pod",	 "container", "container_id",
	"image", "service",   "process", EVENT_KEY,
};

/* The ids of a context's values in `series_set.values`, or 0, in the order of `keys`. */
struct identity {
	u32 values[ARRAY_SIZE(keys)];
	u32 event;
};

/* Events may have the same types, as alloc and malloc do. Their series then differ in this label.
 */
static bool is_labelled(const struct profile *profile, u32 event)
{
	return event || pprof_is_memory(pprof_types_of(profile, event).family);
}

static const char *value_of(const struct profile_context *context, const char *event,
			    const char *key, bool by_executable)
{
	const char *process = *context->process ? context->process : "unknown";

	if (!strcmp(key, EVENT_KEY))
		return event;
	if (!strcmp(key, "process"))
		return by_executable && *context->executable ? context->executable : process;
	return profile_label(context, key) ?: (strcmp(key, "service") ? NULL : process);
}

static struct identity identify(struct series_set *set, const struct profile *profile,
				const struct profile_sample *sample, struct label_list extra,
				bool by_executable)
{
	const struct profile_context given = { .labels = extra.items, .label_count = extra.count };
	struct profile_context context = profile_context(profile, sample->context);
	struct profile_event event = profile_event(profile, sample->event);
	const char *event_label = is_labelled(profile, sample->event) ? event.name : NULL;
	struct identity identity = { .event = sample->event };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const char *value = value_of(&context, event_label, keys[i], by_executable);
		AUTO_FREE char *clean = value ? text_sanitize(xdup_string(value)) : NULL;

		if (clean && !profile_label(&given, keys[i]))
			identity.values[i] = pool_add_string(&set->values, clean);
	}
	return identity;
}

static struct label_list labels_of(const struct series_set *set, const struct identity *identity,
				   struct label_list extra)
{
	VEC(struct label) labels = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (identity->values[i])
			vec_push(&labels, { keys[i], pool_get(&set->values, identity->values[i]) });
	for (size_t i = 0; i < extra.count; i++)
		vec_push(&labels, extra.items[i]);
	return (struct label_list){ labels.items, labels.count };
}

static u64 key_of(const struct profile_sample *sample)
{
	return (u64)sample->context << PROFILE_EVENT_BITS | sample->event;
}

/* Each series has only the number of its samples so far. `series_of` counts from 1, by key_of(). */
static void group_samples(struct series_set *set, const struct profile_sample *samples,
			  const struct hashmap *series_of)
{
	struct profile_sample *next = set->samples = xcalloc(set->count + 1, sizeof(*next));

	set->origins = xcalloc(set->count + 1, sizeof(*set->origins));
	vec_for_each(series, &set->series) {
		series->samples.items = next;
		next += series->samples.count;
		series->samples.count = 0;
	}
	for (size_t i = 0; i < set->count; i++) {
		u64 id = hashmap_find(series_of, key_of(&samples[i]))->value;
		struct series *series = &set->series.items[id - 1];
		struct profile_sample *place = &series->samples.items[series->samples.count++];

		*place = samples[i];
		set->origins[place - set->samples] = i;
	}
}

void series_set_init(struct series_set *set, const struct profile *profile, struct label_list extra,
		     bool by_executable)
{
	CLEANUP(pool_deinit) struct pool identities = { 0 };
	CLEANUP(hashmap_deinit) struct hashmap series_of = { 0 };
	const struct profile_info *run = profile_run(profile);
	const struct profile_sample *samples;

	*set = (struct series_set){ 0 };
	samples = profile_samples(profile, &set->count);
	for (size_t i = 0; i < set->count; i++) {
		u64 *id = &hashmap_put(&series_of, key_of(&samples[i]))->value;

		if (!*id) {
			struct identity identity =
				identify(set, profile, &samples[i], extra, by_executable);

			*id = pool_add(&identities, &identity, sizeof(identity));
			if (*id > set->series.count)
				vec_push(&set->series,
					 { .labels = labels_of(set, &identity, extra),
					   .event = identity.event,
					   .start_wall = run->start_wall,
					   .duration = run->end - MIN(run->start, run->end) });
		}
		set->series.items[*id - 1].samples.count++;
	}
	group_samples(set, samples, &series_of);
}

void series_set_deinit(struct series_set *set)
{
	vec_for_each(series, &set->series)
		free((void *)series->labels.items);
	vec_free(&set->series);
	free(set->samples);
	free(set->origins);
	pool_deinit(&set->values);
}

/* The share of a series' time that goes with its first `samples`. */
static u64 time_of_first(const struct series *series, size_t samples)
{
	return (u64)((unsigned __int128)series->duration * samples / series->samples.count);
}

series_list series_set_slice(const struct series_set *set, size_t from, size_t to)
{
	series_list slice = { 0 };

	vec_for_each(whole, &set->series) {
		size_t first = whole->samples.items - set->samples, skipped, end;
		struct series part = *whole;

		if (first >= to || first + whole->samples.count <= from)
			continue;
		skipped = MAX(from, first) - first;
		end = MIN(to - first, whole->samples.count);
		part.samples.items += skipped;
		part.samples.count = end - skipped;
		part.start_wall += time_of_first(whole, skipped);
		part.duration = time_of_first(whole, end) - time_of_first(whole, skipped);
		vec_push(&slice, part);
	}
	return slice;
}

const char *series_label(const struct series *series, const char *key)
{
	vec_for_each(label, &series->labels)
		if (!strcmp(label->key, key))
			return label->value;
	return NULL;
}
