#include "runtime/v8/claims.h"

#include <unistd.h>

#include "runtime/v8/machine.h"

#define COPIES_LIMIT 64

#define SHORT_HEADER_WORDS 4
#define CODE_RANGE_LEAST (4ULL << 20)
#define CODE_RANGE_MOST (512ULL << 20)

/* How many chunks of another JIT's code may lie directly before a code range. */
#define NEIGHBOUR_CHUNKS 256
/* WebAssembly's far jumps follow a table that has about five bytes for each function. */
#define FAR_JUMPS_REACH (512 << 10)
/* V8 may be writing the evidence at this moment, so its absence is believed only after this. */
#define LOOKS 10

enum content {
	CONTENT_BLANK,
	CONTENT_OBJECTS,
	CONTENT_OTHER,
};

/* Each object starts with its map, and the map of all maps is its own. */
static bool is_map(struct reader *reader, u64 word)
{
	u64 meta_map = V8_IS_OBJECT(word) ? reader_u64(reader, word - V8_TAG) : 0;

	return V8_IS_OBJECT(meta_map) && reader_u64(reader, meta_map - V8_TAG) == meta_map;
}

static enum content content_at(struct reader *reader, u64 address)
{
	size_t header_words = address % V8_CHUNK_SIZE ? 0 : SHORT_HEADER_WORDS;
	enum content content = CONTENT_BLANK;
	u64 words[V8_HEAD_WORDS];

	if (reader_read(reader, address, words, sizeof(words)))
		return CONTENT_BLANK;
	for (size_t i = 0; i < V8_HEAD_WORDS; i++) {
		if (is_map(reader, words[i]))
			return CONTENT_OBJECTS;
		if (words[i] && i >= header_words)
			content = CONTENT_OTHER;
	}
	return content;
}

static bool is_shaped_like_v8s(u64 start, u64 end)
{
	u64 offset = start % V8_CHUNK_SIZE;

	if (offset)
		return (offset >= V8_HEADER_AND_GUARD_LEAST &&
			offset <= V8_HEADER_AND_GUARD_MOST) ||
		       offset == V8_HEADER_AND_GUARD(getpagesize());
	return end - start >= CODE_RANGE_LEAST;
}

/*
 * Whether V8's heap starts at `start`. Blank memory cannot tell, but its first code must not be
 * missed. So it is claimed if it has V8's shape, and looked at again until something is written.
 */
static bool try_heap_at(struct reader *reader, struct v8_region *region, u64 start)
{
	enum content content = content_at(reader, start);

	if (content == CONTENT_OTHER ||
	    (content == CONTENT_BLANK && !is_shaped_like_v8s(start, region->end)))
		return false;
	region->own_start = start;
	region->own_end = MIN(region->end, start + CODE_RANGE_MOST);
	region->looks_left = content == CONTENT_OBJECTS ? 0 : LOOKS;
	return true;
}

/* Anonymous mappings that touch are joined, so a code range may follow another JIT's code. */
static bool find_heap(struct reader *reader, struct v8_region *region)
{
	u64 chunk = roundup(region->start + 1, V8_CHUNK_SIZE);

	if (try_heap_at(reader, region, region->start))
		return true;
	for (int i = 0; i < NEIGHBOUR_CHUNKS && chunk + CODE_RANGE_MOST / 2 <= region->end; i++) {
		if (try_heap_at(reader, region, chunk))
			return true;
		chunk += V8_CHUNK_SIZE;
	}
	return false;
}

/* V8 does not list the space of the wrappers for imports, but that too has jumps to the builtins.
 */
static bool holds_webassembly(const struct v8_claims *claims, const struct v8_region *region)
{
	u64 size = MIN(region->end - region->start, FAR_JUMPS_REACH);
	AUTO_FREE u8 *code = reader_copy(claims->reader, region->start, size, size);

	return code && v8_builtin_offset(claims, v8_first_far_jump(code, size)) >= 0;
}

/*
 * Memory that is blank or gone stays unsettled: a new module may get a dead one's addresses, and no
 * record tells of that. Where code has run, all evidence has been written.
 */
static void look_at(const struct v8_claims *claims, struct v8_region *region, u64 pc)
{
	region->own_start = region->own_end = region->start;
	region->is_wasm = false;
	if (find_heap(claims->reader, region) ||
	    content_at(claims->reader, region->start) == CONTENT_BLANK)
		return;
	region->is_wasm = holds_webassembly(claims, region);
	if (region->is_wasm)
		region->own_end = region->end;
	region->looks_left--;
	if (region->is_wasm || (pc >= region->start && pc < region->end))
		region->looks_left = 0;
}

/* True if V8's part of any region has changed. */
static bool look_at_unsettled(struct v8_claims *claims, u64 pc)
{
	bool changed = false;

	READER_CACHE_PAGES(claims->reader);
	claims->unsettled = false;
	vec_for_each(region, &claims->regions) {
		struct v8_region before = *region;

		if (!region->looks_left)
			continue;
		look_at(claims, region, pc);
		changed |= region->own_start != before.own_start ||
			   region->own_end != before.own_end || region->is_wasm != before.is_wasm ||
			   !region->looks_left;
		claims->unsettled |= region->looks_left > 0;
	}
	return changed;
}

static bool is_anonymous(const struct mapping *mapping)
{
	return !mapping->may_be_copy && (!mapping->path[0] || starts_with(mapping->path, "[anon:"));
}

