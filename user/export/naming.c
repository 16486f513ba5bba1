#include "export/naming.h"

#include <xxhash.h>

#include "base/hashmap.h"
#include "export/counterparts.h"
#include "profile/pool.h"

#define SEVERAL ((u64)-1)

struct naming {
	u32 *functions;	    /* by frame; while it is being built, ids of places */
	VEC(char *) labels; /* by function, less 1 */
};

struct builder {
	const struct export_options *options;
	VEC(struct place) places;  /* by id, less 1 */
	struct pool keys;	   /* gives the ids; a profile's equal strings have one address */
	struct hashmap candidates; /* the one place of a name in a file or object, or SEVERAL */
};

/* How much a frame says of where its function begins. */
enum certainty {
	KNOWS_LINE,
	KNOWS_ADDRESS,
	KNOWS_NEITHER,
	CERTAINTY_COUNT
};

static enum certainty certainty_of(const struct place *place)
{
	return place->line ? KNOWS_LINE : place->detail ? KNOWS_ADDRESS : KNOWS_NEITHER;
}

static u64 candidate_key(const struct symbol *frame)
{
	bool by_file = frame->language != LANGUAGE_NATIVE && *frame->file;
	const uintptr_t key[] = { (uintptr_t)frame->name,
				  (uintptr_t)(by_file ? frame->file : frame->module) };

	return XXH3_64bits(key, sizeof(key));
}

static void add_candidate(struct builder *b, u64 key, u32 id)
{
	struct hashmap_entry *entry = hashmap_put(&b->candidates, key);

	entry->value = !entry->value || entry->value == id ? id : SEVERAL;
}

/* The function of a frame that knows less than other frames do, if it can be only one; else 0. */
static u32 find_better_known(const struct builder *b, const struct symbol *frame,
			     enum certainty certainty)
{
	const struct hashmap_entry *entry = hashmap_find(&b->candidates, candidate_key(frame));

	if (!entry || entry->value == SEVERAL ||
	    certainty_of(&b->places.items[entry->value - 1]) >= certainty)
		return 0;
	return entry->value;
}

static u32 add_place(struct builder *b, const struct symbol *frame, const struct place *place)
{
	u64 key[] = { (uintptr_t)place->name, XXH3_64bits(place->path, strlen(place->path)),
		      place_position(place), place->language << 1 | place->run };
	u32 id = find_better_known(b, frame, certainty_of(place));

	if (id)
		return id;
	id = pool_add(&b->keys, key, sizeof(key));
	if (id > b->places.count)
		vec_push(&b->places, *place);
	if (place_position(place))
		add_candidate(b, candidate_key(frame), id);
	return id;
}

/* Gives the id of each frame's place, to free. */
static u32 *add_places(struct builder *b, const struct profile *profile, u32 run)
{
	u32 count = profile_frame_count(profile), *ids = xcalloc(count + 1, sizeof(u32));

	for (enum certainty turn = 0; turn < CERTAINTY_COUNT; turn++) {
		for (u32 id = 1; id <= count; id++) {
			struct symbol frame = profile_frame(profile, id);
			struct place place;

			if (ids[id])
				continue;
			place = place_of(&frame);
			place.run = run;
			if (certainty_of(&place) == turn && frame_is_shown(&frame, b->options))
				ids[id] = add_place(b, &frame, &place);
		}
	}
	hashmap_deinit(&b->candidates);
	return ids;
}

static int compare_indices(const void *a, const void *b, void *arg)
{
	const struct place *places = arg;

	return place_compare(&places[*(const u32 *)a], &places[*(const u32 *)b]);
}

static int compare_functions(const void *left, const void *right)
{
	struct place a = **(struct place *const *)left, b = **(struct place *const *)right;

	a.run = b.run = 0;
	return place_compare(&a, &b);
}

/* A function that both runs have takes its place from the later one. */
static void join_runs(struct builder *b, u32 *stands_for)
{
	AUTO_FREE u32 *order = xcalloc(b->places.count, sizeof(u32));

	for (u32 i = 0; i < b->places.count; i++)
		order[i] = i;
	qsort_r(order, b->places.count, sizeof(u32), compare_indices, b->places.items);
	counterparts_find(b->places.items, order, b->places.count);
	for (u32 id = 1; id <= b->places.count; id++) {
		if (b->places.items[id - 1].same)
			stands_for[b->places.items[id - 1].same] = id;
	}
}

static bool is_same_path(const struct place *a, const struct place *b)
{
	return strcmp(a->path, b->path) == 0;
}

/* Sorted as they are, the paths that end most like a path are those next to it. */
static void set_depths(struct place **namesakes, size_t count)
{
	u32 before = 0, after;

	for (size_t start = 0, end = 0; start < count; start = end, before = after) {
		while (end < count && is_same_path(namesakes[start], namesakes[end]))
			end++;
		after = end < count ? paths_common_end(namesakes[start]->path, namesakes[end]->path)
				    : 0;
		for (size_t i = start; i < end; i++)
			namesakes[i]->depth = MAX(before, after) + 1;
	}
}

