/*
 * Keeps some memory and gives the rest back, in the ways that its arguments name. Each function
 * that ends up holding memory prints "holds NAME BYTES", which is the truth for the tests.
 */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../native/spin.h"

#define PAGE 4096L
#define CROWD 50000
#define SCATTERED 17000
#define SHARED_ROUNDS 300
#define SLOTS 64
#define SLOT_BYTES 1000
#define TRADERS 3

static void *volatile sink;
static volatile size_t too_much = PTRDIFF_MAX;
static void *crowd[CROWD], *slots[SLOTS];
static char **arguments;

/* The buffers of stdio would be allocations too. */
#define SAY(...)                                                                                   \
	({                                                                                         \
		char line[100];                                                                    \
		if (write(1, line, snprintf(line, sizeof(line), __VA_ARGS__)) < 0)                 \
			abort();                                                                   \
	})
#define HOLDS(bytes) SAY("holds %s %ld\n", __func__, (long)(bytes))
#define REQUIRE(condition) ((condition) ? (void)0 : abort())

#define KEEPER(name, bytes, call)                                                                  \
	FRAME static void by_##name(void)                                                          \
	{                                                                                          \
		REQUIRE(sink = (call));                                                            \
		HOLDS(bytes);                                                                      \
	}

static void *aligned_block(size_t alignment, size_t size)
{
	void *block;

	return posix_memalign(&block, alignment, size) ? NULL : block;
}

KEEPER(malloc, 11, malloc(11))
KEEPER(large_malloc, 3 << 20, malloc(3 << 20))
KEEPER(calloc, 7 * 300, calloc(7, 300))
KEEPER(realloc_of_nothing, 130, realloc(NULL, 130))
KEEPER(growing, 400000, realloc(realloc(malloc(16), 5000), 400000))
KEEPER(shrinking, 170, realloc(malloc(5000), 170))
KEEPER(reallocarray, 9 * 50, reallocarray(malloc(20), 9, 50))
KEEPER(posix_memalign, 3000, aligned_block(256, 3000))
KEEPER(loose_posix_memalign, 190, aligned_block(8, 190))
KEEPER(aligned_alloc, 640, aligned_alloc(64, 640))
KEEPER(memalign, 230, memalign(128, 230))
KEEPER(valloc, 290, valloc(290))
KEEPER(strdup, 6, strdup("seven"))

FRAME static void by_first_owner(void)
{
	sink = malloc(310);
	HOLDS(310);
}

FRAME static void by_failing(void)
{
	REQUIRE(!realloc(sink, too_much));
	REQUIRE(!malloc(too_much));
	REQUIRE(!calloc(too_much, 4));
	REQUIRE(!aligned_block(3, 100));
}

FRAME static void by_freeing(void)
{
	free(malloc(370));
	free(malloc(5 << 20));
	free(calloc(10, 41));
	free(realloc(malloc(43), 47000));
	free(aligned_block(4096, 530));
	free(aligned_alloc(512, 1024));
	free(realloc(malloc(590), 0));
	free(malloc(370));
}

/* It gets the address that by_freeing() has just given back. */
KEEPER(reusing, 370, malloc(370))

static void *free_block(void *block)
{
	free(block);
	return NULL;
}

FRAME static void *by_handing_over(void)
{
	return malloc(610);
}

static void family(void)
{
	pthread_t thread;

	by_malloc();
	by_large_malloc();
	by_calloc();
	by_realloc_of_nothing();
	by_growing();
	by_shrinking();
	by_reallocarray();
	by_posix_memalign();
	by_loose_posix_memalign();
	by_aligned_alloc();
	by_memalign();
	by_valloc();
	by_strdup();
	by_first_owner();
	by_failing();
	by_freeing();
	by_reusing();
	REQUIRE(!pthread_create(&thread, NULL, free_block, by_handing_over()));
	pthread_join(thread, NULL);
}

static char *map(void *address, long pages, int protection, int flags)
{
	char *start =
		mmap(address, pages * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

	REQUIRE(start != MAP_FAILED);
	return start;
}

#define MAP(pages) map(NULL, pages, PROT_READ | PROT_WRITE, 0)

KEEPER(mmap, 5 * PAGE, MAP(5))
KEEPER(mremap, 900 * PAGE, mremap(MAP(3), 3 * PAGE, 900 * PAGE, MREMAP_MAYMOVE))

FRAME static void by_trimming(void)
{
	char *start = MAP(20);

	munmap(start, 2 * PAGE);
	munmap(start + 17 * PAGE, 3 * PAGE);
	munmap(start + 8 * PAGE, 4 * PAGE - 1);
	REQUIRE(munmap(start + 3 * PAGE + 1, PAGE));
	HOLDS(11 * PAGE);
}

FRAME static void by_unmapping_in_parts(void)
{
	char *start = MAP(9);

	for (int page = 1; page < 9; page += 2)
		munmap(start + page * PAGE, PAGE);
	munmap(start, 9 * PAGE);
}

FRAME static void by_failing_to_remap(void)
{
	REQUIRE(mremap(MAP(7), 7 * PAGE, too_much / 2 + 1, MREMAP_MAYMOVE) == MAP_FAILED);
	HOLDS(7 * PAGE);
}

FRAME static void by_decommitting(void)
{
	map(MAP(10) + 4 * PAGE, 6, PROT_NONE, MAP_FIXED);
	HOLDS(4 * PAGE);
}

/* As a runtime does for its heap and its threads. */
FRAME static void by_reserving(void)
{
	map(map(NULL, 1000, PROT_NONE, 0), 100, PROT_READ | PROT_WRITE, MAP_FIXED);
	map(NULL, 1000, PROT_READ | PROT_WRITE, MAP_NORESERVE);
	map(NULL, 1000, PROT_READ | PROT_WRITE, MAP_STACK);
	sink = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, open("/proc/self/exe", O_RDONLY), 0);
}

