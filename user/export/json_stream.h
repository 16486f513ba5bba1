/*
 * Writes JSON to a file a piece at a time. A large report has tens of millions of numbers: as one
 * tree they would take gigabytes, and a call of stdio for each would take seconds.
 */
#pragma once

#include <jansson.h>

#include "base/cleanup.h"
#include "base/util.h"

/* `AUTO_STREAM struct json_stream out = { .file = file };` is flushed when its block ends. */
struct json_stream {
	FILE *file; /* keeps the errors */
	size_t used;
	char buffer[64 << 10];
};

void stream_flush(struct json_stream *out);
#define AUTO_STREAM CLEANUP(stream_flush)

/* Bytes that are JSON already. */
static inline void stream_bytes(struct json_stream *out, const char *bytes, size_t size)
{
	if (size > sizeof(out->buffer) - out->used)
		stream_flush(out);
	if (size > sizeof(out->buffer)) {
		fwrite(bytes, 1, size, out->file);
		return;
	}
	memcpy(out->buffer + out->used, bytes, size);
	out->used += size;
}

/* Text that is JSON already. */
static inline void stream_raw(struct json_stream *out, const char *json)
{
	stream_bytes(out, json, strlen(json));
}

/* The comma before each item of a list but the first, whose index is 0. */
static inline void stream_comma(struct json_stream *out, size_t index)
{
	if (index)
		stream_raw(out, ",");
}

/* The same in a list that has a line for each item. */
static inline void stream_line(struct json_stream *out, size_t index)
{
	stream_comma(out, index);
	stream_raw(out, "\n");
}

void stream_number(struct json_stream *out, u64 number);

/* An id that counts from 1 as an index that counts from 0, and id 0 as null. */
static inline void stream_index(struct json_stream *out, u32 id)
{
	if (id)
		stream_number(out, id - 1);
	else
		stream_raw(out, "null");
}

static inline void stream_bool(struct json_stream *out, bool value)
{
	stream_raw(out, value ? "true" : "false");
}

/* `count` items of a list that are all `json`. */
void stream_repeat(struct json_stream *out, const char *json, size_t count);
/* Any bytes as a string, made harmless as by json_text(). */
void stream_string(struct json_stream *out, const char *text);
/* Writes `value` compactly, with further `flags` of json_dumps(), and releases it. */
void stream_value(struct json_stream *out, json_t *value, size_t flags);
