#include "runtime/jit/sweep.h"

#define EXPIRY_MINIMUM 2048
#define CODES_PER_STEP 256
#define NEWER_LIMIT 16384
/* When memory is short, this much history is left for the samples that are on their way. */
#define SHORT_HISTORY (2 * SECOND)
/* For this long after names had to go, it is not worth trying the shallower sweeps first. */
#define SHORTAGE_PERIOD (10 * SECOND)

static void begin(struct code_map *map, enum sweep_depth depth, u64 time)
{
	struct code_sweep *sweep = &map->sweep;

	sweep->depth = depth;
	sweep->time = time;
	sweep->next_part = 0;
}

void sweep_begin_expiry(struct code_map *map, u64 time)
{
	if (!map->sweep.depth && map->count >= 2 * map->count_after_sweep + EXPIRY_MINIMUM)
		begin(map, SWEEP_HISTORY, time);
}

/* Takes all code to be of one size, and aims at three quarters of the limit. */
static void advance_cutoff(struct code_map *map)
{
	double share_kept =
		0.75 * (double)code_map_limit(map) / (double)(code_map_memory(map) + map->reserved);
	u32 span = map->serial - map->sweep.cutoff;

	if (!span)
		code_map_unprotect_all(map);
	map->sweep.cutoff = map->serial - (u32)(span * share_kept);
}

static void begin_making_room(struct code_map *map, enum sweep_depth depth)
{
	u64 now = clock_now();

	if (map->names_dropped_at && now < map->names_dropped_at + SHORTAGE_PERIOD)
		depth = SWEEP_NAMES;
	if (depth == SWEEP_NAMES) {
		advance_cutoff(map);
		map->names_dropped_at = now;
	}
	map->sweep.makes_room = true;
	begin(map, depth, MAX(now, SHORT_HISTORY) - SHORT_HISTORY);
}

/* A map that is still nearly full would be swept again at once, and for little. */
static void finish(struct code_map *map)
{
	struct code_sweep *sweep = &map->sweep;
	enum sweep_depth deeper = MIN(sweep->depth + 1, SWEEP_NAMES);
	bool is_short = sweep->makes_room && map->count &&
			code_map_memory(map) + map->reserved > code_map_limit(map) / 8 * 7;

	map->count_after_sweep = map->count;
	vec_free(&sweep->keys);
	sweep->depth = SWEEP_NONE;
	sweep->makes_room = false;
	if (is_short)
		begin_making_room(map, deeper);
}

static u64 place_of(const struct code *code)
{
	return code->start * SOURCE_COUNT + code_source_of(code);
}

/* Whether code has died, or its source has since put other code over all of it. */
static bool is_history(struct code_map *map, const struct code *code)
{
	const struct code *newer = hashmap_get(&map->sweep.newer, place_of(code));

	if (code_is_gone_by(code, map->sweep.time))
		map->history_from = MAX(map->history_from, code->unit->died);
	else if (newer && newer->size >= code->size)
		map->history_from = MAX(map->history_from, newer->born);
	else
		return false;
	return true;
}

/* Frees the code, and then is true, or at most its detail. */
static bool visit(struct code_map *map, struct code *code)
{
	struct code_sweep *sweep = &map->sweep;
	bool history = is_history(map, code), cut_off = code_is_cut_off(map, code);

	if (code->unit && (sweep->depth == SWEEP_NAMES ||
			   (sweep->depth == SWEEP_DETAIL && code->use == CODE_UNUSED)))
		code_unit_drop_detail(map, code->unit);
	if (history || cut_off) {
		map->names_dropped += !history;
		code_map_free(map, code);
		return true;
	}
	/* ART lists a method twice for a while, and either entry may be the one to stay. */
	if (code->born <= sweep->time && code->next && code_source_of(code) != SOURCE_ART &&
	    sweep->newer.count < NEWER_LIMIT)
		hashmap_put(&sweep->newer, place_of(code))->pointer = code;
	return false;
}

/* New code is added at a chain's head, so `last_kept` stays good between turns. True at the end. */
static bool sweep_chain(struct code_map *map, u64 key)
{
	struct code_sweep *sweep = &map->sweep;
	struct code *head = split_map_get(&map->chains, key), *first = head;
	struct code **link = sweep->last_kept ? &sweep->last_kept->next : &first;

	for (int i = 0; *link && i < CODES_PER_STEP; i++) {
		struct code *code = *link, *next = code->next;

		if (visit(map, code)) {
			*link = next;
			head = NULL;
		} else {
			sweep->last_kept = code;
			link = &code->next;
		}
	}
	if (!head)
		split_map_set(&map->chains, key, first);
	return !*link;
}

static void take_step(struct code_map *map)
{
	struct code_sweep *sweep = &map->sweep;

	if (sweep->keys.count) {
		if (!sweep_chain(map, sweep->keys.items[sweep->keys.count - 1]))
			return;
		sweep->keys.count--;
		sweep->last_kept = NULL;
		hashmap_deinit(&sweep->newer);
	} else if (sweep->next_part < SPLIT_MAP_PARTS) {
		/*
		 * malloc sorts all freed blocks at the next large request. A new list for each part
		 * makes it do so as the sweep goes, and not for 100 ms at its end.
		 */
		vec_free(&sweep->keys);
		split_map_keys(&map->chains, sweep->next_part++, &sweep->keys);
	} else {
		finish(map);
	}
}

bool sweep_is_due(const struct code_map *map)
{
	return map->sweep.depth || (map->count && code_map_full(map));
}

void sweep_continue(struct code_map *map)
{
	while (sweep_is_due(map)) {
		if (!map->sweep.depth)
			begin_making_room(map, SWEEP_HISTORY);
		take_step(map);
		if (turn_is_over(&map->turn))
			break;
	}
}
