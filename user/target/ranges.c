/* Lays the runtimes' claims over a process's mappings, and stores the result for the walk. */
#include "target/process.h"

#include <errno.h>

#define SMALL_CODE_SIZE (2 << 20)

void process_claim(struct process *process, enum owner owner, const struct code_range *ranges,
		   size_t count)
{
	range_list *claims = &process->claims[owner];
	u64 end = 0;
	size_t kept = 0;

	claims->count = 0;
	if (count)
		memcpy(vec_extend(claims, count), ranges, count * sizeof(*ranges));
	vec_sort(claims, compare_leading_u64);
	/* They come from the target, so overlaps are trimmed and not trusted away. */
	vec_for_each(range, claims) {
		range->start = MAX(range->start, end);
		range->owner = owner;
		if (range->start < range->end && !(range->end >> 63)) {
			end = range->end;
			claims->items[kept++] = *range;
		}
	}
	claims->count = kept;
	process->tables_outdated = true;
}

int process_publish_data(struct process *process, enum owner owner, const void *data, size_t size)
{
	table_ref ref = size ? store_put(process->store, data, size) : 0;

	if (size && !ref)
		return -ENOSPC;
	store_free(process->store, process->tables.runtime[owner]);
	process->tables.runtime[owner] = ref;
	process->tables_outdated = true;
	return 0;
}

static const struct code_range *published_range(const struct process *process, u64 address)
{
	const struct code_range *ranges = store_at(process->store, process->tables.ranges);
	size_t count = count_up_to(ranges, process->tables.range_count, sizeof(*ranges), address);

	return count && address < ranges[count - 1].end ? &ranges[count - 1] : NULL;
}

bool mapping_is_small(const struct mapping *mapping)
{
	return mapping->end - mapping->start <= SMALL_CODE_SIZE;
}

const struct mapping *process_lacks_table(const struct process *process, u64 address)
{
	const struct mapping *mapping = process_find_mapping(process, address, -1ULL);
	const struct code_range *range = published_range(process, address);

	return mapping && mapping->object && (!range || range->flags & RANGE_PENDING) ? mapping
										      : NULL;
}

bool process_load_table(struct process *process, u64 address)
{
	const struct mapping *mapping = process_lacks_table(process, address);

	if (!mapping)
		return false;
	file_cache_load_table(process->files, mapping->file);
	process->tables_outdated = true;
	return true;
}

/* Once a JIT has described some frames, code that it has not described yet may just be new. */
static u8 jit_flags(const struct process *process)
{
	u8 flags = RANGE_JIT;

	if (process->vm_starting || process->vm_unknown)
		flags |= RANGE_OPAQUE | (process->vm_starting ? RANGE_PENDING : 0);
	for (int owner = 0; owner < OWNER_COUNT; owner++)
		flags |= process->traits[owner].has_unclaimed_code ? RANGE_OPAQUE : 0;
	for (int owner = 0; owner < OWNER_COUNT; owner++) {
		if (!process->traits[owner].describes_new_code)
			continue;
		vec_for_each(claim, &process->claims[owner]) {
			if (claim->table && !(claim->flags & RANGE_DERIVED))
				return flags | RANGE_PENDING;
		}
	}
	return flags;
}

static void add_mappings(const struct process *process, range_list *out)
{
	u8 jit = jit_flags(process);

	vec_for_each(mapping, &process->mappings) {
		const struct shared_file *file = mapping->file;
		struct code_range range = {
			mapping->start, mapping->end, mapping->bias, 0, 0, 0, 0
		};

		range.table = mapping->object ? file->table : 0;
		if (range.table)
			range.flags = 0;
		else if (mapping->object && !file->no_table)
			range.flags = RANGE_PENDING;
		else if (file ? file->is_elf : mapping->path[0])
			range.flags = RANGE_OPAQUE;
		else
			range.flags =
				jit | (mapping->may_be_copy ? RANGE_PENDING | RANGE_OPAQUE : 0);
		vec_push(out, range);
	}
}

/* The part of a claim from `start` to `end`, which lies over `under` or over nothing. */
static struct code_range claimed_part(const struct process *process, const struct code_range *claim,
				      const struct code_range *under, u64 start, u64 end)
{
	struct code_range part = *claim;
	bool over_object = under && !(under->flags & RANGE_JIT) &&
			   !process->traits[under->owner].describes_new_code;

	part.start = start;
	part.end = end;
	if (!part.table && over_object) {
		part.table = under->table;
		part.bias = under->bias;
		part.flags |= under->flags;
	}
	return part;
}

/* The first range from `at` on that ends after `address`. */
static const struct code_range *skip_to(const range_list *list, size_t *at, u64 address)
{
	while (*at < list->count && list->items[*at].end <= address)
		++*at;
	return *at < list->count ? &list->items[*at] : NULL;
}

/* Where `range` next begins or ends after `address`. */
static u64 next_edge(const struct code_range *range, u64 address)
{
	if (!range)
		return -1ULL;
	return range->start > address ? range->start : range->end;
}

static void lay_over(const struct process *process, range_list *ranges, const range_list *claims)
{
	range_list result = { 0 };
	size_t below = 0, above = 0;

	for (u64 address = 0, end;; address = end) {
		const struct code_range *under = skip_to(ranges, &below, address);
		const struct code_range *claim = skip_to(claims, &above, address);

		if (!under && !claim)
			break;
		end = MIN(next_edge(under, address), next_edge(claim, address));
		if (under && under->start > address)
			under = NULL;
		if (claim && claim->start <= address)
			vec_push(&result, claimed_part(process, claim, under, address, end));
		else if (under)
			vec_push(&result, claimed_part(process, under, NULL, address, end));
	}
	vec_free(ranges);
	*ranges = result;
}

static void add_claims(const struct process *process, range_list *ranges)
{
	for (enum claim_rank rank = 0; rank < RANK_COUNT; rank++) {
		for (int owner = 0; owner < OWNER_COUNT; owner++) {
			if (process->traits[owner].rank == rank && process->claims[owner].count)
				lay_over(process, ranges, &process->claims[owner]);
		}
	}
}

static void note_owners(struct process *process)
{
	struct process_tables *tables = &process->tables;

	tables->inherited = tables->owners = 0;
	for (int owner = 0; owner < OWNER_COUNT; owner++) {
		if (tables->runtime[owner] || process->claims[owner].count)
			tables->owners |= 1U << owner;
		if (tables->runtime[owner] && process->traits[owner].has_frames_on_heap)
			tables->inherited = true;
	}
}

bool process_update_tables(struct process *process)
{
	AUTO_VEC range_list ranges = { 0 };
	u32 evictions = file_cache_evictions(process->files);

	if (!process->tables_outdated && process->evictions_seen == evictions)
		return false;
	add_mappings(process, &ranges);
	add_claims(process, &ranges);
	note_owners(process);
	store_free(process->store, process->tables.ranges);
	process->tables.ranges =
		store_put(process->store, ranges.items, ranges.count * sizeof(*ranges.items));
	process->tables.range_count = process->tables.ranges ? ranges.count : 0;
	process->tables.generation = process_next_generation();
	process->tables_outdated = !process->tables.ranges;
	process->evictions_seen = evictions;
	return true;
}
