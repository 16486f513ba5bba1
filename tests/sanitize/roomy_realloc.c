/*
 * Only the sanitized build of unspool links this. libbpf's linker grows its arrays by one record
 * at a time, and ASan's realloc() always copies, so every `trace` would take seconds to start.
 * Here the large arrays of libraries double instead. unspool's own keep their exact bounds.
 */
#include <malloc.h>

#define LEAST_ROOMY_SIZE (16 << 10)

extern char etext[]; /* the end of the program's code, which lies below all libraries */

void *__interceptor_realloc(void *block, size_t size);

void *realloc(void *block, size_t size)
{
	if (!block || size < LEAST_ROOMY_SIZE || (char *)__builtin_return_address(0) < etext)
		return __interceptor_realloc(block, size);
	return size <= malloc_usable_size(block) ? block : __interceptor_realloc(block, 2 * size);
}
