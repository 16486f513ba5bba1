#include "unwind/moment.h"

#include <errno.h>

/* No more blocks are kept, so that a damaged stack cannot take all memory. */
#define BLOCK_LIMIT 8192
#define LOWEST_ADDRESS (64 << 10) /* the usual vm.mmap_min_addr */

struct block {
	/* The numbers of the last moments in which these things happened to it. */
	u32 read_in, listed_in, copied_in, fetched_in;
	int error; /* of that fetch from the process */
	u8 bytes[READ_BLOCK_SIZE];
};

static struct block *block_at(struct moment *moment, u64 address)
{
	struct block *block = hashmap_get(&moment->blocks, address);

	if (!block && moment->blocks.count < BLOCK_LIMIT)
		block = hashmap_put(&moment->blocks, address)->pointer = xcalloc(1, sizeof(*block));
	return block;
}

static bool is_code_of_a_file(const struct moment *moment, u64 address)
{
	const struct mapping *mapping = process_find_mapping(moment->process, address, -1ULL);

	return mapping && mapping->object;
}

static int read_within_block(struct moment *moment, u64 address, void *out, size_t size)
{
	u64 start = block_of(address);
	struct block *block;

	/* Steps that search try numbers as addresses. These cannot have been readable earlier. */
	if (start < LOWEST_ADDRESS || start >> ARCH_ADDRESS_BITS)
		return -EFAULT;
	block = block_at(moment, start);
	if (!block || (start == block_of(moment->stack_start) && address < moment->stack_start)) {
		moment->read_later = true;
		return memory_read(&moment->process->memory, address, out, size);
	}
	block->read_in = moment->number;
	if (block->copied_in != moment->number && block->fetched_in != moment->number) {
		block->fetched_in = moment->number;
		block->error =
			memory_read(&moment->process->memory, start, block->bytes, READ_BLOCK_SIZE);
		/* A block that could be read neither then nor now has not changed either. */
		if (!is_code_of_a_file(moment, start) &&
		    !(block->error && block->listed_in == moment->number))
			moment->read_later = true;
	}
	if (!block->error)
		memcpy(out, block->bytes + (address - start), size);
	return block->error;
}

static int read_moment(void *moment, u64 address, void *out, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		int err;

		part = MIN(size - done, READ_BLOCK_SIZE - (address + done) % READ_BLOCK_SIZE);
		err = read_within_block(moment, address + done, (u8 *)out + done, part);
		if (err)
			return err;
	}
	return 0;
}

void moment_init(struct moment *moment, const struct process *process)
{
	*moment = (struct moment){ .memory = { .fd = -1, .source = read_moment, .arg = moment },
				   .process = process };
}

void moment_deinit(struct moment *moment)
{
	hashmap_deinit_and_free(&moment->blocks);
}

struct candidate {
	u64 age; /* in moments since it was read */
	u64 address;
};

void moment_choose_blocks(const struct moment *moment, struct thread_copy *copy)
{
	AUTO_VEC VEC(struct candidate) candidates = { 0 };

	hashmap_for_each(entry, &moment->blocks) {
		const struct block *block = entry->pointer;

		if (block->read_in && !is_code_of_a_file(moment, entry->key))
			vec_push(&candidates, { moment->number - block->read_in, entry->key });
	}
	vec_sort(&candidates, compare_leading_u64);
	copy->count = MIN(COPY_STACK_BLOCKS + candidates.count, COPY_BLOCKS);
	copy->stack_start = 0;
	memset(copy->addresses, 0, sizeof(copy->addresses));
	memset(copy->is_copied, false, sizeof(copy->is_copied));
	for (size_t i = 0; i < candidates.count && COPY_STACK_BLOCKS + i < copy->count; i++)
		copy->addresses[COPY_STACK_BLOCKS + i] = candidates.items[i].address;
}

void moment_begin(struct moment *moment, const struct thread_copy *copy)
{
	moment->number++;
	moment->read_later = false;
	moment->stack_start = copy ? copy->stack_start : 0;
	for (size_t i = 0; copy && i < copy->count; i++) {
		u64 address = copy->addresses[i];
		struct block *block = address ? block_at(moment, address) : NULL;

		if (!block)
			continue;
		block->listed_in = moment->number;
		if (copy->is_copied[i]) {
			block->copied_in = moment->number;
			block->error = 0;
			memcpy(block->bytes, copy->bytes[i], READ_BLOCK_SIZE);
		}
	}
}

void moment_get_copied(const struct moment *moment, struct pieces *out)
{
	hashmap_for_each(entry, &moment->blocks) {
		const struct block *block = entry->pointer;
		u64 skipped = entry->key == block_of(moment->stack_start)
				      ? moment->stack_start - entry->key
				      : 0;

		if (block->copied_in == moment->number)
			pieces_add(out, entry->key + skipped, block->bytes + skipped,
				   READ_BLOCK_SIZE - skipped);
	}
}
