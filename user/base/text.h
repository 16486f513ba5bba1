/* Names from a target as harmless text, and numbers as users type them. */
#pragma once

#include "types.h"

/*
 * Replaces, in place, each byte of a control character or of invalid UTF-8 by '?'. The result is
 * safe on a terminal and within one line. Returns `text`.
 */
char *text_sanitize(char *text);

/* Parses a whole decimal number from `min` to `max`. */
bool text_to_number(const char *text, u64 min, u64 max, u64 *number);

/* Parses `10`, `1.5s`, `500ms`, `2m` or `1h`. */
bool text_to_duration(const char *text, u64 *nanoseconds);

/*
 * The names that are nearest to `wanted`, at most three, joined by ", "; empty when `count` is 0.
 * The caller frees the result.
 */
char *text_nearest(const char *wanted, const char *const *names, size_t count);
