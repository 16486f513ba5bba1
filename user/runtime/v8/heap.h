/* Reads V8's objects while the process runs on. Any of them may be moving, gone or forged. */
#pragma once

#include "base/cursor.h"
#include "base/hashmap.h"
#include "runtime/common/reader.h"
#include "runtime/v8/build.h"

struct v8_heap {
	struct reader *reader;
	const struct v8_build *build;
	struct hashmap types; /* by map; only of maps that never move */
	/* This heap has the kernel's copies laid over it. That one is as the process has it now. */
	struct v8_heap *live;
};

void v8_heap_deinit(struct v8_heap *heap);

/* A word of a tagged object; 0 if that is no object. A failed read is noted in the reader. */
u64 v8_field(const struct v8_heap *heap, u64 object, s64 offset);
/* An element of an array, as a strong reference; 0 if it has no such element. */
u64 v8_element(const struct v8_heap *heap, u64 array, s64 index);
/* The instance type, or -1. */
int v8_type(struct v8_heap *heap, u64 object);
/* The same for the objects that have this map. */
int v8_map_type(struct v8_heap *heap, u64 map);
bool v8_is(struct v8_heap *heap, u64 object, int type);
/* The id of a Script, or 0 if the object is none. */
u32 v8_script_id(struct v8_heap *heap, u64 script);

/* A copy of some bytes, with a cursor that is failed if they could not be read. */
struct v8_bytes {
	u8 *data;
	struct cursor cursor;
};

/* The contents of a byte array, which start at `offset` in it. */
struct v8_bytes v8_read_bytes(const struct v8_heap *heap, u64 array, int offset);

static inline void v8_bytes_deinit(struct v8_bytes *bytes)
{
	free(bytes->data);
}

/* Shows `visit` the first `limit` characters, in pieces. False if they cannot all be read. */
bool v8_visit_string(struct v8_heap *heap, u64 string, u32 limit,
		     void (*visit)(void *arg, const u16 *units, size_t count), void *arg);
/* A name or path in UTF-8, which the caller frees; NULL if `string` is none. */
char *v8_read_string(struct v8_heap *heap, u64 string);
