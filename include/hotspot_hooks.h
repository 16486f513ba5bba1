/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the two halves of HotSpot's hooks share. */
#pragma once

#include "hooks.h"

/* The probed functions, with their arguments. */
enum hotspot_hook_kind {
	HOTSPOT_NEW_TLAB,	   /* class, object, size of the TLAB, size, thread */
	HOTSPOT_OUTSIDE_TLAB,	   /* class, object, size, thread */
	HOTSPOT_THREAD_EXIT,	   /* thread */
	HOTSPOT_FILL_TRACE,	   /* JNI environment, handle of the exception */
	HOTSPOT_CATCH_INTERPRETED, /* thread, exception; it looks for a handler in one frame */
	HOTSPOT_CATCH_C1,	   /* thread; the same */
	HOTSPOT_CATCH_C2,	   /* thread; the same */
	HOTSPOT_HOOK_KIND_COUNT
};

/*
 * The fields that the hooks read: X(NAME, its names in the releases). The VM's table for debuggers
 * has each one's offset, or its address if it is static, but only once the library is loaded. So a
 * word of a hook's `data` is the address in the file at which the process has that number.
 */
#define HOTSPOT_CLASS_FIELDS(X)                                                                    \
	X(CLASS_NAME, "Klass::_name")                                                              \
	X(SYMBOL_LENGTH, "Symbol::_length")                                                        \
	X(SYMBOL_BODY, "Symbol::_body")

#define HOTSPOT_STATIC_FIELDS(X)                                                                   \
	X(CLASS_BASE, HOTSPOT_CLASS_ENCODING("_base"))                                             \
	X(CLASS_SHIFT, HOTSPOT_CLASS_ENCODING("_shift"))

#define HOTSPOT_ALLOCATION_FIELDS(X)                                                               \
	X(CLASS_LAYOUT, "Klass::_layout_helper")                                                   \
	X(THREAD_ALLOCATED, "Thread::_allocated_bytes")                                            \
	X(THREAD_TLAB, "Thread::_tlab")                                                            \
	X(TLAB_START, "ThreadLocalAllocBuffer::_start")                                            \
	X(TLAB_TOP, "ThreadLocalAllocBuffer::_top")                                                \
	X(TLAB_END, "ThreadLocalAllocBuffer::_end")                                                \
	X(TLAB_DESIRED_WORDS, "ThreadLocalAllocBuffer::_desired_size")

#define HOTSPOT_EXCEPTION_FIELDS(X)                                                                \
	X(THREAD_ANCHOR, "JavaThread::_anchor")                                                    \
	X(ANCHOR_SP, "JavaFrameAnchor::_last_Java_sp")                                             \
	X(ANCHOR_FP, "JavaFrameAnchor::_last_Java_fp")                                             \
	X(THREAD_EXCEPTION, "JavaThread::_exception_oop")                                          \
	X(THREAD_EXCEPTION_PC, "JavaThread::_exception_pc")

#define HOTSPOT_CLASS_ENCODING(field)                                                              \
	"CompressedKlassPointers::" field "|CompressedKlassPointers::_narrow_klass." field         \
	"|Universe::_narrow_klass." field

/* The index in a hook's `data`. The fields of the two events share their places. */
enum hotspot_hook_field {
#define X(name, ...) HOTSPOT_FIELD_##name,
	HOTSPOT_CLASS_FIELDS(X)
	HOTSPOT_STATIC_FIELDS(X)
		/* The addresses in the file of two flags, or 0 in a release without the flag. */
		HOTSPOT_FLAG_COMPRESSED_CLASSES,
	HOTSPOT_FLAG_COMPACT_HEADERS,
	HOTSPOT_ALLOCATION_FIELDS(X) HOTSPOT_ALLOCATION_FIELDS_END,
	HOTSPOT_SHARED_FIELDS_LAST = HOTSPOT_FLAG_COMPACT_HEADERS,
	HOTSPOT_EXCEPTION_FIELDS(X) HOTSPOT_EXCEPTION_FIELDS_END,
#undef X
};

_Static_assert(HOTSPOT_ALLOCATION_FIELDS_END <= HOOK_DATA_WORDS &&
		       HOTSPOT_EXCEPTION_FIELDS_END <= HOOK_DATA_WORDS,
	       "each field takes a word of a hook's data");

/* Each of these stands in for a class's name, and begins none. */
#define HOTSPOT_UNSAMPLED_MARK ';' /* for what a thread allocated after its last sample */
#define HOTSPOT_UNREADABLE_MARK '/'

#define HOTSPOT_THREAD_LIMIT 16384 /* of the threads that are followed at one time */

/* The `block` of an allocation. A *shape* is a hash of a class and a size. */
union hotspot_loop_sample {
	u64 block;
	struct {
		u32 loop : 24; /* a hash of the one that bpf/hooks/hotspot_loop.c has found, or 0 */
		/*
		 * It counts the thread's samples that are in no loop. Such a sample has the same
		 * number as those of a loop that follows, since its object began that loop's TLAB.
		 */
		u32 run : 8;
		u16 walked_shape; /* of the object whose stack the sample has */
		u16 drawn_shape;  /* of the object whose class and size it has */
	};
};

/* The `block` of a throw that was first seen after its method's frame was gone. */
#define HOTSPOT_THROWER_IS_GONE 1
