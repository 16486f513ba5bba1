#include "runtime/hotspot/thread_set.h"

#define MAX_BINS (1 << 26)
#define BINS_AT_ONCE 8192
#define MAX_CELLS 1024
#define MAX_VISITS (1 << 20) /* of bins and nodes, in one listing */

struct listing {
	struct fields *fields;
	struct hash_range range;
	member_list *out;
	u32 visits;
};

static struct heap_array read_table(const struct vm *vm, u64 array, u32 limit)
{
	struct heap_array table = { 0 };

	if (array)
		table = heap_array(vm, array, heap_reference_size(vm));
	if (array && (!table.length || table.length & (table.length - 1) || table.length > limit)) {
		vm->reader->failed = true;
		table.length = 0;
	}
	return table;
}

static u64 element(const struct vm *vm, struct heap_array array, u64 index)
{
	return heap_reference(vm, array.elements + index * heap_reference_size(vm));
}

struct heap_array set_table(struct fields *fields, u64 set)
{
	u64 map = field_object(fields, set, FIELD_SET_MAP);

	return read_table(fields->vm, field_object(fields, map, FIELD_MAP_TABLE), MAX_BINS);
}

/* Threads that collide in counting each add to a cell of their own. */
u64 set_size(struct fields *fields, u64 set)
{
	u64 map = field_object(fields, set, FIELD_SET_MAP);
	u64 size = field_number(fields, map, FIELD_MAP_COUNT, 8);
	struct heap_array cells =
		read_table(fields->vm, field_object(fields, map, FIELD_MAP_CELLS), MAX_CELLS);

	for (u32 i = 0; i < cells.length; i++)
		size += field_number(fields, element(fields->vm, cells, i), FIELD_CELL_COUNT, 8);
	return (s64)size < 0 ? 0 : size;
}

static bool may_go_on(struct listing *listing)
{
	struct reader *reader = listing->fields->vm->reader;

	reader->failed |= ++listing->visits > MAX_VISITS;
	return !reader->failed;
}

static void list_chain(struct listing *listing, u64 node)
{
	struct fields *fields = listing->fields;
	const struct hash_range *range = &listing->range;

	for (; node && may_go_on(listing); node = field_object(fields, node, FIELD_NODE_NEXT)) {
		u64 slot = field_address(fields, node, FIELD_NODE_KEY);
		s32 hash = (s32)field_number(fields, node, FIELD_NODE_HASH, 4);

		if (!slot)
			fields->vm->reader->failed = true;
		else if (hash >= 0 && (hash & (range->modulus - 1)) - range->first < range->count)
			vec_push(listing->out, (struct set_member){ slot, hash });
	}
}

/* While the map grows, a bin may point on to two bins of a table that is twice as long. */
static void list_bin(struct listing *listing, struct heap_array table, u32 index)
{
	struct fields *fields = listing->fields;
	u64 node = element(fields->vm, table, index);
	struct heap_array next;

	if (!may_go_on(listing) || !node)
		return;
	next = read_table(fields->vm, field_object(fields, node, FIELD_NODE_NEXT_TABLE), MAX_BINS);
	if (next.length == 2 * table.length) {
		list_bin(listing, next, index);
		list_bin(listing, next, index + table.length);
	} else {
		list_chain(listing, field_object(fields, node, FIELD_NODE_FIRST) ?: node);
	}
}

void set_list(struct fields *fields, struct heap_array table, struct hash_range range,
	      member_list *out)
{
	struct listing listing = { fields, range, out, 0 };
	u32 count = MIN(range.count, table.length);

	for (u32 start = range.first & (table.length - 1);
	     start < table.length && !fields->vm->reader->failed; start += range.modulus) {
		for (u32 i = 0; i < count; i++)
			list_bin(&listing, table, start + i);
	}
}

bool set_find_occupied(struct fields *fields, struct heap_array table, size_t limit, bin_list *out)
{
	const struct vm *vm = fields->vm;
	size_t size = heap_reference_size(vm);
	AUTO_FREE u64 *words = xcalloc(BINS_AT_ONCE, size);

	for (u32 first = 0; first < table.length && out->count <= limit; first += BINS_AT_ONCE) {
		size_t bytes = MIN(table.length - first, BINS_AT_ONCE) * size;

		if (reader_read(vm->reader, table.elements + first * size, words, bytes))
			return false;
		for (size_t i = 0; i < bytes / 8; i++) {
			/*
			 * A word holds two compressed references. Under ZGC, null has a colour too.
			 */
			for (size_t at = 0; words[i] && at < 8; at += size) {
				if (hotspot_decode_reference(&vm->tables.heap, words[i] >> at * 8))
					vec_push(out, first + (i * 8 + at) / size);
			}
		}
	}
	return out->count <= limit;
}
