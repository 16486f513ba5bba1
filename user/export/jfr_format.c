#include "export/jfr_format.h"

#include <endian.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"

#define STRING_EMPTY 1
#define STRING_IN_UTF8 3
#define FLAG_COMPRESSED_INTEGERS 1

/* Its numbers are big-endian, and its offsets count from its own start. */
struct chunk_header {
	char magic[4];
	u16 major, minor;
	u64 size, pools_offset, metadata_offset;
	u64 start_nanoseconds, duration_nanoseconds, start_ticks, ticks_per_second;
	u32 flags;
} __attribute__((packed));

/* Seven bits a byte, the lowest first. Unlike in LEB128, a ninth byte has eight and is the last. */
void jfr_put_number(jfr_bytes *out, u64 number)
{
	for (int bytes = 0; bytes < 8 && number >= 0x80; bytes++, number >>= 7)
		vec_push(out, (u8)(number | 0x80));
	vec_push(out, (u8)number);
}

void jfr_put_string(jfr_bytes *out, const char *text)
{
	AUTO_FREE char *clean = text_sanitize(xdup_string(text));
	size_t length = strlen(clean);

	if (!length) { /* the JDK may read UTF-8 of no bytes as null */
		jfr_put_number(out, STRING_EMPTY);
		return;
	}
	JFR_PUT(out, STRING_IN_UTF8, length);
	memcpy(vec_extend(out, length), clean, length);
}

void jfr_put_bytes(jfr_bytes *out, const jfr_bytes *bytes)
{
	if (bytes->count)
		memcpy(vec_extend(out, bytes->count), bytes->items, bytes->count);
}

void jfr_put_record(jfr_bytes *out, enum jfr_type type, jfr_bytes *fields)
{
	u64 size = fields->count + 2; /* with a byte for the type and the first byte of the size */

	_Static_assert(JFR_TYPE_COUNT <= 0x80, "a type's id takes one byte");
	for (int bits = 7; size >> bits; bits += 7)
		size++;
	JFR_PUT(out, size, type);
	jfr_put_bytes(out, fields);
	fields->count = 0;
}

jfr_bytes *jfr_add_constant(struct jfr_chunk *chunk, enum jfr_type type, u64 key)
{
	chunk->pool_counts[type]++;
	jfr_put_number(&chunk->pools[type], key);
	return &chunk->pools[type];
}

/* The JDK refuses a pool that is empty, so those are left out. */
static void put_pools(jfr_bytes *out, struct jfr_chunk *chunk)
{
	const u64 duration = 0, distance_to_earlier_pools = 0, is_flush = false;
	AUTO_VEC jfr_bytes fields = { 0 };
	u32 count = 0;

	for (int type = 0; type < JFR_TYPE_COUNT; type++)
		count += chunk->pool_counts[type] > 0;
	JFR_PUT(&fields, chunk->start, duration, distance_to_earlier_pools, is_flush, count);
	for (int type = 0; type < JFR_TYPE_COUNT; type++) {
		if (!chunk->pool_counts[type])
			continue;
		JFR_PUT(&fields, type, chunk->pool_counts[type]);
		jfr_put_bytes(&fields, &chunk->pools[type]);
		vec_free(&chunk->pools[type]);
		chunk->pool_counts[type] = 0;
	}
	jfr_put_record(out, JFR_CONSTANT_POOLS, &fields);
}

void jfr_write_chunk(FILE *file, struct jfr_chunk *chunk)
{
	jfr_bytes *body = &chunk->events;
	struct chunk_header header = {
		.magic = "FLR",
		.major = htobe16(2),
		.start_nanoseconds = htobe64(chunk->run_start + chunk->start),
		.duration_nanoseconds = htobe64(chunk->end - chunk->start),
		.start_ticks = htobe64(chunk->start),
		.ticks_per_second = htobe64(SECOND),
		.flags = htobe32(FLAG_COMPRESSED_INTEGERS),
	};

	header.pools_offset = htobe64(sizeof(header) + body->count);
	put_pools(body, chunk);
	header.metadata_offset = htobe64(sizeof(header) + body->count);
	jfr_put_metadata(body, chunk->has_allocations_or_throws ? JFR_TYPE_COUNT : JFR_DATA_AMOUNT);
	header.size = htobe64(sizeof(header) + body->count);
	fwrite(&header, sizeof(header), 1, file);
	fwrite(body->items, 1, body->count, file);
	vec_free(body);
}
