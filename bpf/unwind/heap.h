/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Windows on a runtime's heap. A read costs as much as a kilobyte of copying, and a stack's frames,
 * functions and names tend to lie among their own kind. So a step keeps one window for each kind,
 * which reads ahead once two objects have been close. A window lasts for one walk.
 */
#pragma once

#include "unwind/step.h"

#define HEAP_NEAR 1024

/* The part of the object's own pages, which are surely there, that the walk is heading for. */
INLINE struct walk_span heap_span_ahead(u64 address, u64 size, bool downwards)
{
	u64 first = address & ~(ARCH_PAGE_SIZE - 1ULL);
	u64 last = (address + size + ARCH_PAGE_SIZE - 1) & ~(ARCH_PAGE_SIZE - 1ULL);
	u64 start = downwards ? ((address + size + 7) & ~7ULL) - WALK_HEAP_WINDOW_SIZE : address;
	u64 end = start + WALK_HEAP_WINDOW_SIZE;

	start += (first - start) & all_ones_if_at_most(start, first);
	end -= (end - last) & all_ones_if_at_most(last, end);
	return (struct walk_span){ start, end - start };
}

INLINE bool heap_fill(struct walk *w, int window, struct walk_span span)
{
	OPAQUE(span.size);
	if (span.size > WALK_HEAP_WINDOW_SIZE || !env_read(w, span.start, w->heap[window], span.size))
		return false;
	w->heap_spans[window] = span;
	return true;
}

INLINE bool heap_move(struct walk *w, int window, u64 address, u64 size)
{
	struct walk_span old = w->heap_spans[window];

	w->heap_spans[window].size = 0;
	/* A capture has only the objects that its own walk read. */
	return (old.size && address - old.start + HEAP_NEAR < old.size + 2 * HEAP_NEAR &&
		heap_fill(w, window, heap_span_ahead(address, size, address < old.start))) ||
	       heap_fill(w, window, (struct walk_span){ address, size });
}

/*
 * `size` bytes, up to WALK_VIEW_SIZE, at an aligned address; or NULL. They stay until the window,
 * which must be a constant, is used again.
 */
INLINE const u64 *walk_heap(struct walk *w, int window, u64 address, u64 size)
{
	const struct walk_span *span = &w->heap_spans[window];
	u64 offset = address - span->start;

	if (address & 7 || ((offset >= span->size || offset + size > span->size) &&
			    !heap_move(w, window, address, size)))
		return NULL;
	offset = address - span->start;
	OPAQUE(offset);
	return (const u64 *)((const u8 *)w->heap[window] + (offset & (WALK_HEAP_WINDOW_SIZE - 8)));
}

INLINE u64 heap_word(const u64 *view, u64 offset)
{
	OPAQUE(offset);
	return *(const u64 *)((const u8 *)view + (offset & (WALK_VIEW_SIZE - 8)));
}
