#include "export/hottest.h"

#include <xxhash.h>

#include "export/classes.h"
#include "export/growth.h"
#include "export/naming.h"
#include "export/origin.h"
#include "export/place.h"
#include "export/waits.h"

#define KEPT_STACKS 256
/* A slow leak may be far down among the caches of a large program. */
#define KEPT_HELD_STACKS 4096
#define SHOWN_LEADS 4
#define LEAD_PERCENT 0.1
#define SHOWN_STACKS 3
#define SHOWN_FRAMES 6
#define CURVE_WIDTH 20
#define INDENT "          "

static const struct export_options *options_of(const struct hottest *hottest)
{
	static const struct export_options plain;

	return hottest->options ?: &plain;
}

void hottest_deinit(struct hottest *hottest)
{
	vec_for_each(hot, &hottest->leaders)
		free(hot->text);
	vec_free(&hottest->leaders);
	vec_free(&hottest->blocks);
	leads_deinit(&hottest->leads);
	hashmap_deinit(&hottest->values);
}

void hottest_add(struct hottest *hottest, const struct profile *profile,
		 const struct profile_sample *sample)
{
	u64 value = measure_sample(measure_of(profile), sample);

	hashmap_put(&hottest->values, (u64)sample->context << 32 | sample->stack)->value += value;
	if (has_growth(profile))
		vec_push(&hottest->blocks, { .time = sample->time,
					     .bytes = value,
					     .stack = sample->stack,
					     .context = sample->context });
}

