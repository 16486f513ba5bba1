#include "runtime/common/reader.h"

#include "base/util.h"

void reader_begin_caching(struct reader *reader, struct reader_cache *cache)
{
	cache->reader = reader;
	cache->loaded = 0;
	reader->cache = cache;
	reader->failed = false;
}

void reader_end_caching(struct reader_cache *cache)
{
	cache->reader->cache = NULL;
}

void reader_forget_pages(struct reader *reader)
{
	if (reader->cache)
		reader->cache->loaded = 0;
}

static int find_page(struct reader *reader, u64 address, const u8 **page)
{
	struct reader_cache *cache = reader->cache;
	u32 slot = cache->loaded % READER_PAGE_COUNT;
	int err;

	for (u32 i = MIN(cache->loaded, READER_PAGE_COUNT); i--;) {
		if (cache->addresses[i] == address) {
			*page = cache->pages[i];
			return 0;
		}
	}
	/* No page has an odd address, and a failed read may have overwritten the slot. */
	cache->addresses[slot] = 1;
	err = memory_read(reader->memory, address, cache->pages[slot], READER_PAGE_SIZE);
	if (err)
		return err;
	cache->addresses[slot] = address;
	cache->loaded++;
	*page = cache->pages[slot];
	return 0;
}

static int read_through_cache(struct reader *reader, u64 address, u8 *out, size_t size)
{
	for (size_t done = 0, piece; done < size; done += piece) {
		size_t offset = (address + done) % READER_PAGE_SIZE;
		const u8 *page;
		int err = find_page(reader, address + done - offset, &page);

		if (err)
			return err;
		piece = MIN(size - done, READER_PAGE_SIZE - offset);
		memcpy(out + done, page + offset, piece);
	}
	return 0;
}

int reader_read(struct reader *reader, u64 address, void *out, size_t size)
{
	const struct memory *memory = reader->memory;
	int err;

	if (!reader->cache || size > READER_PAGE_SIZE)
		return memory_read(memory, address, out, size);
	/* The rest of its page would have to come from the process. */
	if (memory->copies && !memory->copies(memory->arg, address, out, size))
		return 0;
	err = read_through_cache(reader, address, out, size);
	/* Unlike a process, a captured copy of one may hold only a part of a page. */
	return err && memory->source ? memory_read(memory, address, out, size) : err;
}

static int serve_read(void *reader, u64 address, void *out, size_t size)
{
	return reader_read(reader, address, out, size);
}

static struct memory as_memory(struct reader *reader)
{
	return (struct memory){ .fd = -1, .source = serve_read, .arg = reader };
}

void *reader_copy(struct reader *reader, u64 address, u64 size, u64 limit)
{
	struct memory memory = as_memory(reader);

	return memory_copy(&memory, address, size, limit);
}

int reader_string(struct reader *reader, u64 address, char *out, size_t size)
{
	struct memory memory = as_memory(reader);

	return memory_read_string(&memory, address, out, size);
}

u64 reader_uint(struct reader *reader, u64 address, size_t size)
{
	u64 value = 0;

	if (!reader_read(reader, address, &value, MIN(size, sizeof(value))))
		return value;
	reader->failed = true;
	return 0;
}
