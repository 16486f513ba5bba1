/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the hooks in Go's allocator are told about a program. */
#pragma once

#include "arch.h"

#define GO_FLUSHED_LIMIT 16384 /* pairs of a process and a class of spans */

#include ARCH_HEADER(go_arguments.h)

/* Each is at the entry of a function of the runtime. */
enum go_hook_kind {
	GO_HOOK_PROFILE, /* profilealloc(m, block, size): Go has chosen an object for its profile */
	GO_HOOK_COLLECTION, /* gcStart(), where it would show that Go chooses none */
	/* These three do without Go's profile. */
	GO_HOOK_REFILL, /* (*mcache).refill(class): the span for small objects of a class is full */
	GO_HOOK_FLUSH,	/* (*mcache).releaseAll(): all spans are given up, after a collection */
	GO_HOOK_LARGE,	/* (*mcache).allocLarge(size) */
	/* These take the place of the first two of those, if a profile-guided build has inlined
	 * one. */
	GO_HOOK_SPAN_RETURNED, /* (*mcentral).uncacheSpan(span), for either reason */
	GO_HOOK_SPAN_TAKEN,    /* (*mcentral).cacheSpan() */
	GO_HOOK_COUNT,
};

/* Offsets in runtime.mcache and runtime.mspan. */
struct go_span_offsets {
	u16 cache_spans;
	u16 span_count, span_count_before, span_object_size;
};

struct go_code_range {
	u64 start, end;
};

/* A hook's `data`. The addresses are the file's own. */
struct go_hook {
	u64 rate; /* of runtime.MemProfileRate; 0 if the profile is not used */
	struct go_code_range runtime;
	/* Through these, an allocation leads to the collector's own: gcStart(), gcAssistAlloc(). */
	struct go_code_range collector[2];
	u64 types; /* as golang_types(), with GO_SLICE_TYPE_IS_LAST */
	struct go_span_offsets at;
};

/* Since Go 1.20, growslice() takes the type of the elements as its fifth argument. */
#define GO_SLICE_TYPE_IS_LAST (1ULL << 63)