static void mappings(void)
{
	by_mmap();
	by_mremap();
	by_trimming();
	by_unmapping_in_parts();
	by_failing_to_remap();
	by_decommitting();
	by_reserving();
}

KEEPER(parent, 670, malloc(670))

/* Its block has the address of the parent's, whose copy it has freed. */
FRAME static void by_child(void)
{
	free(sink);
	sink = malloc(670);
	HOLDS(670);
}

static void child(void)
{
	by_parent();
	if (!fork()) {
		by_child();
		_exit(0);
	}
	wait(NULL);
}

FRAME static void by_replaced_program(void)
{
	sink = malloc(710);
	sink = MAP(2);
}

/* The new program goes on with the remaining arguments. */
static void exec(void)
{
	by_replaced_program();
	execv("/proc/self/exe", arguments);
	abort();
}

FRAME static void by_crowd(void)
{
	for (int i = 0; i < CROWD; i++)
		crowd[i] = malloc(32);
}

static void disperse(void)
{
	for (int i = 0; i < CROWD; i++)
		free(crowd[i]);
}

/* It has more mappings at once than the table has room for. */
FRAME static void by_scattering(void)
{
	for (int i = 0; i < SCATTERED; i++)
		crowd[i] = MAP(1);
	for (int i = 10; i < SCATTERED; i++)
		munmap(crowd[i], PAGE);
	HOLDS(10 * PAGE);
}

FRAME static void by_dripping(void)
{
	for (int i = 0; i < 4000; i++)
		sink = malloc(4000);
	HOLDS(4000 * 4000);
}

/* No more than SLOTS blocks, and one in each thread's hands, are held at any moment. */
FRAME static void *by_trading(void *first)
{
	for (uintptr_t turn = (uintptr_t)first;; turn += 7) {
		void *block = __atomic_exchange_n(&slots[turn % SLOTS], NULL, __ATOMIC_ACQ_REL);

		block = realloc(block, SLOT_BYTES >> turn % 5);
		free(__atomic_exchange_n(&slots[turn * 3 % SLOTS], block, __ATOMIC_ACQ_REL));
	}
	return NULL;
}

static void trade(void)
{
	pthread_t thread;

	for (uintptr_t i = 0; i < TRADERS; i++)
		REQUIRE(!pthread_create(&thread, NULL, by_trading, (void *)i));
}

static pthread_barrier_t barrier;
static char *shared;

FRAME static void by_sharing(void)
{
	shared = MAP(SLOTS);
}

FRAME static void by_keeping(void)
{
	REQUIRE(!realloc(malloc(100), too_much));
}

/* The threads unmap the pages of one mapping together, in an order that keeps splitting it. */
static void *unmap_own_share(void *first)
{
	for (int round = 0; round < SHARED_ROUNDS; round++) {
		if (!first)
			by_sharing();
		pthread_barrier_wait(&barrier);
		for (uintptr_t i = (uintptr_t)first; i < SLOTS; i += TRADERS)
			munmap(shared + i * 37 % SLOTS * PAGE, PAGE);
		by_keeping();
		pthread_barrier_wait(&barrier);
	}
	return NULL;
}

static void share(void)
{
	pthread_t threads[TRADERS];

	pthread_barrier_init(&barrier, NULL, TRADERS);
	for (uintptr_t i = 0; i < TRADERS; i++)
		REQUIRE(!pthread_create(&threads[i], NULL, unmap_own_share, (void *)i));
	for (int i = 0; i < TRADERS; i++)
		pthread_join(threads[i], NULL);
	SAY("holds by_keeping %d\n", TRADERS * SHARED_ROUNDS * 100);
}

static void await_line(void)
{
	static int count;
	char byte;

	SAY("waiting %d\n", ++count);
	REQUIRE(read(0, &byte, 1) == 1);
}

static const struct {
	const char *name;
	void (*run)(void);
} steps[] = {
	{ "family", family },	 { "mappings", mappings },
	{ "child", child },	 { "exec", exec },
	{ "crowd", by_crowd },	 { "disperse", disperse },
	{ "drip", by_dripping }, { "trade", trade },
	{ "wait", await_line },	 { "scatter", by_scattering },
	{ "share", share },
};

int main(int argc __attribute__((unused)), char **argv)
{
	for (arguments = argv + 1; *arguments; arguments++) {
		size_t i = 0;

		while (strcmp(steps[i].name, *arguments))
			REQUIRE(++i < sizeof(steps) / sizeof(*steps));
		steps[i].run();
	}
	return 0;
}
