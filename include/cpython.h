/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the CPython step is told about an interpreter, and what its frames mean. */
#pragma once

#include "arch.h"
#include "hash.h"

/* tools/offsets/cpython_offsets.py names the member behind each. A release that lacks one has 0. */
struct cpython_offsets {
	u32 runtime_interpreters;
	u32 interpreter_next, interpreter_threads, interpreter_modules;
	u32 thread_next, thread_interpreter, thread_id, thread_top;
	u32 cframe_top, cframe_previous;
	u32 frame_previous, frame_code, frame_instruction, frame_entry, frame_copy;
	u32 code_name, code_file, code_lines, code_first_line, code_bytecode, code_copies;
	u32 object_type, type_name, item_count, bytes_data;
	u32 string_length, string_state, string_ascii_data, string_wide_data;
	u32 string_kind_bit; /* the first of the kind's three; `compact` and `ascii` follow */
	u32 entry_owner;     /* the least `frame_entry` of a loop's entry frame */
	/* These three only where no version is given twice. */
	u32 frame_function, function_code, function_version;
	u32 runtime_gil, interpreter_gil; /* the GIL itself; since 3.12, a pointer to it */
	u32 gil_holder, gil_locked, gil_size;
	u32 gil_is_optional; /* it begins with an int that says whether it is in use */
	/* Only 3.9 and 3.10 need these, to qualify names. */
	u32 frame_globals, code_flags, code_constants, function_name, type_dict, dict_version;
};

/* How Python frames are tied to the calls of the evaluation loop that run them. */
enum cpython_linkage {
	CPYTHON_ONE_EACH,    /* 3.9, 3.10: every frame has a call of its own */
	CPYTHON_ENTRY_FLAG,  /* 3.11: a _PyCFrame in the call; its oldest frame has `is_entry` */
	CPYTHON_CFRAME_SHIM, /* 3.12: a _PyCFrame, and a frame that runs nothing, in the call */
	CPYTHON_SHIM,	     /* since 3.13: that shim frame alone */
};

INLINE bool cpython_has_shim_frames(enum cpython_linkage linkage)
{
	return linkage == CPYTHON_CFRAME_SHIM || linkage == CPYTHON_SHIM;
}

/* What the live process has said of the offsets. */
enum cpython_trust {
	CPYTHON_UNCHECKED, /* it has run no Python code to try them on */
	CPYTHON_CONFIRMED,
	CPYTHON_REFUTED,
};

/* A structure is read in one piece, of at most this size. */
#define CPYTHON_VIEW_SIZE 256

_Static_assert(IS_POWER_OF_TWO(CPYTHON_VIEW_SIZE), "an offset in a view is bounded by a mask");

#define CPYTHON_STUB_LIMIT 192

/* The stub with which each trace of the JIT begins, in 3.13 and 3.14. Offsets are from its start.
 */
struct cpython_jit {
	u64 text_start, text_size; /* the interpreter's code, which calls it */
	u64 first_bytes;
	u8 stub_size;		/* 0 until a trace has been seen */
	u8 return_offset;	/* after its call of the trace's operations */
	u8 frame_pointer_depth; /* where it saves that register, below its caller's sp; or 0 */
	u8 heights[CPYTHON_STUB_LIMIT]; /* the caller's sp less its own, at each instruction */
};

struct cpython_layout {
	u64 runtime; /* the address of _PyRuntime */
	u64 loop;    /* that of _PyEval_EvalFrameDefault */
	struct cpython_offsets at;
	u32 thread_size, frame_size, code_size; /* up to the last member that is read */
	u8 linkage;
	u8 trust;
};

/* The links between a frame and its frame object, since 3.11. Only a greenlet's switch needs them.
 */
struct cpython_frame_objects {
	u32 frame_object, object_frame, object_data;
};

/* What is published for a process. That for a file alone ends before `jit`. */
struct cpython_data {
	struct cpython_layout layout;
	struct cpython_frame_objects objects;
	struct cpython_jit jit;
};

/* The tags of code ranges. The loop's ranges have 0. */
#define CPYTHON_TRAMPOLINES 1 /* 3.12's, for perf */
#define CPYTHON_TRACES 2      /* the JIT's */

/* From 3.14 a frame's code is a _PyStackRef, with a tag in the low bits. */
#define CPYTHON_UNTAG(reference) ((reference) & ~7ULL)

/*
 * A Python frame has its code object in `address`. Its `data` is the instruction as the line table
 * counts it (bytes; in 3.10, words) and, in 3.9 and 3.10, the globals above that: the last four
 * bits of an object's address are 0. An instruction beyond the bits that are left has no line.
 */
#define CPYTHON_INSTRUCTION_BITS (64 - (ARCH_ADDRESS_BITS - 4))
#define CPYTHON_NO_INSTRUCTION ((1U << CPYTHON_INSTRUCTION_BITS) - 1)
#define CPYTHON_DATA(object, instruction)                                                          \
	((object) >> 4 << CPYTHON_INSTRUCTION_BITS | (instruction))
