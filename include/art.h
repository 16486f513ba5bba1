/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What ART's step and its runtime share. The offsets are those of ART 11. */
#pragma once

#include "arch.h"
#include "hash.h"

#include ARCH_HEADER(art_frames.h)

/* The `address` of the first two is that of a bytecode in a loaded dex file. */
enum art_frame_kind {
	ART_FRAME_BYTECODE,    /* the one that is running */
	ART_FRAME_METHOD,      /* the method's first: the switch interpreter tells no more */
	ART_FRAME_COMPILED,    /* `address` is the pc, and `identity` an art_code_identity() */
	ART_FRAME_GENERIC_JNI, /* a native method that has no stub of its own */
};

/*
 * A frame's `data` is its ArtMethod, or 0, below the number of changes to the list of dex files.
 * The addresses of methods and bytecode are reused only after such a change.
 */
#define ART_METHOD_BITS 48
#define ART_CHANGES_UNKNOWN 0xffffULL /* as in a walk that was finished later */

INLINE u64 art_method_of(u64 data)
{
	return data & ((1ULL << ART_METHOD_BITS) - 1);
}

/* runtime/art_method.h and runtime/interpreter/shadow_frame.h */
#define ART_METHOD_ENTRY_POINT 32
#define ART_SHADOW_METHOD_BELOW_REGISTERS 56

/*
 * Compiled code is aligned, and follows a header (runtime/oat_quick_method_header.h):
 *
 *   code - 8   how many bytes before the code its CodeInfo lies, which holds the stack maps
 *   code - 4   the size of the code, below one flag
 */
#define ART_CODE_ALIGNMENT 16
#define ART_HEADER_SIZE 8
#define ART_DISTANCE_BITS 14
#define ART_CODE_LIMIT (ART_CODE_ALIGNMENT << ART_DISTANCE_BITS)

INLINE u32 art_header_code_size(u64 header)
{
	return header >> 32 & 0x7fffffff;
}

/*
 * A CodeInfo begins with six numbers of 4 bits: flags, the frame's size, the saved registers, and
 * three more. One above this value says instead how many bytes it has, which follow the six.
 */
#define ART_LARGEST_SHORT_NUMBER 11
#define ART_INFO_FLAGS 3ULL

/* Whether the first word of a CodeInfo is a method's, which always saves its return address. */
INLINE bool art_is_method_info(u64 word)
{
	u64 frame = word >> 4 & 15;
	u64 skipped = frame > ART_LARGEST_SHORT_NUMBER ? frame - ART_LARGEST_SHORT_NUMBER : 0;
	u64 saved = word >> (24 + 8 * skipped) & ((1ULL << 8 * ART_SAVED_MASK_BYTES) - 1);

	return !(word & 15 & ~ART_INFO_FLAGS) && skipped <= 2 &&
	       (word >> 8 & 15) == ART_LARGEST_SHORT_NUMBER + ART_SAVED_MASK_BYTES &&
	       (saved & ~ART_SAVED_REGISTERS) == ART_RETURN_ADDRESS_BIT;
}

/* Or that of the stub of a @CriticalNative method, which has no Java frame. */
INLINE bool art_is_bare_stub_info(u64 word)
{
	return !(word & 0xffffff);
}

/* The highest address at or below `address` at which code can start. */
INLINE u64 art_aligned_code(u64 address)
{
	return address & ~(ART_CODE_ALIGNMENT - 1ULL);
}

/*
 * A hash of the header and the code's first word, since the JIT reuses addresses. Its low bits say
 * how far `instruction` lies from the code's start.
 */
INLINE u32 art_code_identity(u64 header, u64 first_word, u64 code, u64 instruction)
{
	u64 hash = (header * HASH_GOLDEN_RATIO ^ first_word) * HASH_GOLDEN_RATIO;

	return (u32)(hash >> 32) << ART_DISTANCE_BITS | (instruction - code) / ART_CODE_ALIGNMENT;
}

INLINE u64 art_code_start(u64 instruction, u32 identity)
{
	return art_aligned_code(instruction) -
	       (u64)(identity & ((1 << ART_DISTANCE_BITS) - 1)) * ART_CODE_ALIGNMENT;
}

/* The code of a JIT's cache or of an oat file. Its CodeInfos lie in the bytes before it. */
struct art_region {
	u64 start;
	u64 data_size;
};

/* A claim's tag is 1 + the index of its region, or 0 for libart's own code. */
#define ART_REGION_LIMIT 128

struct art_tables {
	u64 dex_list_lock; /* the address of a u32 that grows by 2 with each change */
	u64 is_known;	   /* the offsets in this file fit the release */
	struct art_region regions[ART_REGION_LIMIT];
};
