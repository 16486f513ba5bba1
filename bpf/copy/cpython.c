// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* The pieces of CPython's heap that the host needs to finish a walk, and to name its frames. */
#include "copy/copy.h"
#include "unwind/cpython_step.h"

/* The step's hash of a name reads CPYTHON_NAME_VIEW bytes, however short the name is. */
STEP int cpython_copy_string(struct walk *w, u64 string)
{
	const struct cpython_layout *layout = w ? layout_of(w) : NULL;
	u64 size;

	if (!layout || !read_view(w, string, layout->at.string_ascii_data))
		return 0;
	size = layout->at.string_wide_data +
	       cpython_word(w->scratch, layout->at.string_length) *
		       (cpython_string_state(&layout->at, w->scratch) & CPYTHON_STRING_KIND);
	if (size > READ_BLOCK_SIZE)
		size = READ_BLOCK_SIZE;
	return copy_at_most(w, string, size > CPYTHON_NAME_VIEW ? size : CPYTHON_NAME_VIEW);
}

INLINE void copy_code(struct walk *w, const struct cpython_layout *layout, u64 code)
{
	u64 name, file, lines;

	if (!read_view(w, code, layout->code_size) || !copy_bytes(w, code, layout->code_size))
		return;
	name = cpython_word(w->scratch, layout->at.code_name);
	file = cpython_word(w->scratch, layout->at.code_file);
	lines = cpython_word(w->scratch, layout->at.code_lines);
	cpython_copy_string(w, name);
	cpython_copy_string(w, file);
	copy_bytes(w, lines,
		   layout->at.bytes_data + walk_read_word(w, lines + layout->at.item_count));
}

STEP int cpython_copy_names(struct walk *w)
{
	const struct cpython_layout *layout = w ? layout_of(w) : NULL;

	if (layout)
		copy_code(w, layout, w->to_name.address);
	return 0;
}

ENV_LONG_LOOP_BODY(copy_python_frame, w, index)
{
	const struct cpython_layout *layout = layout_of(w);
	struct side *side = side_of(w);
	u64 code, copy;

	if (!layout || !side->frame)
		return 1;
	if (!read_view(w, side->frame, layout->frame_size)) {
		side->absent = side->frame;
		return 1;
	}
	if (!copy_bytes(w, side->frame, layout->frame_size))
		return 1;
	side->frame = cpython_word(w->scratch, layout->at.frame_previous);
	if (cpython_has_shim_frames(layout->linkage) &&
	    (u8)cpython_part(w->scratch, layout->at.frame_entry) >= layout->at.entry_owner)
		return 0;
	code = CPYTHON_UNTAG(cpython_word(w->scratch, layout->at.frame_code));
	copy = layout->at.frame_copy ? cpython_part(w->scratch, layout->at.frame_copy) : 0;
	if (copy_is_first(w, code, 0))
		copy_code(w, layout, code);
	if (copy)
		copy_bytes(w, walk_read_word(w, code + layout->at.code_copies) + 8 + copy * 8, 8);
	return 0;
}

STEP int cpython_copy_frames(struct walk *w)
{
	const struct cpython_layout *layout = w ? layout_of(w) : NULL;
	struct side *side;

	if (!layout || layout->trust == CPYTHON_REFUTED)
		return 0;
	cpython_enter(w);
	side = side_of(w);
	side->frame = side->next;
	if (side->next && has_cframes(layout))
		side->frame = walk_read_word(w, side->next + layout->at.cframe_top);
	/* The step finds out by itself which frames are missing, and marks the stack. */
	env_loop(w, 2 * WALK_MAX_FRAMES, copy_python_frame);
	w->at.copied |= 1U << OWNER_CPYTHON;
	return 0;
}