/* The hash of each stack's names, by its id. The caller frees them. */
static u64 *hash_stacks(const struct profile *profile, const struct export_options *options)
{
	AUTO_FREE u64 *frames = xcalloc(profile_frame_count(profile) + 1, sizeof(u64));
	u64 *stacks = xcalloc(profile_stack_count(profile) + 1, sizeof(u64));

	for (u32 id = 1; id <= profile_frame_count(profile); id++) {
		struct symbol frame = profile_frame(profile, id);

		if (frame_is_shown(&frame, options))
			frames[id] = place_hash(&frame, options->lines ? frame.line : 0);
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

typedef VEC(u32) frame_list;

/* The index of the innermost frame that is as near to the user's own code as any. */
static size_t find_own(const struct profile *profile, const frame_list *frames)
{
	enum origin highest = ORIGIN_NONE;
	size_t found = 0;

	for (size_t i = 0; i < frames->count; i++) {
		enum origin origin = frame_origin_in(profile, frames->items[i]);

		if (origin > highest) {
			highest = origin;
			found = i;
		}
	}
	return found;
}

static void put_frame(FILE *file, const struct profile *profile, const struct naming *naming,
		      const struct export_options *options, u32 id)
{
	struct symbol frame = profile_frame(profile, id);
	AUTO_FREE char *name = frame_label_with_line(&frame, naming_label(naming, id), options);

	put_name(file, name);
	fputs(INDENT, file);
}

/*
 * The innermost frames of a stack, and its process. Allocations and throws often happen deep in a
 * library, so their stacks skip ahead to the function that asked for them.
 */
static char *describe(const struct profile *profile, const struct naming *naming,
		      const struct export_options *options, const struct hot_stack *hot)
{
	char *text;
	size_t size, own, shown;
	FILE *file = open_memstream(&text, &size);
	AUTO_VEC frame_list frames = { 0 };

	for (u32 id = hot->stack; id; id = profile_stack_caller(profile, id)) {
		if (naming_label(naming, profile_stack_frame(profile, id)))
			vec_push(&frames, profile_stack_frame(profile, id));
	}
	own = has_allocations_or_throws(profile) ? find_own(profile, &frames) : 0;
	shown = own < SHOWN_FRAMES ? MIN(frames.count, SHOWN_FRAMES) : SHOWN_FRAMES - 2;
	for (size_t i = 0; i < shown; i++)
		put_frame(file, profile, naming, options, frames.items[i]);
	if (own >= SHOWN_FRAMES) {
		fprintf(file, "... %zu more\n" INDENT, own - shown);
		put_frame(file, profile, naming, options, frames.items[own]);
		shown = own + 1;
	}
	if (frames.count > shown)
		fprintf(file, "... %zu more, ", frames.count - shown);
	fputs(frames.count ? "in " : "", file);
	put_name(file, profile_context(profile, hot->context).process);
	fclose(file);
	return text;
}

static int compare_values(const void *left, const void *right)
{
	const struct hot_stack *a = left, *b = right;

	return COMPARE(b->value, a->value) ?: COMPARE(a->hash, b->hash);
}

static u64 hash_in_process(const struct profile *profile, u32 context, u64 hash_of_stack)
{
	const char *process = profile_context(profile, context).process;

	return XXH3_64bits_withSeed(process, strlen(process), hash_of_stack);
}

static void merge_values(struct hottest *hottest, const struct profile *profile)
{
	CLEANUP(hashmap_deinit) struct hashmap places = { 0 }; /* 1 + the index of a leader */
	AUTO_FREE u64 *stacks = hash_stacks(profile, options_of(hottest));

	for (size_t i = 0; i < hottest->leaders.count; i++)
		hashmap_put(&places, hottest->leaders.items[i].hash)->value = i + 1;
	hashmap_for_each(entry, &hottest->values) {
		struct hot_stack hot = { .stack = entry->key, .context = entry->key >> 32 };
		struct hashmap_entry *place;

		hot.stack = waiting_call(profile, hot.stack, entry->value) ?: hot.stack;
		hot.hash = hash_in_process(profile, hot.context, stacks[hot.stack]);
		place = hashmap_put(&places, hot.hash);
		if (!place->value) {
			vec_push(&hottest->leaders, hot);
			place->value = hottest->leaders.count;
		}
		hottest->leaders.items[place->value - 1].value += entry->value;
	}
	hashmap_deinit(&hottest->values);
	while (hottest->folded_blocks < hottest->blocks.count) {
		struct held_block *block = &hottest->blocks.items[hottest->folded_blocks++];

		block->hash = hash_in_process(profile, block->context, stacks[block->stack]);
	}
}

static void add_leads(struct hottest *hottest, const struct profile *profile)
{
	AUTO_FREE u64 *values = xcalloc(profile_stack_count(profile) + 1, sizeof(u64));

	hashmap_for_each(entry, &hottest->values)
		values[(u32)entry->key] += entry->value;
	leads_add(&hottest->leads, profile, values, options_of(hottest));
}

void hottest_fold(struct hottest *hottest, const struct profile *profile)
{
	AUTO(naming) struct naming *naming = naming_create(profile, options_of(hottest));

	add_leads(hottest, profile);
	merge_values(hottest, profile);
	vec_sort(&hottest->leaders, compare_values);
	while (hottest->leaders.count > (has_growth(profile) ? KEPT_HELD_STACKS : KEPT_STACKS))
		free(hottest->leaders.items[--hottest->leaders.count].text);
	vec_for_each(hot, &hottest->leaders)
		hot->text = hot->text ?: describe(profile, naming, options_of(hottest), hot);
}

/* That of each leader, and after those that of all blocks. The caller frees them. */
static struct growth *growth_of_leaders(const struct hottest *hottest,
					const struct profile_info *run)
{
	struct growth *growths = xcalloc(hottest->leaders.count + 1, sizeof(*growths));
	CLEANUP(hashmap_deinit) struct hashmap ranks = { 0 };

	for (size_t rank = 0; rank < hottest->leaders.count; rank++)
		hashmap_put(&ranks, hottest->leaders.items[rank].hash)->value = rank;
	vec_for_each(block, &hottest->blocks) {
		const struct hashmap_entry *rank = hashmap_find(&ranks, block->hash);

		if (rank)
			growth_add(&growths[rank->value], run, block->time, block->bytes);
		growth_add(&growths[hottest->leaders.count], run, block->time, block->bytes);
	}
	return growths;
}

static void print_growth(const struct growth *growth, const struct profile *profile, FILE *file)
{
	AUTO_FREE char *curve = growth_curve(growth, CURVE_WIDTH);
	AUTO_FREE char *trend = growth_sentence(growth, measure_seconds(profile));

	fprintf(file, "%9s  %s  %s\n", measure_amount(MEASURE_BYTES, growth->bytes).text, curve,
		trend);
}

void hottest_print_held(const struct hottest *hottest, const struct profile *profile, FILE *file,
			size_t limit, double min_percent)
{
	AUTO_FREE struct growth *growths = growth_of_leaders(hottest, profile_run(profile));
	size_t growing = 0;

	fputs("Still held, with its growth over the run, and its stack from the innermost frame:\n"
	      "   all  ",
	      file);
	print_growth(&growths[hottest->leaders.count], profile, file);
	for (size_t rank = 0; rank < hottest->leaders.count; rank++) {
		const struct hot_stack *hot = &hottest->leaders.items[rank];
		double share = percent(hot->value, hottest->leads.total);
		bool is_large = rank < limit && share >= min_percent;
		bool is_growing =
			growth_trend(&growths[rank]) == TREND_GROWING && growing++ < limit;

		if (!is_large && !is_growing)
			continue;
		fprintf(file, "%5.1f%%  ", share);
		print_growth(&growths[rank], profile, file);
		fprintf(file, "        %s", hot->text);
	}
}

static const char *title_of_stacks(const struct profile *profile)
{
	if (measure_of(profile) == MEASURE_BYTES)
		return "Stacks with the most bytes";
	return measures_event(profile, "exception") ? "Stacks that throw most" : "Hottest stacks";
}

void hottest_print(const struct hottest *hottest, const struct profile *profile, FILE *file)
{
	leads_print(&hottest->leads, file, SHOWN_LEADS, LEAD_PERCENT, "");
	if (has_growth(profile)) {
		hottest_print_held(hottest, profile, file, SHOWN_STACKS, 0);
		return;
	}
	for (size_t rank = 0; rank < MIN(hottest->leaders.count, SHOWN_STACKS); rank++) {
		const struct hot_stack *hot = &hottest->leaders.items[rank];

		if (!hot->value)
			return;
		if (!rank)
			fprintf(file, "%s, innermost frame first:\n", title_of_stacks(profile));
		fprintf(file, "%5.1f%%  %s", percent(hot->value, hottest->leads.total), hot->text);
	}
}
