/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What V8's step and its runtime share: the frame's slots, a few offsets and the frames' fields. */
#pragma once

#include "arch.h"
#include "frame.h"
#include "hash.h"

#include ARCH_HEADER(v8_frames.h)

/*
 * All of V8's code that has a frame keeps a frame pointer (src/execution/frame-constants.h):
 *
 *   fp       the frame record: the caller's fp, and the return address
 *   fp - 8   a JavaScript function's context, or in any other frame its type as a small integer
 *   fp - 16  JSFunction, or a WebAssembly function's instance
 *   fp - 24  argument count
 *   fp - 32  BytecodeArray, unless the code is optimised
 *   fp - 40  the interpreter's offset in that
 */
#define V8_FP_MARKER (-8)
#define V8_FP_FUNCTION (-16)
#define V8_FP_INSTANCE (-16)
#define V8_FP_BYTECODE (-32)
#define V8_FP_OFFSET (-40)
#define V8_MARKER_ENTRY 2
#define V8_MARKER_CONSTRUCT_ENTRY 4
#define V8_MARKER_LIMIT 100

/* A pointer to an object has its lowest bit set. A small integer is the upper half of a word. */
#define V8_TAG 1
#define V8_IS_OBJECT(word) (((word)&7) == V8_TAG)
#define V8_WEAK_BIT 2 /* is also set in a weak reference */
#define V8_SMI(word) ((s32)((word) >> 32))

/* The tags of code ranges. */
enum v8_range {
	V8_RANGE_GENERATED,
	V8_RANGE_BUILTINS,
	V8_RANGE_WASM,
	V8_RANGE_UNSURE, /* anonymous memory in which the loader has seen nothing yet */
};

/* The end of a SharedFunctionInfo. */
struct v8_shared_tail {
	u64 script; /* or, before V8 11.7, a DebugInfo that has it */
	u64 counts;
	u32 flags;
	u32 literal; /* the function's number in its script */
};

#define V8_DEBUG_INFO_SCRIPT 24 /* the offset of the script in a DebugInfo */
/* The `literal` of a function that WebAssembly exports. */
#define V8_NO_LITERAL 0xffffffff

/*
 * V8's heap consists of chunks of this size and alignment (src/heap/memory-chunk-layout.cc). Up to
 * V8 12 each chunk of code is a mapping, which starts after a header and a guard page. Later, all
 * chunks of an isolate lie in one mapping, its code range, and have a header of a few words.
 */
#define V8_CHUNK_SIZE (256ULL << 10)
#define V8_HEADER_AND_GUARD_LEAST (8 << 10)
#define V8_HEADER_AND_GUARD_MOST (12 << 10)
/* With pages larger than 4 KiB, the header and the guard take one page each. */
#define V8_HEADER_AND_GUARD(page_size) (2ULL * (page_size))
/* The first object of a chunk starts within this many words of where the chunk's code does. */
#define V8_HEAD_WORDS 32

struct v8_layout {
	u64 builtins_head[2]; /* their first bytes, by which a copy of them is known */
	u32 builtins_size;
	u16 function_shared, shared_tail, script_id, map_type; /* offsets */
	u16 script_type, debug_info_type, bytecode_type;       /* instance types */
	u16 wasm_instance_type, wasm_module_type;	       /* 0 where V8 does not give one */
	u16 wasm_marker, wasm_to_js_marker, wasm_stack_marker; /* at V8_FP_MARKER */
	u16 refuted;					       /* the offsets do not fit the code */
};

/* What the kernel needs besides, to copy what names a frame. A type that V8 lacks is 0. */
struct v8_name_layout {
	u16 shared_name, script_name, array_length, array_data; /* offsets */
	u16 string_length, string_chars, string_resource, string_first, cons_second;
	u16 code_start, code_header, code_size, code_data; /* the first is 0 in V8 10 */
	u16 scope_locals, scope_variables, deopt_literals, deopt_shared,
		deopt_inlinings; /* indices */
	u16 shared_type, shared_wrapper_type, scope_type, holder_type;
	u16 has_safepoints; /* after the instructions, in the form that the namer reads */
};

