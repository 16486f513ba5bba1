// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * The pieces of Ruby's heap that the host needs to finish a walk, and those of a frame's names that
 * the collector frees or moves. Classes and the names of C methods are read from the process.
 */
#include "copy/copy.h"
#include "unwind/ruby_step.h"

#define SEARCH_WORDS 32768 /* of the native stack, for the context */
/* A context is taken for the running one when its tag lies this near to a word that points to it.
 */
#define TAG_DISTANCE (16 << 10)

/* From Ruby's public headers, where extensions compile them in. */
#define TYPE_MASK 0x1f
#define TYPE_ARRAY 7
#define STRING_NOT_EMBEDDED 0x2000
#define ARRAY_EMBEDDED 0x2000
#define EMBEDDED_STRING_SIZE 280 /* as much as the host reads at once */
#define TEXT_LIMIT 1024
#define LINE_INDEX_LEAST 128

#define copy_view(w, name, address) copy_and_read(w, address, view(w, name))

STEP int ruby_copy_string(struct walk *w, u64 string)
{
	const struct ruby_string *head;

	if (!w || !copy_view(w, label, string))
		return 0;
	head = view(w, label);
	if (head->flags & STRING_NOT_EMBEDDED)
		return copy_bytes(w, head->text,
				  head->length < TEXT_LIMIT ? head->length : TEXT_LIMIT);
	return copy_at_most(w, string, EMBEDDED_STRING_SIZE);
}

/* A path is a string, or an array of it and its real path. */
INLINE void copy_path(struct walk *w, u64 path)
{
	const struct ruby_string *head = view(w, label);

	if (copy_view(w, label, path) && (head->flags & TYPE_MASK) == TYPE_ARRAY) {
		u64 first = head->flags & ARRAY_EMBEDDED ? path + 16 : head->rest;

		copy_bytes(w, first, sizeof(u64));
		path = walk_read_word(w, first);
	}
	ruby_copy_string(w, path);
}

/* The index of the lines takes less than a byte for every five words of code. */
INLINE void copy_lines(struct walk *w, const struct ruby_data *data, u64 body, u64 words)
{
	u64 count = (u32)walk_read_word(w, body + data->body_line_count);

	copy_bytes(w, walk_read_word(w, body + data->body_lines), count * data->line_size);
	if (count > 1)
		copy_at_most(w, walk_read_word(w, body + data->body_line_index),
			     LINE_INDEX_LEAST + words / 5);
}

INLINE void copy_iseq(struct walk *w, u64 iseq)
{
	const struct ruby_data *data = walk_runtime_data(w, OWNER_RUBY, struct ruby_data);
	const struct ruby_body *body = view(w, body);

	if (!data || !iseq || !copy_view(w, iseq, iseq) ||
	    !env_read(w, view(w, iseq)->body, view(w, body), sizeof(*body)))
		return;
	copy_bytes(w, view(w, iseq)->body, data->body_size);
	copy_lines(w, data, view(w, iseq)->body, body->size);
	ruby_copy_string(w, body->label);
	if (body->base_label != body->label)
		ruby_copy_string(w, body->base_label);
	copy_path(w, body->path);
}

STEP int ruby_copy_names(struct walk *w)
{
	u64 entry;

	if (!w)
		return 0;
	entry = RUBY_DATA_ENTRY(w->to_name.data);
	copy_iseq(w, w->to_name.address);
	if (entry && copy_view(w, entry, entry))
		copy_view(w, definition, view(w, entry)->definition);
	return 0;
}

/* Sends all that ruby_find_entry() and ruby_identify() read, from the environment in view on. */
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
ENV_LOOP_BODY(copy_control_frame, w, index)
{
	const struct ruby_layout *layout = ruby_layout_of(w);
	struct side *side = side_of(w);
	u64 iseq;

	if (!layout || side->place >= side->end || !copy_view(w, frame, side->place) ||
	    !copy_view(w, environment, view(w, frame)->environment - ENVIRONMENT_START))
		return 1;
	side->place += layout->frame_size;
	iseq = view(w, environment)->flags & RUBY_FRAME_IN_C ? 0 : view(w, frame)->iseq;
	ruby_copy_environments(w);
	if (iseq && copy_is_first(w, iseq, 0))
		copy_iseq(w, iseq);
	return 0;
}

/* Nearly every native frame of the interpreter has the context, so the search begins at those. */
ENV_LOOP_BODY(seek_context, w, index)
{
	const struct ruby_layout *layout = ruby_layout_of(w);
	const struct ruby_context *context = view(w, context);
	struct side *side = side_of(w);
	u64 slot = (walk_sp(w) & ~7ULL) + index * 8ULL, word;

	if (!layout || !walk_stack(w, slot, &word))
		return 1;
	if (ruby_in_interpreter(w, layout, word))
		side->place = slot + EXEC_FRAME_WORDS * 8;
	if (slot >= side->place || !word || word & 7 ||
	    !env_read(w, word, view(w, context), sizeof(*context)) || !ruby_is_plausible(context) ||
	    context->tag - slot + TAG_DISTANCE > 2 * TAG_DISTANCE)
		return 0;
	side->context = word;
	side->first_tag = context->tag;
	return 1;
}

/* The copy of the stack begins at sp, so it lacks the tags of the frames that the walk has left. */
ENV_LOOP_BODY(skip_inner_tag, w, index)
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
		env_loop(w, SEARCH_WORDS, seek_context);
		if (!side->context || !copy_view(w, context, side->context))
			return 0;
		env_loop(w, COUNT_LIMIT, skip_inner_tag);
		side->place = context->frame;
		side->end = context->stack + context->stack_words * 8;
	}
	env_loop(w, COUNT_LIMIT, copy_control_frame);
	if (side->place >= side->end)
		w->at.copied |= 1U << OWNER_RUBY;
	return 0;
}