/* Where the builtins would start if this mapping held some of them, or 0. */
static u64 builtins_in(const struct v8_claims *claims, const struct mapping *mapping)
{
	const struct v8_builtins *builtins = claims->builtins;
	u64 start = builtins->start + mapping->bias;
	u8 bytes[V8_BUILTINS_SAMPLE_SIZE];

	if (mapping->file == claims->file)
		return start < mapping->end && start + builtins->size > mapping->start ? start : 0;
	if (mapping->path[0] || mapping->may_be_copy ||
	    mapping->end - mapping->start < builtins->size ||
	    reader_read(claims->reader, mapping->start, bytes, sizeof(bytes)))
		return 0;
	return memcmp(builtins->code, bytes, sizeof(bytes)) == 0 ? mapping->start : 0;
}

/* What is known of this range already, or else a region that is yet to be looked at. */
static struct v8_region recall_region(const struct v8_claims *claims, u64 start, u64 end)
{
	const struct v8_region *known = claims->regions.items;
	size_t count = count_up_to(known, claims->regions.count, sizeof(*known), start);

	if (count && known[count - 1].start == start && known[count - 1].end == end)
		return known[count - 1];
	return (struct v8_region){ start, end, start, start, false, LOOKS };
}

static void list_mappings(struct v8_claims *claims)
{
	typeof(claims->regions) regions = { 0 };

	claims->mappings_seen = claims->process->mapping_changes;
	claims->copies.count = claims->builtin_ranges.count = 0;
	vec_for_each(mapping, &claims->process->mappings) {
		u64 copy = claims->copies.count < COPIES_LIMIT ? builtins_in(claims, mapping) : 0;
		u64 rest = mapping->start;

		if (copy) {
			rest = MIN(mapping->end, copy + claims->builtins->size);
			vec_push(&claims->copies, copy);
			vec_push(&claims->builtin_ranges, { .start = MAX(mapping->start, copy),
							    .end = rest,
							    .tag = V8_RANGE_BUILTINS });
		}
		if (is_anonymous(mapping) && rest < mapping->end)
			vec_push(&regions, recall_region(claims, rest, mapping->end));
	}
	vec_free(&claims->regions);
	claims->regions = regions;
}

/* True if they have changed. */
static bool list_wasm_spaces(struct v8_claims *claims)
{
	AUTO_VEC wasm_space_list before = claims->wasm_spaces;
	const wasm_space_list *now = &claims->wasm_spaces;

	claims->wasm_looks_left -= claims->wasm_looks_left > 0;
	claims->wasm_spaces = (wasm_space_list){ 0 };
	wasm_list_spaces(claims->wasm, &claims->wasm_spaces);
	return before.count != now->count ||
	       (now->count &&
		memcmp(before.items, now->items, now->count * sizeof(*now->items)) != 0);
}

/*
 * Adds V8's part of a region, without the spaces of WebAssembly that were joined to it. While the
 * region may yet turn out to be V8's, a walk that cannot tell is deferred, and brings another look.
 */
static void add_region(const struct v8_claims *claims, const struct v8_region *region,
		       range_list *out)
{
	const wasm_space_list *spaces = &claims->wasm_spaces;
	bool is_open = region->looks_left && region->own_start == region->own_end;
	u64 end = is_open ? region->end : region->own_end;
	struct code_range range = { .start = region->own_start,
				    .flags = is_open ? RANGE_PENDING : 0,
				    .tag = is_open	     ? V8_RANGE_UNSURE
					   : region->is_wasm ? V8_RANGE_WASM
							     : V8_RANGE_GENERATED };
	size_t at = count_up_to(spaces->items, spaces->count, sizeof(*spaces->items), range.start);

	for (at -= at > 0; range.start < end; at++) {
		bool is_last = at >= spaces->count;

		range.end = is_last ? end : MIN(end, spaces->items[at].start);
		if (range.start < range.end)
			vec_push(out, range);
		range.start = is_last ? end : MAX(range.start, spaces->items[at].end);
	}
}

void v8_claims_update(struct v8_claims *claims, u64 pc)
{
	bool changed = claims->mappings_seen != claims->process->mapping_changes;
	bool is_running = !claims->process->ended_at;
	AUTO_VEC range_list ranges = { 0 };

	if (changed) {
		list_mappings(claims);
		claims->wasm_looks_left = LOOKS;
	}
	if (changed || (claims->unsettled && is_running))
		changed |= look_at_unsettled(claims, pc);
	if (is_running && (claims->wasm_looks_left || pc || changed))
		changed |= list_wasm_spaces(claims);
	if (!changed)
		return;
	vec_for_each(range, &claims->builtin_ranges)
		vec_push(&ranges, *range);
	vec_for_each(space, &claims->wasm_spaces)
		vec_push(&ranges,
			 { .start = space->start, .end = space->end, .tag = V8_RANGE_WASM });
	vec_for_each(region, &claims->regions)
		add_region(claims, region, &ranges);
	process_claim(claims->process, OWNER_V8, ranges.items, ranges.count);
}

s64 v8_builtin_offset(const struct v8_claims *claims, u64 address)
{
	vec_for_each(start, &claims->copies) {
		if (address - *start < claims->builtins->size)
			return (s64)(address - *start);
	}
	return -1;
}

size_t v8_claims_memory(const struct v8_claims *claims)
{
	return claims->regions.capacity * sizeof(struct v8_region) +
	       claims->wasm_spaces.capacity * sizeof(struct wasm_space);
}

void v8_claims_deinit(struct v8_claims *claims)
{
	vec_free(&claims->copies);
	vec_free(&claims->builtin_ranges);
	vec_free(&claims->wasm_spaces);
	vec_free(&claims->regions);
}
