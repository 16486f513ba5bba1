/* Names from a target as harmless text, and numbers as users type them. */
#pragma once

#include "types.h"

/*
 * Replaces, in place, each byte of a control character or of invalid UTF-8 by '?'. The result is
 * safe on a terminal and within one line. Returns `text`.
 */
char *text_sanitize(char *text);
/* The same, but newlines and tabs stay. */
char *text_sanitize_lines(char *text);

/*
 * UTF-8, which the caller frees, from `count` little-endian units of `width` bytes: Latin-1, UTF-16
 * or UTF-32. A NUL, and a unit that is no character, become '?'.
 */
char *text_from_units(const void *units, size_t count, size_t width);

/* The size of the byte-order mark at the start of UTF-8 text, or 0. */
size_t text_mark_size(const void *text, size_t size);

/* Parses a whole decimal number from `min` to `max`. */
bool text_to_number(const char *text, u64 min, u64 max, u64 *number);

/* Parses `10`, `1.5s`, `500ms`, `2m` or `1h`. */
bool text_to_duration(const char *text, u64 *nanoseconds);

/*
 * The names that are nearest to `wanted`, at most three, joined by ", "; empty when `count` is 0.
 * The caller frees the result.
 */
char *text_nearest(const char *wanted, const char *const *names, size_t count);
