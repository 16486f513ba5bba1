// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "unwind/heap.h"

#define LONGEST_COPY (READ_BLOCK_SIZE + WALK_VIEW_SIZE)

INLINE bool copy(struct walk *w, struct walk_page *page, u64 start, u64 end)
{
	u64 size = end - start;

	OPAQUE(size);
	if (size > LONGEST_COPY ||
	    !env_read(w, page->address + start, heap_copy_at(w, w->heap_used), size))
		return false;
	page->round = w->heap_round;
	page->place = w->heap_used;
	page->start = start;
	page->end = end;
	w->heap_used += (size + 7) & ~7ULL;
	return true;
}

STEP int walk_copy_heap(struct walk *w, u64 address, u64 size)
{
	u64 start = address % READ_BLOCK_SIZE, end = start + size, first = start, last = end;
	struct walk_page *page;
	bool known, again;

	if (!w || address & 7 || size > WALK_VIEW_SIZE)
		return false;
	page = heap_page(w, address);
	known = page->address == address - start;
	again = known && page->round == w->heap_round;
	if (again) {
		first = 0;
		last = end > page->last ? end : page->last;
		last = last > READ_BLOCK_SIZE ? last : READ_BLOCK_SIZE;
	} else {
		if (known && start >= page->first && end <= page->last) {
			first = page->first;
			last = page->last;
		}
		*page = (struct walk_page){ .address = address - start,
					    .first = start,
					    .last = end };
	}
	if (w->heap_used + CACHE_LINE_SIZE + LONGEST_COPY > WALK_HEAP_SIZE) {
		w->heap_round++;
		w->heap_used = 0;
	}
	/* The CPU copies faster between places that are aligned alike. */
	w->heap_used += (first - w->heap_used) % CACHE_LINE_SIZE;
	/* The more may reach into a page that is gone, or past what a capture has. */
	return copy(w, page, first, last) || (last - first > size && copy(w, page, start, end));
}
