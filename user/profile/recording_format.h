/* The numbers that the writer and the reader of recordings share. See docs/recording.md. */
#pragma once

#include "types.h"

/* The header is a skippable zstd frame of 12 bytes, so `zstd -dc` unpacks a whole recording. */
#define RECORDING_MAGIC "\x55\x2a\x4d\x18\x0c\0\0\0UNSPOOL"
#define RECORDING_MAGIC_SIZE sizeof(RECORDING_MAGIC) /* with the NUL */

/* It rises only for a change that old readers cannot skip. */
#define RECORDING_VERSION 2
#define RECORDING_OLDEST_VERSION 1

/* The most that one chunk may unpack to. */
#define RECORDING_CHUNK_LIMIT (16U << 20)

enum record_type {
	RECORD_INFO = 1,
	RECORD_FRAME = 2,
	RECORD_STACKS = 3,
	RECORD_CONTEXT = 4,
	RECORD_CODE = 5,
	RECORD_SAMPLES = 6,
	RECORD_END = 7,
	RECORD_SOURCE = 8,
};

/* Maps small differences of either sign to small numbers, and back. */
static inline u64 zigzag(u64 difference)
{
	return difference << 1 ^ -(difference >> 63);
}

static inline u64 unzigzag(u64 number)
{
	return number >> 1 ^ -(number & 1);
}
