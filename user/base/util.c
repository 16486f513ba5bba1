#include "base/util.h"

#include <stdio.h>

#include "base/log.h"

static void *checked(void *memory)
{
	if (!memory) {
		log_error("out of memory");
		exit(1);
	}
	return memory;
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

void *xdup(const void *data, size_t size)
{
	char *copy = checked(malloc(size + 1));

	if (size)
		memcpy(copy, data, size);
	copy[size] = 0;
	return copy;
}

char *xvformat(const char *fmt, va_list args)
{
	char *text;

	return checked(vasprintf(&text, fmt, args) < 0 ? NULL : text);
}

char *xformat(const char *fmt, ...)
{
	va_list args;
	char *text;

	va_start(args, fmt);
	text = xvformat(fmt, args);
	va_end(args);
	return text;
}

void xappend(char **text, const char *more)
{
	size_t length = *text ? strlen(*text) : 0, size = strlen(more) + 1;

	*text = xreallocarray(*text, length + size, 1);
	memcpy(*text + length, more, size);
}

size_t count_up_to(const void *items, size_t count, size_t size, u64 key)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (*(const u64 *)((const char *)items + middle * size) <= key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int compare_leading_u64(const void *a, const void *b)
{
	return COMPARE(*(const u64 *)a, *(const u64 *)b);
}
