/*
 * Asks for memory in every way that its allocator offers, each from a function site_NAME, and keeps
 * some of it. At the end it prints "NAME BYTES HELD" for each. As C++ it also uses the operators.
 *
 * Usage: family ROUNDS
 */
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __cplusplus
#include <new>
#define C_NAME extern "C"
#else
#define C_NAME
#endif

#define OPTIONAL C_NAME __attribute__((weak))
#define SITE(name) C_NAME __attribute__((noipa)) void *site_##name(size_t size)
#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))
#define PAGE 4096
#define ALIGNMENT 256
#define FIRST_SIZE 40 /* of a block that is then resized */
#define KEPT_ONE_IN 4

/* Each allocator has other paths for these. The last makes it ask the kernel. */
static const size_t sizes[] = { 8, 24, 200, 1000, 5000, 70000, 300000, 3 << 20, 40 << 20 };
static volatile size_t impossible = PTRDIFF_MAX - PAGE;
static char text[5000];

OPTIONAL void *mallocx(size_t size, int flags);
OPTIONAL void *rallocx(void *block, size_t size, int flags);
OPTIONAL void sdallocx(void *block, size_t size, int flags);
OPTIONAL void *tc_malloc(size_t size);
OPTIONAL void tc_free(void *block);
OPTIONAL void *mi_zalloc(size_t size);
OPTIONAL void *mi_malloc_aligned(size_t size, size_t alignment);
OPTIONAL void mi_free(void *block);

/* These two are no sites. Their blocks are all resized, so none of them is held in the end. */
C_NAME __attribute__((noipa)) void *first_block(void)
{
	return malloc(FIRST_SIZE);
}

C_NAME __attribute__((noipa)) void *first_mapping(void)
{
	return mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

SITE(malloc)
{
	return malloc(size);
}

SITE(calloc)
{
	return calloc(size / 8, 8);
}

SITE(realloc)
{
	return realloc(first_block(), size);
}

SITE(realloc_null)
{
	return realloc(NULL, size);
}

SITE(reallocarray)
{
	return reallocarray(first_block(), 4, size / 4);
}

/* The calls that fail count for nothing, and leave the block as it was. */
SITE(failures)
{
	void *block = malloc(size);

	if (malloc(impossible) || calloc(impossible, 16) || realloc(block, impossible))
		abort();
	return block;
}

SITE(posix_memalign)
{
	void *block;

	return posix_memalign(&block, ALIGNMENT, size) ? NULL : block;
}

SITE(aligned_alloc)
{
	return aligned_alloc(8, size);
}

SITE(memalign)
{
	return memalign(ALIGNMENT, size);
}

SITE(valloc)
{
	return valloc(size);
}

SITE(strdup)
{
	return strdup(text + sizeof(text) - size);
}

SITE(mmap)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

SITE(mremap)
{
	return mremap(first_mapping(), PAGE, size, MREMAP_MAYMOVE);
}

SITE(mallocx)
{
	return mallocx(size, 0);
}

SITE(rallocx)
{
	return rallocx(first_block(), size, 0);
}

SITE(tc_malloc)
{
	return tc_malloc(size);
}

SITE(mi_zalloc)
{
	return mi_zalloc(size);
}

SITE(mi_malloc_aligned)
{
	return mi_malloc_aligned(size, ALIGNMENT);
}

#define RELEASE(name, statement)                                                                   \
	static void by_##name(void *block, size_t size __attribute__((unused)))                    \
	{                                                                                          \
		statement;                                                                         \
	}

RELEASE(free, free(block))
RELEASE(munmap, munmap(block, size))
RELEASE(sdallocx, sdallocx(block, size, 0))
RELEASE(tc_free, tc_free(block))
RELEASE(mi_free, mi_free(block))

#ifdef __cplusplus
SITE(new)
{
	return operator new(size);
}

SITE(new_array)
{
	return new char[size];
}

SITE(new_nothrow)
{
	return operator new(size, std::nothrow);
}

/* libstdc++ rounds the size up to the alignment. */
SITE(new_aligned)
{
	return operator new(size, std::align_val_t(8));
}

/* mimalloc's operator aborts instead. */
SITE(new_after_throw)
{
	try {
		if (!mi_free)
			return operator new(impossible);
	} catch (const std::bad_alloc &) {
	}
	return operator new(size);
}

RELEASE(delete, operator delete(block))
RELEASE(delete_sized, operator delete(block, size))
RELEASE(delete_array, delete[](char *) block)
RELEASE(delete_aligned, operator delete(block, std::align_val_t(8)))
#endif

struct site {
	const char *name;
	void *(*allocate)(size_t size);
	void (*release)(void *block, size_t size);
	int is_offered;
	size_t bytes, held;
};

#define ROW(name, release, is_offered)                                                             \
	{                                                                                          \
#name, site_##name, by_##release, is_offered, 0, 0                                 \
	}

static size_t size_for(const struct site *site, long round)
{
	size_t size = sizes[round % COUNT_OF(sizes)];

	if (site->allocate == site_strdup && size > sizeof(text))
		return sizeof(text);
	return site->release == by_munmap ? (size + PAGE - 1) / PAGE * PAGE : size;
}

static struct site *sites;
static size_t site_count;
static long rounds;

static void *run_rounds(void *unused)
{
	for (long round = 0; round < rounds; round++) {
		for (struct site *site = sites; site < sites + site_count; site++) {
			size_t size = size_for(site, round);
			void *block;

			if (!site->is_offered)
				continue;
			block = site->allocate(size);
			if (!block || block == MAP_FAILED)
				abort();
			site->bytes += size;
			if (round % KEPT_ONE_IN)
				site->release(block, size);
			else
				site->held += size;
		}
	}
	return unused;
}

int main(int argc, char **argv)
{
	struct site table[] = {
		ROW(malloc, free, 1),
		ROW(calloc, free, 1),
		ROW(realloc, free, 1),
		ROW(realloc_null, free, 1),
		ROW(reallocarray, free, 1),
		ROW(failures, free, 1),
		ROW(posix_memalign, free, 1),
		ROW(aligned_alloc, free, 1),
		ROW(memalign, free, 1),
		ROW(valloc, free, 1),
		ROW(strdup, free, 1),
		ROW(mmap, munmap, 1),
		ROW(mremap, munmap, 1),
		ROW(mallocx, sdallocx, !!mallocx),
		ROW(rallocx, free, !!rallocx),
		ROW(tc_malloc, tc_free, !!tc_malloc),
		ROW(mi_zalloc, mi_free, !!mi_zalloc),
		ROW(mi_malloc_aligned, mi_free, !!mi_malloc_aligned),
#ifdef __cplusplus
		ROW(new, delete_sized, 1),
		ROW(new_array, delete_array, 1),
		ROW(new_nothrow, delete, 1),
		ROW(new_aligned, delete_aligned, 1),
		ROW(new_after_throw, delete, 1),
#endif
	};
	pthread_t thread;

	sites = table;
	site_count = COUNT_OF(table);
	rounds = argc > 1 ? atol(argv[1]) : 1;
	memset(text, 'x', sizeof(text) - 1);
	/* An allocator has other paths once there is a second thread. */
	run_rounds(NULL);
	if (pthread_create(&thread, NULL, run_rounds, NULL) || pthread_join(thread, NULL))
		return 1;
	for (size_t i = 0; i < site_count; i++) {
		if (table[i].is_offered)
			printf("%s %zu %zu\n", table[i].name, table[i].bytes, table[i].held);
	}
	return 0;
}
