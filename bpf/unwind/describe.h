/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What a sample says of its walk, whether the kernel took it or the host. */
#pragma once

#include "events.h"
#include "unwind/step.h"

#define NEVER_ZERO (1ULL << 63) /* set in hashes and keys, where 0 means none */

/* The hash under which the frames of a finished walk are sent. */
INLINE u64 stack_hash(const struct walk *w)
{
	return walk_mix(w->at.hash, walk_outcome(&w->at)) | NEVER_ZERO;
}

/* Copies the walk's result into the sample. A stack with no frame at least shows its pc. */
INLINE void describe_walk(const struct walk *w, struct sample_event *sample)
{
	sample->stop = walk_outcome(&w->at);
	sample->generation = w->at.depth && !(w->tables.generation & GENERATION_NO_TABLES)
				     ? w->tables.generation
				     : 0;
	sample->label = w->at.label;
	sample->hash = stack_hash(w);
	sample->depth = w->at.depth;
	sample->leaf = w->frames[0];
	if (!w->at.depth && sample->stop != STOP_ROOT) {
		sample->leaf = (struct frame){ .address = w->at.pc, .flags = FRAME_EXACT };
		sample->depth = 1;
	}
}
