// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* The pieces of Ruby's heap that the host needs to finish a walk. */
#include "copy/ruby_names.h"

#define SEARCH_WORDS 32768 /* of the native stack, for the context */
/* A context is taken for the running one when its tag lies this near to a word that points to it.
 */
#define TAG_DISTANCE (16 << 10)

/*
 * Sends all that ruby_find_entry() reads, from the environment in view on. True if that leaves a
 * method's entry and definition in view.
 */
STEP int ruby_copy_environments(struct walk *w)
{
	const struct ruby_environment *environment;
	const struct ruby_entry *entry;

	if (!w)
		return 0;
	environment = view(w, environment);
	entry = view(w, entry);
	for (u64 level = 0; level < NESTING_LIMIT; level++) {
		if (environment->entry && copy_view(w, entry, environment->entry)) {
			if ((entry->flags & RUBY_INTERNAL_TYPE) == RUBY_INTERNAL_SVAR)
				copy_view(w, entry, entry->holder);
			if ((entry->flags & RUBY_INTERNAL_TYPE) == RUBY_INTERNAL_ENTRY)
				return copy_view(w, definition, entry->definition);
		}
		if (environment->flags & RUBY_ENVIRONMENT_LOCAL ||
		    !copy_view(w, environment, (environment->outer & ~3ULL) - ENVIRONMENT_START))
			break;
	}
	return 0;
}

/* It moves `side->place` past each control frame that it has sent. */
ENV_LONG_LOOP_BODY(copy_control_frame, w, index)
{
	const struct ruby_layout *layout = ruby_layout_of(w);
	struct side *side = side_of(w);
	u64 iseq;

	if (!layout || side->place >= side->end || !copy_view(w, frame, side->place) ||
	    !copy_view(w, environment, view(w, frame)->environment - ENVIRONMENT_START))
		return 1;
	side->place += layout->frame_size;
	iseq = view(w, environment)->flags & RUBY_FRAME_IN_C ? 0 : view(w, frame)->iseq;
	if (!ruby_copy_environments(w))
		ruby_copy_method(w, 0, 0);
	else if (copy_is_first(w, view(w, entry)->definition, view(w, entry)->owner))
		ruby_copy_method(w, view(w, entry)->owner, iseq ? 0 : view(w, definition)->id);
	if (iseq && copy_is_first(w, iseq, 0))
		ruby_copy_iseq(w, iseq);
	return 0;
}

INLINE bool is_running(const struct ruby_layout *layout, const struct ruby_context *context,
		       u64 slot)
{
	u64 used = context->stack + context->stack_words * 8 - context->frame;

	return ruby_is_plausible(context) && used % layout->frame_size == 0 &&
	       context->tag - slot + TAG_DISTANCE <= 2 * TAG_DISTANCE;
}

/* Nearly every native frame of the interpreter has the context, so the search begins at those. */
ENV_LONG_LOOP_BODY(seek_context, w, index)
{
	const struct ruby_layout *layout = ruby_layout_of(w);
	const struct ruby_context *context = view(w, context);
	struct side *side = side_of(w);
	u64 slot = (walk_sp(w) & ~7ULL) + index * 8ULL, word;

	if (!layout)
		return 1;
	/* A large buffer on the stack may have a page that was never touched. */
	if (slot < side->counted || !walk_stack(w, slot, &word)) {
		side->counted = (slot | (READ_BLOCK_SIZE - 1)) + 1;
		return 0;
	}
	if (ruby_in_interpreter(w, layout, word))
		side->place = slot + EXEC_FRAME_WORDS * 8;
	if (slot >= side->place || !word || word & 7 ||
	    !env_read(w, word, view(w, context), sizeof(*context)) ||
	    !is_running(layout, context, slot))
		return 0;
	side->context = word;
	side->first_tag = context->tag;
	return 1;
}

/* The copy of the stack begins at sp, so it lacks the tags of the frames that the walk has left. */
ENV_LONG_LOOP_BODY(skip_inner_tag, w, index)
{
	const struct ruby_layout *layout = ruby_layout_of(w);
	struct side *side = side_of(w);

	if (!layout || !side->first_tag || side->first_tag >= walk_sp(w))
		return 1;
	side->first_tag = walk_read_word(w, side->first_tag + layout->tag_previous);
	return 0;
}

STEP int ruby_copy_frames(struct walk *w)
{
	const struct ruby_context *context;
	struct side *side;

	if (!w)
		return 0;
	context = view(w, context);
	side = ruby_enter(w);
	side->place = side->frame;
	if (!side->frame) {
		side->context = 0;
		env_loop(w, SEARCH_WORDS, seek_context);
		side->counted = 0;
		if (!side->context || !copy_view(w, context, side->context))
			return 0;
		ruby_read_lock(w);
		env_loop(w, COUNT_LIMIT, skip_inner_tag);
		side->place = context->frame;
		side->end = context->stack + context->stack_words * 8;
	}
	env_loop(w, COUNT_LIMIT, copy_control_frame);
	if (side->place >= side->end)
		w->at.copied |= 1U << OWNER_RUBY;
	return 0;
}
