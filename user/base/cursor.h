/*
 * The bounds-checked reader behind all binary parsing, little-endian. A read past the end yields
 * zero and sets `failed` for good, so a parser checks once after a run of reads; `at` then still
 * gives the position of the read that failed.
 */
#pragma once

#include <string.h>

#include "types.h"

struct cursor {
	const u8 *data;
	size_t size, at;
	bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){ .data = data, .size = size };
}

static inline size_t cursor_left(const struct cursor *c)
{
	return c->failed ? 0 : c->size - c->at;
}

/* The next `size` bytes in place, or NULL. */
static inline const void *cursor_bytes(struct cursor *c, u64 size)
{
	if (c->failed || !c->data || size > c->size - c->at) {
		c->failed = true;
		return NULL;
	}
	c->at += size;
	return c->data + c->at - size;
}

static inline void cursor_seek(struct cursor *c, u64 at)
{
	c->failed |= at > c->size;
	if (!c->failed)
		c->at = at;
}

/* A cursor over the next `size` bytes. */
static inline struct cursor cursor_slice(struct cursor *c, u64 size)
{
	const u8 *data = cursor_bytes(c, size);

	return (struct cursor){ .data = data, .size = data ? size : 0, .failed = !data };
}

/* An unsigned integer of 1 to 8 bytes. */
static inline u64 cursor_uint(struct cursor *c, size_t size)
{
	const void *bytes = cursor_bytes(c, size);
	u64 value = 0;

	if (bytes)
		memcpy(&value, bytes, size < 8 ? size : 8);
	return value;
}

#define cursor_u8(c) ((u8)cursor_uint(c, 1))
#define cursor_u16(c) ((u16)cursor_uint(c, 2))
#define cursor_u32(c) ((u32)cursor_uint(c, 4))
#define cursor_u64(c) cursor_uint(c, 8)

/* The integer at `offset` in a block of `size` bytes, or 0 if it does not lie within. */
static inline u64 uint_at(const void *data, size_t size, u64 offset, size_t width)
{
	struct cursor c = cursor_over(data, size);

	cursor_seek(&c, offset);
	return cursor_uint(&c, width);
}

static inline u64 cursor_leb(struct cursor *c, bool is_signed)
{
	size_t at = c->at, end = c->data ? at + cursor_left(c) : at;
	u64 value = 0;

	for (int shift = 0; shift < 70 && at < end; shift += 7) {
		u8 byte = c->data[at++];

		value |= (u64)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && byte & 0x40 && shift < 57)
			value |= ~0ULL << (shift + 7);
		c->at = at;
		return value;
	}
	c->at = at;
	c->failed = true;
	return 0;
}

#define cursor_uleb(c) cursor_leb(c, false)
#define cursor_sleb(c) ((s64)cursor_leb(c, true))

/* The NUL-terminated string here, or "" when it has no end. */
static inline const char *cursor_string(struct cursor *c)
{
	size_t left = cursor_left(c);
	const char *text =
		cursor_bytes(c, left ? strnlen((const char *)c->data + c->at, left) + 1 : 1);

	return text ? text : "";
}
