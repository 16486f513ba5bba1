/*
 * The encoding of JDK Flight Recorder files, and the types that unspool declares in them.
 *
 * A file is a row of chunks, each complete in itself:
 *
 *   header | events | constant pools | metadata
 *
 * The last three are all records: a size, the id of a type, and that type's fields in the order of
 * its declaration. The metadata declares the types. A field of a pooled type holds a key.
 */
#pragma once

#include <stdio.h>

#include "base/vec.h"

typedef VEC(u8) jfr_bytes;

/* The format fixes the first two ids. The metadata gives the others their meaning. */
enum jfr_type {
	JFR_METADATA,
	JFR_CONSTANT_POOLS,

	JFR_BOOLEAN,
	JFR_INT,
	JFR_LONG,
	JFR_STRING,

	JFR_LABEL,
	JFR_CATEGORY,
	JFR_CONTENT_TYPE,
	JFR_TIMESTAMP,
	JFR_TIMESPAN,

	JFR_SYMBOL,
	JFR_PACKAGE,
	JFR_CLASS_LOADER,
	JFR_CLASS,
	JFR_METHOD,
	JFR_FRAME_TYPE,
	JFR_STACK_FRAME,
	JFR_STACK_TRACE,
	JFR_THREAD_GROUP,
	JFR_THREAD,
	JFR_THREAD_STATE,

	JFR_EXECUTION_SAMPLE,
	JFR_ACTIVE_SETTING,
	JFR_OFF_CPU,
	JFR_WALL_CLOCK,
	JFR_COUNT,
	JFR_RUN,
	JFR_LOCK_WAIT,

	/* These are declared only in a file of allocations or throws. */
	JFR_DATA_AMOUNT,
	JFR_ALLOCATION_SAMPLE,
	JFR_EXCEPTION_THROW,
	JFR_ERROR_THROW, /* never written, but `jfr view` lists no throws unless it is declared */
	JFR_TYPE_COUNT,
};

/* Any integer or boolean. An `int` that is negative must be given as a u32. */
void jfr_put_number(jfr_bytes *out, u64 number);
/* Any bytes: what is not harmless UTF-8 becomes '?'. */
void jfr_put_string(jfr_bytes *out, const char *text);
void jfr_put_bytes(jfr_bytes *out, const jfr_bytes *bytes);
/* Appends a record with these fields, and empties `fields`. */
void jfr_put_record(jfr_bytes *out, enum jfr_type type, jfr_bytes *fields);

/* jfr_put_number() for each argument. */
#define JFR_PUT(out, ...)                                                                          \
	do {                                                                                       \
		const u64 numbers_[] = { __VA_ARGS__ };                                            \
                                                                                                   \
		for (size_t i_ = 0; i_ < ARRAY_SIZE(numbers_); i_++)                               \
			jfr_put_number(out, numbers_[i_]);                                         \
	} while (0)

/* Times are in ticks, which are nanoseconds since the run began. */
struct jfr_chunk {
	u64 run_start; /* in nanoseconds since 1970 */
	u64 start, end;
	bool has_allocations_or_throws;
	jfr_bytes events;
	/* The entries of each type's pool, which are a key and the fields, and their number. */
	jfr_bytes pools[JFR_TYPE_COUNT];
	u32 pool_counts[JFR_TYPE_COUNT];
};

/* Begins an entry of a constant pool, and gives the place for its fields. */
jfr_bytes *jfr_add_constant(struct jfr_chunk *chunk, enum jfr_type type, u64 key);
/* Writes the chunk with its header and metadata, and frees its events and pools. */
void jfr_write_chunk(FILE *file, struct jfr_chunk *chunk);

/* Appends the record that declares the types before `end`. */
void jfr_put_metadata(jfr_bytes *out, enum jfr_type end);
