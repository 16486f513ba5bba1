/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Reads a fiber's own stack, each end of which is copied in one piece:
 *
 *   values                   top                      end
 *   | environments -->       | <-- control frames     |
 *
 * The environment of a closure has moved to the heap.
 */
#pragma once

#include "unwind/ruby_step.h"

enum ruby_span {
	FRAME_SPAN,
	VALUE_SPAN,
};

/* Makes the span of control frames begin with this one. */
int ruby_load_frames(struct walk *w, u64 frame);
/* Puts an environment in view that the span lacks. That moves to it only if `may_move` is set. */
int ruby_load_environment(struct walk *w, u64 address, u64 may_move);

INLINE const void *ruby_span_at(const struct walk *w, enum ruby_span span, u64 offset)
{
	OPAQUE(offset);
	return (const u8 *)w->span_words[span] + (offset & (WALK_SPAN_SIZE - 8));
}

INLINE bool ruby_view_frame(struct walk *w, u64 address)
{
	const struct walk_span *span = &w->spans[FRAME_SPAN];
	const struct ruby_control_frame *frame;

	if (address - span->start >= span->reach && !ruby_load_frames(w, address))
		return false;
	frame = ruby_span_at(w, FRAME_SPAN, address - span->start);
	view(w, frame)->pc = frame->pc;
	view(w, frame)->iseq = frame->iseq;
	view(w, frame)->environment = frame->environment;
	return true;
}

INLINE bool ruby_view_from_span(struct walk *w, u64 address)
{
	u64 offset = address - w->spans[VALUE_SPAN].start;

	if (offset >= w->spans[VALUE_SPAN].reach)
		return false;
	*view(w, environment) =
		*(const struct ruby_environment *)ruby_span_at(w, VALUE_SPAN, offset);
	return true;
}

/* A control frame's own environment. Each lies below the last, so the span follows them. */
INLINE bool ruby_view_environment(struct walk *w, u64 pointer)
{
	return ruby_view_from_span(w, pointer - ENVIRONMENT_START) ||
	       ruby_load_environment(w, pointer - ENVIRONMENT_START, true);
}

/* The one around the environment in view, which may lie anywhere. */
INLINE bool ruby_view_outer_environment(struct walk *w)
{
	u64 address = (view(w, environment)->outer & ~3ULL) - ENVIRONMENT_START;

	return ruby_view_from_span(w, address) || ruby_load_environment(w, address, false);
}
