/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the two halves of HotSpot's hooks share. */
#pragma once

#include "hooks.h"

/* The probed functions, with their arguments. */
enum hotspot_hook_kind {
	HOTSPOT_NEW_TLAB,     /* class, object, size of the TLAB, size, thread */
	HOTSPOT_OUTSIDE_TLAB, /* class, object, size, thread */
	HOTSPOT_THREAD_EXIT,  /* thread */
};

/*
 * The fields that the hooks read: X(NAME, its type, its name). Their offsets are in the VM's table
 * for debuggers, which is filled in as the library is loaded. So each word of a hook's `data` is
 * the address in the file at which the process has one offset.
 */
#define HOTSPOT_HOOK_FIELDS(X)                                                                     \
	X(CLASS_NAME, "Klass", "_name")                                                            \
	X(SYMBOL_LENGTH, "Symbol", "_length")                                                      \
	X(SYMBOL_BODY, "Symbol", "_body")                                                          \
	X(THREAD_ALLOCATED, "Thread", "_allocated_bytes")                                          \
	X(THREAD_TLAB, "Thread", "_tlab")                                                          \
	X(TLAB_START, "ThreadLocalAllocBuffer", "_start")                                          \
	X(TLAB_TOP, "ThreadLocalAllocBuffer", "_top")                                              \
	X(TLAB_END, "ThreadLocalAllocBuffer", "_end")                                              \
	X(TLAB_DESIRED_WORDS, "ThreadLocalAllocBuffer", "_desired_size")

enum hotspot_hook_field {
#define X(name, ...) HOTSPOT_FIELD_##name,
	HOTSPOT_HOOK_FIELDS(X)
#undef X
	HOTSPOT_FIELD_COUNT
};

_Static_assert(HOTSPOT_FIELD_COUNT <= HOOK_DATA_WORDS, "each field takes a word of a hook's data");

/* It stands for the class of what a thread allocated after its last sample. No class has it. */
#define HOTSPOT_UNSAMPLED_MARK ';'
#define HOTSPOT_THREAD_LIMIT 16384 /* of the threads whose bytes are counted at one time */
