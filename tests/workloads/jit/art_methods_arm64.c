/*
 * Stands in for the JIT of ART 11 beside the real libart, and keeps calling through this chain:
 *
 *   main > outer > inner > elsewhere (a native method) > native_function > withoutLines
 *
 *   art_methods LIBART DEX
 */
#include <stdint.h>
#include <string.h>

#include "art_library.h"

#define HALF (64 << 10)		  /* of the code cache: data, and then code */
#define HEAP ((void *)0x12c00000) /* references have 32 bits */

extern const char cache_data[], cache_code[], cache_end[], small[], large[], stub[], leaf[];

struct method {
	uint32_t class, unused[2], index;
	uint64_t counters;
	void (*native)(struct method *method);
	void (*entry_point)(struct method *method);
};

struct heap {
	struct {
		uint32_t unused[4], dex_cache;
	} class;
	struct {
		uint64_t unused[2];
		void *dex_file;
	} dex_cache;
	struct method methods[4];
};

__attribute__((noipa)) static void native_function(struct method *method)
{
	method[1].entry_point(&method[1]);
}

static char *map_code_cache(void)
{
	int fd = memfd_create("jit-cache", 0);
	char *start;

	if (ftruncate(fd, 2 * HALF) ||
	    pwrite(fd, cache_data, cache_end - cache_data, HALF - (cache_code - cache_data)) < 0)
		return NULL;
	start = mmap(NULL, 2 * HALF, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);
	return mprotect(start + HALF, HALF, PROT_READ | PROT_EXEC) ? NULL : start + HALF;
}

int main(int argc, char **argv)
{
	/* The indexes are those of Demo.dex, which sorts its methods by name. */
	static const struct {
		const char *code;
		uint32_t index;
	} chain[] = { { small, 3 }, { large, 2 }, { stub, 0 }, { leaf, 4 } };
	void *art = argc == 3 ? load_art(argv[1], argv[2]) : NULL;
	struct heap *heap = mmap(HEAP, sizeof(*heap), PROT_READ | PROT_WRITE,
				 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	char *code = map_code_cache();

	if (!art || heap != HEAP || !code)
		return 2;
	heap->class.dex_cache = (uintptr_t)&heap->dex_cache;
	heap->dex_cache.dex_file = &dex;
	for (int i = 0; i < 4; i++)
		heap->methods[i] = (struct method){
			.class = (uintptr_t)&heap->class,
			.index = chain[i].index,
			.native = native_function,
			.entry_point = (void *)(code + (chain[i].code - cache_code)),
		};
	list_dex(art, 1);
	dprintf(1, "ready\n");
	for (;;)
		heap->methods[0].entry_point(heap->methods);
}
