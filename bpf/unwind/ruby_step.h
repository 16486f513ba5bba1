/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What the files of Ruby's step share. */
#pragma once

#include "ruby.h"
#include "unwind/step.h"

#define EXEC_FRAME_WORDS 128 /* of vm_exec's native frame, which are searched for the context */
#define COUNT_LIMIT (2 * WALK_MAX_FRAMES) /* control frames or tags: not all of them are pushed */
#define NESTING_LIMIT 32		  /* blocks within blocks */

struct side {
	u64 low, high;	/* the native frame of the current call */
	u64 frame, end; /* the next control frame, and where they end; 0 until they are found */
	u64 values,
		top; /* where the fiber's stack of values begins, and its newest control frame */
	u64 tag, resume;	/* the next tag to look at, and the pc that those of vm_exec have */
	u64 context, first_tag; /* the fiber's; for a late walk, the first tag that was copied */
	u64 calls;		/* of vm_exec, from the current one to the root */
	u64 counted, pieces;
	u64 this_walk, young, old; /* the stamps of the memos that hold: see ruby_identity.c */
	u64 function;		   /* the C function of the last frame */
	u64 unclaimed;	    /* the first native frame that no C function has been put above */
	u64 nearest, place; /* the best native frame so far for `function` */
	u32 frame_size;
	u32 old_flags; /* of an old object; 0 while no memo may outlast the walk */
	u32 kind;      /* of the next frame that has an instruction sequence */
	u32 piece_ended;
};

struct views {
	struct ruby_context context;
	struct ruby_control_frame frame;
	struct ruby_environment environment;
	struct ruby_iseq iseq;
	union {
		struct ruby_body body;
		struct ruby_collections collections;
	};
	struct ruby_entry entry;
	struct ruby_definition definition;
	struct ruby_string label;
};

_Static_assert(sizeof(struct views) <= FIELD_SIZE(struct walk, scratch), "views are in scratch");

/* A pointer to an environment points this far into it. */
#define ENVIRONMENT_START offsetof(struct ruby_environment, flags)

#define side_of(w) walk_side(w, OWNER_RUBY, struct side)
#define view(w, name) (&((struct views *)(w)->scratch)->name)
#define read_view(w, name, address) env_read(w, address, view(w, name), sizeof(*view(w, name)))

#define ruby_layout_of(w) walk_runtime_data(w, OWNER_RUBY, struct ruby_layout)
#define ruby_data_of(w) walk_runtime_data(w, OWNER_RUBY, struct ruby_data)

/* Moves from YJIT's code to the interpreter's function that entered it, and pushes no frame. */
int ruby_leave_yjit(struct walk *w);

/* Sets the walk's `gil` for the thread of `side->context`, unless the walk is late. */
int ruby_read_lock(struct walk *w);

INLINE bool ruby_in_interpreter(const struct walk *w, const struct ruby_layout *layout, u64 pc)
{
	return pc - walk_runtime_bias(w, OWNER_RUBY) - layout->text_start <
	       layout->text_end - layout->text_start;
}

INLINE struct side *ruby_enter(struct walk *w)
{
	if (walk_enter(w, OWNER_RUBY))
		*side_of(w) = (struct side){ 0 };
	return side_of(w);
}

INLINE bool ruby_is_plausible(const struct ruby_context *context)
{
	return (context->frame - context->stack) / 8 < context->stack_words &&
	       !(context->stack_words >> 32);
}
