#include "export/counterparts.h"

#include <ctype.h>
#include <xxhash.h>

#include "base/cleanup.h"
#include "base/hashmap.h"
#include "base/text.h"
#include "profile/pool.h"

/* Past this many pairs of namesakes in one file, only equal positions are paired. */
#define PAIR_LIMIT 16384
/* A hexadecimal or decimal word of this length in a name is taken for a hash or an address. */
#define GENERATED_DIGITS 6

/* The places that share a name, a path and a run, in the order of their positions. */
struct group {
	const u32 *order;
	size_t count;
	bool paired;
};

/* Groups whose names differ only in generated numbers. */
struct alike {
	struct group *groups[2]; /* one of each run */
	size_t count;
};

struct search {
	struct place *places;
	VEC(struct group) groups;
	struct pool paths;
	VEC(u8) path_runs; /* a bit for each run that has the path, by its id less 1 */
};

static struct place *member(const struct search *s, struct group group, size_t index)
{
	return &s->places[group.order[index]];
}

static u64 position(const struct search *s, struct group group, size_t index)
{
	return place_position(member(s, group, index));
}

static struct group slice(struct group group, size_t start, size_t end)
{
	return (struct group){ .order = group.order + start, .count = end - start };
}

static void join(const struct search *s, struct group before, size_t i, struct group after,
		 size_t j)
{
	member(s, after, j)->same = before.order[i] + 1;
}

/* The distance by which the most functions have moved; of equally good ones, the shortest. */
static s64 usual_shift(const struct search *s, struct group before, struct group after, u64 *votes)
{
	CLEANUP(hashmap_deinit) struct hashmap shifts = { 0 };
	s64 best = 0;

	*votes = 0;
	for (size_t i = 0; i < before.count && before.count * after.count <= PAIR_LIMIT; i++) {
		for (size_t j = 0; j < after.count; j++) {
			s64 shift = (s64)(position(s, after, j) - position(s, before, i));
			u64 count = ++hashmap_put(&shifts, shift)->value;

			if (count > *votes ||
			    (count == *votes && labs(shift / 2) < labs(best / 2))) {
				*votes = count;
				best = shift;
			}
		}
	}
	return best;
}

/* An edit moves the functions below it all alike. Each stretch between those is paired by itself.
 */
static void pair_positions(const struct search *s, struct group before, struct group after)
{
	u64 votes;
	s64 shift = usual_shift(s, before, after, &votes);
	size_t i = 0, j = 0, gap_i = 0, gap_j = 0;

	if (votes == 1 && shift && before.count == after.count) {
		for (; i < before.count; i++)
			join(s, before, i, after, i);
		return;
	}
	while (i < before.count && j < after.count) {
		s64 ahead = (s64)(position(s, before, i) + shift - position(s, after, j));

		if (ahead) {
			ahead < 0 ? i++ : j++;
			continue;
		}
		join(s, before, i, after, j);
		if (votes)
			pair_positions(s, slice(before, gap_i, i), slice(after, gap_j, j));
		gap_i = ++i;
		gap_j = ++j;
	}
	if (votes && gap_i)
		pair_positions(s, slice(before, gap_i, before.count),
			       slice(after, gap_j, after.count));
}

static void pair_groups(const struct search *s, struct group *a, struct group *b)
{
	const struct place *first = member(s, *a, 0), *second = member(s, *b, 0);
	struct group before = first->run ? *b : *a, after = first->run ? *a : *b;
	size_t kept = 0;

	if (a->paired || b->paired || first->run == second->run ||
	    first->language != second->language)
		return;
	a->paired = b->paired = true;
	/* An edit does not move the functions above it. */
	for (; kept < MIN(a->count, b->count) && position(s, *a, kept) == position(s, *b, kept);
	     kept++)
		join(s, before, kept, after, kept);
	pair_positions(s, slice(before, kept, before.count), slice(after, kept, after.count));
}

static u8 *runs_of(struct search *s, const char *path)
{
	u32 id = pool_add_string(&s->paths, path);

	if (id > s->path_runs.count)
		vec_push(&s->path_runs, 0);
	return &s->path_runs.items[id - 1];
}

static u32 likeness(const struct search *s, const struct group *a, const struct group *b)
{
	return paths_common_end(member(s, *a, 0)->path, member(s, *b, 0)->path);
}

