/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Objects on a runtime's heap. They can move or die, so every walk reads them anew. But a read
 * costs as much as kilobytes of copying, and a stack's frames, functions and names lie among
 * their own kind. So a walk reads once for each page: the part that the last walk there looked at.
 */
#pragma once

#include "unwind/step.h"

/* Makes a page's copy hold `size` bytes at `address`. */
int walk_copy_heap(struct walk *w, u64 address, u64 size);

INLINE struct walk_page *heap_page(struct walk *w, u64 address)
{
	return &w->pages[address / READ_BLOCK_SIZE * HASH_GOLDEN_RATIO >> (64 - WALK_PAGE_BITS)];
}

INLINE u8 *heap_copy_at(struct walk *w, u64 place)
{
	OPAQUE(place);
	return (u8 *)w->heap + (place & (WALK_HEAP_SIZE - 8));
}

/* `size` bytes, up to WALK_VIEW_SIZE, at an aligned address; or NULL. They last until the next. */
INLINE const u64 *walk_heap(struct walk *w, u64 address, u64 size)
{
	struct walk_page *page = heap_page(w, address);
	u64 start = address % READ_BLOCK_SIZE, end = start + size;
	u64 missing = (page->address ^ (address - start)) | (page->round ^ w->heap_round) |
		      ((start - page->start) | (page->end - end)) >> 63 | (address & 7);

	OPAQUE(missing);
	if (missing && !walk_copy_heap(w, address, size))
		return NULL;
	if (start < page->first)
		page->first = start;
	if (end > page->last)
		page->last = end;
	return (const u64 *)heap_copy_at(w, page->place + start - page->start);
}

INLINE u64 heap_word(const u64 *view, u64 offset)
{
	OPAQUE(offset);
	return *(const u64 *)((const u8 *)view + (offset & (WALK_VIEW_SIZE - 8)));
}

/* As env_read(), for whole words. */
INLINE bool heap_read(struct walk *w, u64 address, void *out, u64 size)
{
	const u64 *view = walk_heap(w, address, size);

	if (view)
		__builtin_memcpy(__builtin_assume_aligned(out, 8), view, size);
	else
		__builtin_memset(__builtin_assume_aligned(out, 8), 0, size);
	return view;
}