static enum place_precision precision_beside(const struct place *place, const struct place *other)
{
	if (!is_same_path(place, other))
		return PLACE_FILE;
	return place->line == other->line ? PLACE_DETAIL : PLACE_LINE;
}

static char *label_of(const struct builder *b, struct place **namesakes, size_t count, size_t index)
{
	const struct place *place = namesakes[index];
	enum place_precision precision = PLACE_FILE;

	if (!b->options->qualified && (count == 1 || b->options->bare_names))
		return xdup_string(place->name);
	if (index)
		precision = precision_beside(place, namesakes[index - 1]);
	if (index + 1 < count)
		precision = MAX(precision, precision_beside(place, namesakes[index + 1]));
	return place_label(place, precision);
}

/* Labels the places for which no other stands, and gives, to free, the function of each by its id.
 */
static u32 *add_functions(struct builder *b, const u32 *stands_for, struct naming *naming)
{
	u32 *functions = xcalloc(b->places.count + 1, sizeof(u32));
	AUTO_VEC VEC(struct place *) sorted = { 0 };

	for (u32 id = 1; id <= b->places.count; id++) {
		if (!stands_for[id])
			vec_push(&sorted, &b->places.items[id - 1]);
	}
	vec_sort(&sorted, compare_functions);
	for (size_t start = 0, end = 0; start < sorted.count; start = end) {
		struct place **namesakes = sorted.items + start;

		while (end < sorted.count &&
		       strcmp(sorted.items[end]->name, namesakes[0]->name) == 0)
			end++;
		set_depths(namesakes, end - start);
		for (size_t i = 0; i < end - start; i++) {
			vec_push(&naming->labels, label_of(b, namesakes, end - start, i));
			functions[namesakes[i] - b->places.items + 1] = naming->labels.count;
		}
	}
	return functions;
}

static void create(const struct profile *const *profiles, u32 runs,
		   const struct export_options *options, struct naming **out)
{
	struct builder b = { .options = options };
	AUTO_FREE u32 *stands_for = NULL, *functions = NULL;

	for (u32 run = 0; run < runs; run++) {
		out[run] = xcalloc(1, sizeof(**out));
		out[run]->functions = add_places(&b, profiles[run], run);
	}
	stands_for = xcalloc(b.places.count + 1, sizeof(u32));
	if (runs > 1)
		join_runs(&b, stands_for);
	functions = add_functions(&b, stands_for, out[0]);
	for (u32 run = 0; run < runs; run++) {
		u32 *ids = out[run]->functions;

		for (u32 frame = 1; frame <= profile_frame_count(profiles[run]); frame++)
			ids[frame] = functions[stands_for[ids[frame]] ?: ids[frame]];
		for (size_t i = 0; run && i < out[0]->labels.count; i++)
			vec_push(&out[run]->labels, xdup_string(out[0]->labels.items[i]));
	}
	vec_free(&b.places);
	pool_deinit(&b.keys);
}

struct naming *naming_create(const struct profile *profile, const struct export_options *options)
{
	struct naming *naming;

	create(&profile, 1, options, &naming);
	return naming;
}

void naming_create_pair(const struct profile *const profiles[2],
			const struct export_options *options, struct naming *out[2])
{
	create(profiles, 2, options, out);
}

void naming_destroy(struct naming *naming)
{
	if (!naming)
		return;
	vec_for_each(label, &naming->labels)
		free(*label);
	vec_free(&naming->labels);
	free(naming->functions);
	free(naming);
}

u32 naming_function(const struct naming *naming, u32 frame)
{
	return naming->functions[frame];
}

u32 naming_function_count(const struct naming *naming)
{
	return naming->labels.count;
}

const char *naming_label(const struct naming *naming, u32 frame)
{
	u32 function = naming->functions[frame];

	return function ? naming->labels.items[function - 1] : NULL;
}

char *frame_label(const struct symbol *frame, const struct export_options *options)
{
	struct place place = place_of(frame);

	return options->qualified ? place_label(&place, PLACE_FILE) : xdup_string(place.name);
}

char *frame_label_with_line(const struct symbol *frame, const char *label,
			    const struct export_options *options)
{
	char column[32];

	if (!options->lines || !*frame->file || !frame->line)
		return xdup_string(label);
	/* The line tells namesakes apart as well as the label does, unless they share it. */
	snprintf(column, sizeof(column), ":%u:%u)", frame->first_line, frame->first_column);
	return xformat("%s (%s:%u)", strstr(label, column) ? label : place_of(frame).name,
		       frame->file, frame->line);
}
