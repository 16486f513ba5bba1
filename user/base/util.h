/* Allocation that cannot fail, and arithmetic that every layer needs. */
#pragma once

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> /* MIN, MAX, roundup, howmany */

#include "types.h"

#define PRINTF_LIKE(fmt, first) __attribute__((format(printf, fmt, first)))

/* These end the program when memory runs out, so cap every size that comes from a target. */
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
void *xdup(const void *data, size_t size) __attribute__((returns_nonnull)); /* adds a NUL */
char *xformat(const char *fmt, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
char *xvformat(const char *fmt, va_list args) PRINTF_LIKE(1, 0) __attribute__((returns_nonnull));
/* Adds to the end of an allocated text, which may be NULL. */
void xappend(char **text, const char *more);

static inline char *xdup_string(const char *text)
{
	return xdup(text, strlen(text));
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix)
{
	size_t size = strlen(text), tail = strlen(suffix);

	return size >= tail && memcmp(text + size - tail, suffix, tail) == 0;
}

/* For qsort: negative, zero or positive, without overflow. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/*
 * In `count` items of `size` bytes that each begin with a u64 key and are sorted by it, the number
 * whose key is at most `key`. So the item that may cover `key` has that index less one.
 */
size_t count_up_to(const void *items, size_t count, size_t size, u64 key);
/* qsort's comparison for such items. */
int compare_leading_u64(const void *a, const void *b);
