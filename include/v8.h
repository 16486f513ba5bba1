/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What V8's step and its runtime share: the frame's slots, a few offsets and the frames' fields. */
#pragma once

#include "arch.h"
#include "frame.h"
#include "hash.h"

#ifdef ARCH_X86_64
#include "arch/x86_64/v8_frames.h"
#endif

/*
 * All of V8's code that has a frame keeps a frame pointer (src/execution/frame-constants.h):
 *
 *   fp       the frame record: the caller's fp, and the return address
 *   fp - 8   a JavaScript function's context, or in any other frame its type as a small integer
 *   fp - 16  JSFunction
 *   fp - 24  argument count
 *   fp - 32  BytecodeArray, unless the code is optimised
 *   fp - 40  the interpreter's offset in that
 */
#define V8_FP_MARKER (-8)
#define V8_FP_FUNCTION (-16)
#define V8_FP_BYTECODE (-32)
#define V8_FP_OFFSET (-40)
#define V8_MARKER_ENTRY 2
#define V8_MARKER_CONSTRUCT_ENTRY 4

/* A pointer to an object has its lowest bit set. A small integer is the upper half of a word. */
#define V8_TAG 1
#define V8_IS_OBJECT(word) (((word)&7) == V8_TAG)
#define V8_SMI(word) ((s32)((word) >> 32))

/* The tags of code ranges. */
enum v8_range {
	V8_RANGE_GENERATED = 0, /* so a tag can be read as "among the builtins" */
	V8_RANGE_BUILTINS,
};

/* The end of a SharedFunctionInfo. */
struct v8_shared_tail {
	u64 script; /* or, before V8 11.7, a DebugInfo that has it */
	u64 counts;
	u32 flags;
	u32 literal; /* the function's number in its script */
};

#define V8_DEBUG_INFO_SCRIPT 24 /* the offset of the script in a DebugInfo */

struct v8_layout {
	u16 function_shared, shared_tail, script_id, map_type; /* offsets */
	u16 script_type, debug_info_type, bytecode_type;       /* instance types */
	u16 refuted;					       /* the offsets do not fit the code */
};

/*
 * A frame with a function has its SharedFunctionInfo and literal number in `data`, and its script's
 * id as `identity`. The two numbers stay when the collector moves things, and are not given twice.
 */
enum v8_frame_kind {
	V8_FRAME_BUILTIN,     /* `address` is the pc; no function */
	V8_FRAME_CODE,	      /* the same in generated code: a regular expression, or an epilogue */
	V8_FRAME_COMPILED,    /* `address` is the pc */
	V8_FRAME_INTERPRETED, /* `address` is the interpreter's offset, or 0 if that is unknown */
};

/* Above the kind are some bits that the namer must find again, or 0: see v8_seal(). */
#define V8_KIND_BITS 2
#define V8_KIND(frame) ((frame)->kind & ((1 << V8_KIND_BITS) - 1))
#define V8_SEAL(frame) ((frame)->kind & ~((1 << V8_KIND_BITS) - 1))

_Static_assert((V8_FRAME_BUILTIN | V8_FRAME_CODE | V8_FRAME_COMPILED | V8_FRAME_INTERPRETED) <
		       1 << V8_KIND_BITS,
	       "a kind must fit below the seal");

#define V8_LITERAL_BITS 20
#define V8_DATA_SHARED(data) ((data) >> V8_LITERAL_BITS << 3 | V8_TAG)

_Static_assert(ARCH_ADDRESS_BITS - 3 + V8_LITERAL_BITS <= 64, "both must fit a frame's data");

INLINE u64 v8_frame_data(u64 shared, u32 literal)
{
	return shared >> 3 << V8_LITERAL_BITS | (literal & ((1 << V8_LITERAL_BITS) - 1));
}

/*
 * A fingerprint of the eight bytes at a running pc, or of the BytecodeArray's address in a late
 * walk. It fills the 16 bits of `kind` above the kind itself, and its lowest bit is always set.
 */
INLINE u16 v8_seal(u64 word)
{
	u64 hash = word * HASH_GOLDEN_RATIO >> (64 - 16 + V8_KIND_BITS + 1);

	return (u16)(hash << (V8_KIND_BITS + 1) | 1 << V8_KIND_BITS);
}
