// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "unwind/ruby_stack.h"

#include "unwind/heap.h"

/* Copies `size` bytes, for records of `record_size`. */
INLINE bool load(struct walk *w, enum ruby_span span, u64 start, u64 size, u64 record_size)
{
	w->spans[span] = (struct walk_span){ start, 0 };
	OPAQUE(size);
	if (size > WALK_SPAN_SIZE || size < record_size ||
	    !env_read(w, start, w->span_words[span], size))
		return false;
	w->spans[span].reach = size - record_size + 1;
	return true;
}

/* A page further on may not be resident, and a late walk or a capture has only the records. */
STEP int ruby_load_frames(struct walk *w, u64 frame)
{
	u64 least = sizeof(struct ruby_control_frame), size;

	if (!w)
		return false;
	size = side_of(w)->end - frame;
	return load(w, FRAME_SPAN, frame, size < WALK_SPAN_SIZE ? size : WALK_SPAN_SIZE, least) ||
	       load(w, FRAME_SPAN, frame, least, least);
}

STEP int ruby_load_environment(struct walk *w, u64 address, u64 may_move)
{
	u64 least = sizeof(struct ruby_environment), size;
	const struct side *side;

	if (!w || address & 7)
		return false;
	side = side_of(w);
	if (address - side->values >= side->top - side->values)
		return heap_read(w, address, view(w, environment), least);
	size = address + least - side->values;
	size = size < WALK_SPAN_SIZE ? size : WALK_SPAN_SIZE;
	if (may_move && load(w, VALUE_SPAN, address + least - size, size, least))
		return ruby_view_from_span(w, address);
	return read_view(w, environment, address);
}
