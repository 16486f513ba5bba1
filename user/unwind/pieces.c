#include "unwind/pieces.h"

#include <errno.h>

/*
 * A sample may bring hundreds of pieces of a few words. Those up to this size lie in shared blocks,
 * and each larger one has its own.
 */
#define SMALL_PIECE 256
#define BLOCK_SIZE 1000

static void free_bytes(const struct piece *piece)
{
	if (piece->size > SMALL_PIECE)
		free(piece->bytes);
}

void pieces_deinit(struct pieces *pieces)
{
	vec_for_each(piece, &pieces->sorted)
		free_bytes(piece);
	vec_for_each(block, &pieces->blocks)
		free(*block);
	vec_free(&pieces->sorted);
	vec_free(&pieces->blocks);
	pieces->room = 0;
}

static u8 *allocate(struct pieces *pieces, size_t size)
{
	if (size > SMALL_PIECE)
		return xreallocarray(NULL, size, 1);
	size = roundup(size, sizeof(u64));
	if (size > pieces->room) {
		vec_push(&pieces->blocks, xreallocarray(NULL, BLOCK_SIZE, 1));
		pieces->room = BLOCK_SIZE;
	}
	pieces->room -= size;
	return pieces->blocks.items[pieces->blocks.count - 1] + pieces->room;
}

static size_t starting_up_to(const struct pieces *pieces, u64 address)
{
	return count_up_to(pieces->sorted.items, pieces->sorted.count, sizeof(struct piece),
			   address);
}

/* Leaves one entry in the place of those from `first` up to `last`, and returns it. */
static struct piece *splice(struct pieces *pieces, size_t first, size_t last)
{
	size_t after = pieces->sorted.count - last;

	vec_extend(&pieces->sorted, 1);
	memmove(&pieces->sorted.items[first + 1], &pieces->sorted.items[last],
		after * sizeof(struct piece));
	pieces->sorted.count = first + 1 + after;
	return &pieces->sorted.items[first];
}

void pieces_add(struct pieces *pieces, u64 address, const void *bytes, size_t size)
{
	const struct piece *all = pieces->sorted.items;
	size_t first = starting_up_to(pieces, address);
	size_t last = starting_up_to(pieces, address + size);
	u64 start = address, end = address + size;
	size_t next;
	u8 *joined;

	if (end <= start)
		return;
	if (first && all[first - 1].start + all[first - 1].size >= address)
		start = all[--first].start;
	if (last > first)
		end = MAX(end, all[last - 1].start + all[last - 1].size);
	next = first;
	if (first < last && all[first].start == start && all[first].size == end - start)
		joined = all[next++].bytes;
	else if (first < last && all[first].start == start && all[first].size > SMALL_PIECE)
		joined = xreallocarray(all[next++].bytes, end - start, 1);
	else
		joined = allocate(pieces, end - start);
	for (; next < last; next++) {
		memcpy(joined + (all[next].start - start), all[next].bytes, all[next].size);
		free_bytes(&all[next]);
	}
	memcpy(joined + (address - start), bytes, size);
	*splice(pieces, first, last) = (struct piece){ start, end - start, joined };
}

const void *pieces_find(const struct pieces *pieces, u64 address, size_t size)
{
	size_t count = starting_up_to(pieces, address);
	const struct piece *piece = count ? &pieces->sorted.items[count - 1] : NULL;

	if (!piece || size > piece->size || address - piece->start > piece->size - size)
		return NULL;
	return piece->bytes + (address - piece->start);
}

int pieces_source(void *pieces, u64 address, void *out, size_t size)
{
	const void *bytes = pieces_find(pieces, address, size);

	if (!bytes)
		return -EFAULT;
	memcpy(out, bytes, size);
	return 0;
}

size_t pieces_size(const struct pieces *pieces)
{
	size_t size = 0;

	vec_for_each(piece, &pieces->sorted)
		size += sizeof(*piece) + piece->size;
	return size;
}

static int read_copies(void *arg, u64 address, void *out, size_t size)
{
	const struct patched_memory *patched = arg;

	return pieces_source((void *)patched->copies, address, out, size);
}

static int read_patched(void *arg, u64 address, void *out, size_t size)
{
	const struct patched_memory *patched = arg;
	const struct pieces *copies = patched->copies;
	int err;

	if (!read_copies(arg, address, out, size))
		return 0;
	err = memory_read(patched->now, address, out, size);
	if (err)
		return err;
	for (size_t i = starting_up_to(copies, address + size); i--;) {
		const struct piece *piece = &copies->sorted.items[i];
		u64 start = MAX(piece->start, address);
		u64 end = MIN(piece->start + piece->size, address + size);

		if (end <= address)
			break;
		memcpy((u8 *)out + (start - address), piece->bytes + (start - piece->start),
		       end - start);
	}
	return 0;
}

struct memory patched_memory_reader(struct patched_memory *patched)
{
	return (struct memory){
		.fd = -1, .source = read_patched, .copies = read_copies, .arg = patched
	};
}