#define CPYTHON_DATA_OBJECT(data) ((data) >> CPYTHON_INSTRUCTION_BITS << 4)
#define CPYTHON_DATA_REST(address) ((address)&15) /* what `data` drops of an address */
#define CPYTHON_DATA_INSTRUCTION(data) (CPYTHON_NO_INSTRUCTION & (u32)(data))

_Static_assert(CPYTHON_INSTRUCTION_BITS >= 20, "a megabyte of bytecode must have its lines");

/*
 * A frame's kind says what its `identity` covers. Addresses alone would not do: the allocator gives
 * a dead function's blocks to the next one that is compiled.
 */
enum cpython_frame_kind {
	CPYTHON_CODE_AND_NAME,
	CPYTHON_CODE_ONLY, /* the name was not resident, as that of a frozen module may not be */
	/*
	 * The code object was not resident. `data` has the Python frame's own address in place of
	 * the globals, and `identity` the rest of that address.
	 */
	CPYTHON_UNREAD,
	/*
	 * As the first, for "<module>". That code dies when its import ends, often before it can be
	 * named; but its file's name lives on in the module's functions. So `data` has this string
	 * in place of the globals, and the kind's upper bits a hash of it.
	 */
	CPYTHON_MODULE,
};

#define CPYTHON_KIND_BITS 2
#define CPYTHON_KIND(kind) ((kind) & ((1 << CPYTHON_KIND_BITS) - 1))
#define CPYTHON_MODULE_KIND(file_hash)                                                             \
	(CPYTHON_MODULE | (u16)((file_hash) >> (64 - 16 + CPYTHON_KIND_BITS) << CPYTHON_KIND_BITS))

_Static_assert((CPYTHON_CODE_AND_NAME | CPYTHON_CODE_ONLY | CPYTHON_UNREAD | CPYTHON_MODULE) <
		       1 << CPYTHON_KIND_BITS,
	       "a kind must fit below the hash");

/* An identity covers this many bytes of a name, so this much of a string object is read. */
#define CPYTHON_NAME_BYTES 96
#define CPYTHON_STRING_HEADER 80 /* no release has more before the text */
#define CPYTHON_NAME_VIEW (CPYTHON_STRING_HEADER + CPYTHON_NAME_BYTES)

_Static_assert(CPYTHON_NAME_VIEW <= CPYTHON_VIEW_SIZE, "a name is read as one view");

/* The masks keep a member inside its view, for the verifier. */
INLINE u64 cpython_word(const u64 *view, u64 offset)
{
	offset &= CPYTHON_VIEW_SIZE - 8;
	__asm__("" : "+r"(offset));
	return *(const u64 *)((const u8 *)view + offset);
}

/* A narrower member, in the low bits of the result. */
INLINE u32 cpython_part(const u64 *view, u64 offset)
{
	return cpython_word(view, offset) >> (offset & 7) * 8;
}

INLINE u64 cpython_mix(u64 hash, u64 word)
{
	return (hash ^ hash >> 32 ^ word) * HASH_MURMUR_FIRST;
}

INLINE u64 cpython_hash_code(const struct cpython_offsets *at, const u64 *code)
{
	u64 hash = cpython_mix(0, cpython_word(code, at->code_name));

	hash = cpython_mix(hash, cpython_word(code, at->code_file));
	hash = cpython_mix(hash, cpython_word(code, at->code_lines));
	return cpython_mix(hash, cpython_part(code, at->code_first_line));
}

/* The bits of cpython_string_state(). The kind is the size of one character. */
#define CPYTHON_STRING_KIND 7
#define CPYTHON_STRING_COMPACT 8
#define CPYTHON_STRING_ASCII 16

INLINE u32 cpython_string_state(const struct cpython_offsets *at, const u64 *string)
{
	return cpython_part(string, at->string_state) >> at->string_kind_bit;
}

/* Adds a string's text to `hash`, and nothing that lies behind it or that may change. */
INLINE u64 cpython_hash_name(const struct cpython_offsets *at, const u64 *string, u64 hash)
{
	u32 state = cpython_string_state(at, string);
	u64 size = cpython_word(string, at->string_length) * (state & CPYTHON_STRING_KIND);
	u64 text = state & CPYTHON_STRING_ASCII ? at->string_ascii_data : at->string_wide_data;

	hash = cpython_mix(hash, size);
	if (!(state & CPYTHON_STRING_COMPACT))
		return hash;
	for (u64 done = 0; done < CPYTHON_NAME_BYTES && done < size; done += 8) {
		u64 word = cpython_word(string, text + done);

		if (size - done < 8)
			return cpython_mix(hash, word << (8 - (size - done)) * 8);
		hash = cpython_mix(hash, word);
	}
	return hash;
}

INLINE u32 cpython_identity(u64 hash)
{
	return hash >> 32;
}
