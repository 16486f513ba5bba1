/* A growing array: `VEC(struct x) list = { 0 };`. Growth moves the items. */
#pragma once

#include "base/util.h"

/* Many arrays stay short, and small blocks are much the cheapest to allocate. */
#define VEC_FIRST_BYTES 128

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t count, capacity;                                                            \
	}

/* Appends `n` zeroed items and yields the first. */
#define vec_extend(vec, n)                                                                         \
	((__typeof__((vec)->items))vec_grow(&(vec)->items, &(vec)->count, &(vec)->capacity,        \
					    sizeof(__typeof__(*(vec)->items)), (n)))

#define vec_push(vec, ...)                                                                         \
	do {                                                                                       \
		__typeof__(*(vec)->items) pushed_ = __VA_ARGS__;                                   \
		*vec_extend(vec, 1) = pushed_;                                                     \
	} while (0)

#define vec_for_each(item, vec)                                                                    \
	for (__auto_type item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

#define vec_sort(vec, compare)                                                                     \
	((vec)->count                                                                              \
		 ? qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), compare)   \
		 : (void)0)

/* Gives back the room for further items. */
#define vec_shrink(vec)                                                                            \
	((vec)->items = xreallocarray((vec)->items, (vec)->capacity = MAX((vec)->count, 1),        \
				      sizeof(*(vec)->items)))

#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* `AUTO_VEC VEC(int) list = { 0 };` frees the items when its block ends. */
#define AUTO_VEC __attribute__((cleanup(vec_cleanup)))

static inline void vec_cleanup(void *vec)
{
	free(*(void **)vec);
}

static inline void *vec_grow(void *items, size_t *count, size_t *capacity, size_t size, size_t n)
{
	char **bytes = items;

	if (!*bytes || *count + n > *capacity) {
		*capacity = MAX(MAX(*count + n, 1), MAX(*capacity * 2, VEC_FIRST_BYTES / size));
		*bytes = xreallocarray(*bytes, *capacity, size);
	}
	*count += n;
	return memset(*bytes + (*count - n) * size, 0, n * size);
}
