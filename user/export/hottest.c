#include "export/hottest.h"

#include <xxhash.h>

#include "export/naming.h"
#include "export/place.h"
#include "export/waits.h"

#define KEPT_STACKS 256
#define SHOWN_LEADS 4
#define LEAD_PERCENT 0.1
#define SHOWN_STACKS 3
#define SHOWN_FRAMES 6

static const struct export_options plain;

void hottest_deinit(struct hottest *hottest)
{
	vec_for_each(hot, &hottest->leaders)
		free(hot->text);
	vec_free(&hottest->leaders);
	leads_deinit(&hottest->leads);
	hashmap_deinit(&hottest->values);
}

void hottest_add(struct hottest *hottest, const struct profile *profile,
		 const struct profile_sample *sample)
{
	u64 value = measure_sample(measure_of(profile), sample);

	hashmap_put(&hottest->values, (u64)sample->context << 32 | sample->stack)->value += value;
}

/* The hash of each stack's names, by its id. The caller frees them. */
static u64 *hash_stacks(const struct profile *profile)
{
	AUTO_FREE u64 *frames = xcalloc(profile_frame_count(profile) + 1, sizeof(u64));
	u64 *stacks = xcalloc(profile_stack_count(profile) + 1, sizeof(u64));

	for (u32 id = 1; id <= profile_frame_count(profile); id++) {
		struct symbol frame = profile_frame(profile, id);

		if (frame_is_shown(&frame, &plain))
			frames[id] = place_hash(&frame, 0);
	}
	for (u32 id = 1; id <= profile_stack_count(profile); id++) {
		u64 pair[] = { stacks[profile_stack_caller(profile, id)],
			       frames[profile_stack_frame(profile, id)] };

		stacks[id] = pair[1] ? XXH3_64bits(pair, sizeof(pair)) : pair[0];
	}
	return stacks;
}

static void put_name(FILE *file, const char *name)
{
	AUTO_FREE char *clean = export_clean(xdup_string(*name ? name : "[unknown]"));

	fprintf(file, "%s\n", clean);
}

/* The innermost frames of a stack, and its process. */
static char *describe(const struct profile *profile, const struct naming *naming,
		      const struct hot_stack *hot)
{
	char *text;
	size_t size;
	FILE *file = open_memstream(&text, &size);
	u32 count = 0;

	for (u32 id = hot->stack; id; id = profile_stack_caller(profile, id)) {
		const char *label = naming_label(naming, profile_stack_frame(profile, id));

		if (label && ++count <= SHOWN_FRAMES) {
			fputs(count > 1 ? "          " : "", file);
			put_name(file, label);
		}
	}
	if (count > SHOWN_FRAMES)
		fprintf(file, "          ... %u more, in ", count - SHOWN_FRAMES);
	else if (count)
		fputs("          in ", file);
	put_name(file, profile_context(profile, hot->context).process);
	fclose(file);
	return text;
}

static int compare_values(const void *left, const void *right)
{
	const struct hot_stack *a = left, *b = right;

	return COMPARE(b->value, a->value) ?: COMPARE(a->hash, b->hash);
}

static void merge_values(struct hottest *hottest, const struct profile *profile)
{
	CLEANUP(hashmap_deinit) struct hashmap places = { 0 }; /* 1 + the index of a leader */
	AUTO_FREE u64 *stacks = hash_stacks(profile);

	for (size_t i = 0; i < hottest->leaders.count; i++)
		hashmap_put(&places, hottest->leaders.items[i].hash)->value = i + 1;
	hashmap_for_each(entry, &hottest->values) {
		struct hot_stack hot = { .stack = entry->key, .context = entry->key >> 32 };
		const char *process = profile_context(profile, hot.context).process;
		struct hashmap_entry *place;

		hot.stack = waiting_call(profile, hot.stack, entry->value) ?: hot.stack;
		hot.hash = XXH3_64bits_withSeed(process, strlen(process), stacks[hot.stack]);
		place = hashmap_put(&places, hot.hash);
		if (!place->value) {
			vec_push(&hottest->leaders, hot);
			place->value = hottest->leaders.count;
		}
		hottest->leaders.items[place->value - 1].value += entry->value;
	}
	hashmap_deinit(&hottest->values);
}

static void add_leads(struct hottest *hottest, const struct profile *profile)
{
	AUTO_FREE u64 *values = xcalloc(profile_stack_count(profile) + 1, sizeof(u64));

	hashmap_for_each(entry, &hottest->values)
		values[(u32)entry->key] += entry->value;
	leads_add(&hottest->leads, profile, values, &plain);
}

void hottest_fold(struct hottest *hottest, const struct profile *profile)
{
	AUTO(naming) struct naming *naming = naming_create(profile, &plain);

	add_leads(hottest, profile);
	merge_values(hottest, profile);
	vec_sort(&hottest->leaders, compare_values);
	while (hottest->leaders.count > KEPT_STACKS)
		free(hottest->leaders.items[--hottest->leaders.count].text);
	vec_for_each(hot, &hottest->leaders)
		hot->text = hot->text ?: describe(profile, naming, hot);
}

void hottest_print(const struct hottest *hottest, FILE *file)
{
	leads_print(&hottest->leads, file, SHOWN_LEADS, LEAD_PERCENT, "");
	for (size_t rank = 0; rank < MIN(hottest->leaders.count, SHOWN_STACKS); rank++) {
		const struct hot_stack *hot = &hottest->leaders.items[rank];

		if (!hot->value)
			return;
		if (!rank)
			fputs("Hottest stacks, innermost frame first:\n", file);
		fprintf(file, "%5.1f%%  %s", percent(hot->value, hottest->leads.total), hot->text);
	}
}