/* All that is published. */
struct v8_data {
	struct v8_layout layout;
	struct v8_name_layout names;
};

/* The bits of a string's instance type (src/objects/instance-type.h). */
#define V8_FIRST_NONSTRING 0x80
#define V8_STRING_SHAPE 7
#define V8_STRING_ONE_BYTE 8
#define V8_STRING_UNCACHED 16
enum v8_string_shape {
	V8_SEQUENTIAL,
	V8_CONS,
	V8_EXTERNAL,
	V8_SLICED,
	V8_THIN = 5
};

/* Fields that have no constant (src/objects/code.h and its neighbours). */
#define V8_SHARED_DATA 8
#define V8_STREAM_CODE 8
#define V8_WRAPPER_SHARED 8
#define V8_DEOPT_TRANSLATIONS 0 /* these two are indices */
#define V8_DEOPT_INLINED_COUNT 1
#define V8_INLINED_LIMIT 255 /* functions in one piece of code */
#define V8_HEADER_ALIGNMENT 16

/* A scope with this many variables keeps their names in one table (src/objects/scope-info.tq). */
#define V8_SCOPE_INLINE_NAMES 75

/* The slot of a function's own name in its ScopeInfo. The names of its variables precede it. */
INLINE u64 v8_scope_name_slot(u64 first_variable, u64 locals)
{
	return first_variable + locals + (locals < V8_SCOPE_INLINE_NAMES ? locals : 1);
}

/*
 * Where the kernel notes, with its copies, what it knew of an address: for a pc, the object that
 * holds its code; for a function, which was then alive, that function.
 */
#define V8_NOTE(address) (1ULL << 62 | (address)*8)

/*
 * A frame with a function has its SharedFunctionInfo and literal number in `data`, and its script's
 * id as `identity`. The two numbers stay when the collector moves things, and are not given twice.
 */
enum v8_frame_kind {
	V8_FRAME_BUILTIN,     /* `address` is the pc; no function */
	V8_FRAME_CODE,	      /* the same in generated code: a regular expression, or an epilogue */
	V8_FRAME_COMPILED,    /* `address` is the pc */
	V8_FRAME_INTERPRETED, /* `address` is the interpreter's offset, or 0 if that is unknown */
	V8_FRAME_WRAPPER, /* `address` is a pc in the code by which WebAssembly calls an import */
	/*
	 * `address` is a pc in other code of WebAssembly's. `data` and `identity` are the Script of
	 * the instance in the innermost built frame and its id, or 0 if that frame has no instance.
	 */
	V8_FRAME_WASM,
	/*
	 * An optimised WebAssembly function that calls nothing builds no frame, and the walk cannot
	 * tell that from its pc. So it adds this frame if the word at sp, which is `address`, could
	 * be a return address. The frame counts only if the code has no frame at the pc in `data`.
	 */
	V8_FRAME_WASM_CALLER,
	V8_FRAME_BUILTIN_CALLER, /* the same for a builtin that another may have called */
};

/* Above the kind are some bits that the namer must find again, or 0: see v8_seal(). */
#define V8_KIND_BITS 3
#define V8_KIND(frame) ((frame)->kind & ((1 << V8_KIND_BITS) - 1))
#define V8_SEAL(frame) ((frame)->kind & ~((1 << V8_KIND_BITS) - 1))

_Static_assert(V8_FRAME_BUILTIN_CALLER < 1 << V8_KIND_BITS, "a kind must fit below the seal");

/* A SharedFunctionInfo is aligned to 8 bytes. The literal has the bits that its address leaves. */
#define V8_LITERAL_BITS (64 - (ARCH_ADDRESS_BITS - 3))
#define V8_DATA_SHARED(data) ((data) >> V8_LITERAL_BITS << 3 | V8_TAG)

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
