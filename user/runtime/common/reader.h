/*
 * Reads a target's memory for a runtime. It can cache pages, and it never loses a failure: a
 * function either returns the failure, or, if it returns a number, sets `failed`.
 */
#pragma once

#include "arch.h"
#include "base/cleanup.h"
#include "os/memory.h"

/* It divides every architecture's page size, so a page is readable as a whole or not at all. */
#define READER_PAGE_SIZE 1024
#define READER_PAGE_COUNT 32
_Static_assert(READ_BLOCK_SIZE % READER_PAGE_SIZE == 0,
	       "a cached page lies within the smallest real one");

struct reader {
	const struct memory *memory;
	struct reader_cache *cache; /* NULL outside READER_CACHE_PAGES() */
	/* A number could not be read, and 0 stood in for it. Only the user clears this. */
	bool failed;
};

struct reader_cache {
	struct reader *reader;
	u32 loaded; /* how many pages have been read; the newest replaces the oldest */
	u64 addresses[READER_PAGE_COUNT];
	u8 pages[READER_PAGE_COUNT][READER_PAGE_SIZE];
};

/*
 * Clears `failed`, and caches pages on the stack until the block ends. Use it around one job, such
 * as the naming of one frame. No page is then older than the sample that is being named, and a
 * pointer is as fresh when it is followed as it would be without a cache.
 */
#define READER_CACHE_PAGES(reader)                                                                 \
	CLEANUP(reader_end_caching) struct reader_cache reader_cache_;                             \
	reader_begin_caching(reader, &reader_cache_)

void reader_begin_caching(struct reader *reader, struct reader_cache *cache);
void reader_end_caching(struct reader_cache *cache);
/* Makes later reads see memory as it is now. Call it before checking that nothing has changed. */
void reader_forget_pages(struct reader *reader);

/* As memory_read(), memory_copy() and memory_read_string(). */
int reader_read(struct reader *reader, u64 address, void *out, size_t size);
void *reader_copy(struct reader *reader, u64 address, u64 size, u64 limit);
int reader_string(struct reader *reader, u64 address, char *out, size_t size);

/* An unsigned integer of 1 to 8 bytes. If it cannot be read, this sets `failed` and gives 0. */
u64 reader_uint(struct reader *reader, u64 address, size_t size);

#define reader_u8(reader, address) ((u8)reader_uint(reader, address, 1))
#define reader_u16(reader, address) ((u16)reader_uint(reader, address, 2))
#define reader_u32(reader, address) ((u32)reader_uint(reader, address, 4))
#define reader_u64(reader, address) reader_uint(reader, address, 8)
