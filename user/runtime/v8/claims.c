#include "runtime/v8/claims.h"

#include "runtime/v8/machine.h"

#define COPIES_LIMIT 64

/*
 * V8's heap consists of chunks of this size and alignment (src/heap/memory-chunk-layout.cc). Up to
 * V8 12 each chunk of code is a mapping, which starts after a header and a guard page. Later, all
 * chunks of an isolate lie in one mapping, its code range, and have a header of a few words.
 */
#define CHUNK_SIZE (256ULL << 10)
#define HEADER_AND_GUARD_LEAST (8 << 10)
#define HEADER_AND_GUARD_MOST (12 << 10)
#define SHORT_HEADER_WORDS 4
#define CODE_RANGE_LEAST (4ULL << 20)
#define CODE_RANGE_MOST (512ULL << 20)

/* The first object of a chunk starts within this many words of where the chunk's code does. */
#define HEAD_WORDS 32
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
	size_t header_words = address % CHUNK_SIZE ? 0 : SHORT_HEADER_WORDS;
	enum content content = CONTENT_BLANK;
	u64 words[HEAD_WORDS];

	if (reader_read(reader, address, words, sizeof(words)))
		return CONTENT_BLANK;
	for (size_t i = 0; i < HEAD_WORDS; i++) {
		if (is_map(reader, words[i]))
			return CONTENT_OBJECTS;
		if (words[i] && i >= header_words)
			content = CONTENT_OTHER;
	}
	return content;
}

static bool is_shaped_like_v8s(u64 start, u64 end)
{
	u64 offset = start % CHUNK_SIZE;

	if (offset)
		return offset >= HEADER_AND_GUARD_LEAST && offset <= HEADER_AND_GUARD_MOST;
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
	u64 chunk = roundup(region->start + 1, CHUNK_SIZE);

	if (try_heap_at(reader, region, region->start))
		return true;
	for (int i = 0; i < NEIGHBOUR_CHUNKS && chunk + CODE_RANGE_MOST / 2 <= region->end; i++) {
		if (try_heap_at(reader, region, chunk))
			return true;
		chunk += CHUNK_SIZE;
	}
	return false;
}

/* Each space of WebAssembly code has a table of jumps to V8's builtins. */
static bool holds_webassembly(const struct v8_claims *claims, const struct v8_region *region)
{
	u64 size = MIN(region->end - region->start, FAR_JUMPS_REACH);
	AUTO_FREE u8 *code = reader_copy(claims->reader, region->start, size, size);

	return code && v8_builtin_offset(claims, v8_first_far_jump(code, size)) >= 0;
}

static void look_at(const struct v8_claims *claims, struct v8_region *region)
{
	region->looks_left--;
	region->own_start = region->own_end = region->start;
	if (find_heap(claims->reader, region) || !holds_webassembly(claims, region))
		return;
	region->own_end = region->end;
	region->looks_left = 0;
}

/* True if V8's part of any region has changed. */
static bool look_at_unsettled(struct v8_claims *claims)
{
	bool changed = false;

	READER_CACHE_PAGES(claims->reader);
	claims->unsettled = false;
	vec_for_each(region, &claims->regions) {
		struct v8_region before = *region;

		if (!region->looks_left)
			continue;
		look_at(claims, region);
		changed |=
			region->own_start != before.own_start || region->own_end != before.own_end;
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
	return memcmp(builtins->first_bytes, bytes, sizeof(bytes)) == 0 ? mapping->start : 0;
}

/* What is known of this range already, or else a region that is yet to be looked at. */
static struct v8_region recall_region(const struct v8_claims *claims, u64 start, u64 end)
{
	const struct v8_region *known = claims->regions.items;
	size_t count = count_up_to(known, claims->regions.count, sizeof(*known), start);

	if (count && known[count - 1].start == start && known[count - 1].end == end)
		return known[count - 1];
	return (struct v8_region){ start, end, start, start, LOOKS };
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

void v8_claims_update(struct v8_claims *claims)
{
	bool changed = claims->mappings_seen != claims->process->mapping_changes;
	AUTO_VEC range_list ranges = { 0 };

	if (changed)
		list_mappings(claims);
	if (changed || claims->unsettled)
		changed |= look_at_unsettled(claims);
	if (!changed)
		return;
	vec_for_each(range, &claims->builtin_ranges)
		vec_push(&ranges, *range);
	vec_for_each(region, &claims->regions) {
		if (region->own_start < region->own_end)
			vec_push(&ranges, { .start = region->own_start, .end = region->own_end });
	}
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
	return claims->regions.capacity * sizeof(struct v8_region);
}

void v8_claims_deinit(struct v8_claims *claims)
{
	vec_free(&claims->copies);
	vec_free(&claims->builtin_ranges);
	vec_free(&claims->regions);
}
