/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* What a sample says and carries of its walk, whether the kernel took it or the host. */
#pragma once

#include "events.h"
#include "unwind/step.h"

#include ARCH_HEADER(go_arguments.h)

#define NEVER_ZERO (1ULL << 63) /* set in hashes and keys, where 0 means none */

#define COPY_WITHOUT_TOP (64 << 10)  /* bytes that are copied of a stack whose top is unknown */
#define STACK_SIZE_LIMIT (256 << 20) /* a top further above sp belongs to another stack */

_Static_assert(COPY_WITHOUT_TOP < STACK_COPY_BLOCKS * READ_BLOCK_SIZE &&
		       STACK_COPY_BLOCKS * READ_BLOCK_SIZE < STACK_SIZE_LIMIT,
	       "only the number of blocks may cut a copy short");

/* The main stack ends at the program's arguments, and another thread's at its TLS block. */
INLINE u64 stack_top_given(const struct walk *w, u64 main_top)
{
	u64 sp = walk_sp(w);

	if (main_top - sp < STACK_SIZE_LIMIT)
		return main_top + 8;
	return w->at.tls - sp < STACK_SIZE_LIMIT ? w->at.tls : sp + COPY_WITHOUT_TOP;
}

/* Reads a register that a frame has saved, so that the state no longer points to the stack. */
INLINE void walk_fetch_register(struct walk *w, u64 reg)
{
	u64 value;

	OPAQUE(reg);
	reg %= REG_COUNT;
	if (walk_register(w, reg, &value))
		walk_set_register(w, reg, value);
	else
		walk_forget_registers(w, 1U << reg);
}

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
	sample->tls = w->at.tls;
	if (!GO_ALWAYS_USES_TLS && sample->flags & SAMPLE_OFF_CPU &&
	    (w->at.known & ~w->at.spilled) >> GO_GOROUTINE_REGISTER & 1)
		sample->goroutine = w->at.regs[GO_GOROUTINE_REGISTER];
	sample->gil = w->at.gil;
	sample->hash = stack_hash(w);
	sample->depth = w->at.depth;
	sample->leaf = w->frames[0];
	if (!w->at.depth && sample->stop != STOP_ROOT) {
		sample->leaf = (struct frame){ .address = w->at.pc, .flags = FRAME_EXACT };
		sample->depth = 1;
	}
}