/* A file that only one run has is the other run's file whose path ends most alike. */
static void pair_moved_files(struct search *s, struct group *groups, size_t count)
{
	AUTO_VEC VEC(struct group *) left = { 0 };

	for (struct group *group = groups; group < groups + count; group++) {
		const struct place *place = member(s, *group, 0);

		if (!group->paired && *runs_of(s, place->path) == 1 << place->run)
			vec_push(&left, group);
	}
	for (size_t i = 0; i + 1 < left.count; i++) {
		struct group **pair = left.items + i;
		u32 common = likeness(s, pair[0], pair[1]);
		bool is_best = common && (!i || likeness(s, pair[-1], pair[0]) <= common) &&
			       (i + 2 == left.count || likeness(s, pair[1], pair[2]) <= common);

		if (is_best || left.count == 2)
			pair_groups(s, pair[0], pair[1]);
	}
}

static void pair_namesakes(struct search *s, struct group *groups, size_t count)
{
	for (size_t i = 0; i + 1 < count; i++) {
		if (strcmp(member(s, groups[i], 0)->path, member(s, groups[i + 1], 0)->path) == 0)
			pair_groups(s, &groups[i], &groups[i + 1]);
	}
	/* One run may have had a native function's lines, and the other only its object. */
	if (count == 2 && !member(s, groups[0], 0)->line != !member(s, groups[1], 0)->line &&
	    member(s, groups[0], 0)->language == LANGUAGE_NATIVE)
		pair_groups(s, &groups[0], &groups[1]);
	pair_moved_files(s, groups, count);
}

/*
 * Code that a program generates often has a hash or an address in its name, which differs in each
 * run: a Rails template's "_show_html_erb___3453297187_4700", or "Cart$$EnhancerByCGLIB$$8f1c20e4".
 * This hashes such a name's other words with its file's name. For any other name it gives 0.
 */
static u64 hash_generated(const struct place *place)
{
	const char *file = basename(place->path);
	u64 hash = XXH3_64bits(file, strlen(file));
	bool is_generated = false;

	for (const char *word = place->name, *end; *word; word = end + !!*end) {
		const char *digits = starts_with(word, "0x") ? word + 2 : word;
		size_t length;

		for (end = digits; isalnum((u8)*end);)
			end++;
		length = end - digits;
		if (length >= GENERATED_DIGITS &&
		    strspn(digits, "0123456789abcdefABCDEF") == length &&
		    strcspn(digits, "0123456789") < length)
			is_generated = true;
		else if (strspn(digits, "0123456789") < length)
			hash = XXH3_64bits_withSeed(word, end - word, hash);
	}
	return is_generated ? hash : 0;
}

/* Two generated names are one function if they are the only ones left that are alike. */
static void pair_generated(struct search *s)
{
	CLEANUP(hashmap_deinit) struct hashmap indices = { 0 };
	AUTO_VEC VEC(struct alike) all = { 0 };

	vec_for_each(group, &s->groups) {
		const struct place *place = member(s, *group, 0);
		/* The name of native code with no symbol holds its offset, which does not vary. */
		bool can_vary = place->language != LANGUAGE_NATIVE && !strstr(place->name, "+0x");
		u64 hash = can_vary && !group->paired ? hash_generated(place) : 0;
		struct hashmap_entry *index = hash ? hashmap_put(&indices, hash) : NULL;

		if (!index)
			continue;
		if (!index->value) {
			vec_push(&all, { 0 });
			index->value = all.count;
		}
		all.items[index->value - 1].groups[place->run] = group;
		all.items[index->value - 1].count++;
	}
	vec_for_each(alike, &all) {
		if (alike->count == 2 && alike->groups[0] && alike->groups[1])
			pair_groups(s, alike->groups[0], alike->groups[1]);
	}
}

static bool is_same_group(const struct place *a, const struct place *b)
{
	return a->run == b->run && a->language == b->language && strcmp(a->name, b->name) == 0 &&
	       strcmp(a->path, b->path) == 0;
}

void counterparts_find(struct place *places, const u32 *order, size_t count)
{
	struct search s = { .places = places };

	for (size_t i = 0; i < count; i++) {
		const struct place *place = &places[order[i]];

		if (!i || !is_same_group(&places[order[i - 1]], place))
			vec_push(&s.groups, { .order = order + i });
		s.groups.items[s.groups.count - 1].count++;
		*runs_of(&s, place->path) |= 1 << place->run;
	}
	for (size_t start = 0, end = 0; start < s.groups.count; start = end) {
		const char *name = member(&s, s.groups.items[start], 0)->name;

		while (end < s.groups.count &&
		       strcmp(member(&s, s.groups.items[end], 0)->name, name) == 0)
			end++;
		pair_namesakes(&s, s.groups.items + start, end - start);
	}
	pair_generated(&s);
	vec_free(&s.groups);
	vec_free(&s.path_runs);
	pool_deinit(&s.paths);
}
