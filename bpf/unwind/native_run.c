// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * The fast way through native frames whose rules are plain and cached. It gives what native_step()
 * gives, without a call for each frame: with the kernel's return-address mitigations, the calls
 * would cost more than the frames.
 */
#include "unwind/step.h"

#define RUN_LENGTH 32 /* frames in one call */

ASSERT_SHORT_LOOP(RUN_LENGTH);

INLINE void spill_saved(struct walk *w, const struct walk_cache_entry *entry, u64 cfa)
{
	u64 saved = (u64)entry->tag << SAVED_LOWEST;

	if (!saved)
		return;
	cfa += arch_saved_origin(&entry->rule);
#pragma GCC unroll 32
	for (int i = 0; i < SAVED_COUNT; i++) {
		u64 *reg = &w->at.regs[SAVED_REGISTER(i)], chosen = saved >> SAVED_REGISTER(i) & 1;

		OPAQUE(chosen);
		*reg ^= (*reg ^ (cfa + entry->rule.saved[i] * 8LL)) & -chosen;
	}
	w->at.known |= saved;
	w->at.spilled |= saved;
}

INLINE bool take_plain_step(struct walk *w, const struct walk_cache_entry *entry)
{
	u64 cfa = walk_sp(w), pc;

	if (!walk_sp_is_exact(w))
		return false;
	if (entry->rule.cfa_register != REG_SP && !walk_register(w, REG_FP, &cfa))
		return false;
	cfa += entry->rule.offset;
	if (cfa <= walk_sp(w) || !walk_stack(w, arch_return_slot(&entry->rule, cfa), &pc))
		return false;
	walk_push(w, OWNER_NATIVE, 0, w->at.pc, 0, 0);
	spill_saved(w, entry, cfa);
	walk_jump(w, pc, cfa);
	return true;
}

/* An aligned word of the stack, if the window has it. */
INLINE bool read_window(const struct walk *w, u64 address, u64 *value)
{
	u64 offset = address - w->window_start;

	*value = walk_window_word(w, offset);
	return (offset | address << 61) < w->window_size;
}

/* False unless it is known, and the window has it if it was saved. */
INLINE bool read_frame_pointer(const struct walk *w, u64 *value)
{
	return (w->at.known & w->at.spilled) >> REG_FP & 1 &&
	       read_window(w, w->at.regs[REG_FP], value);
}

/*
 * Only the first step may call a function. The loop leaves anything unusual to the next run, so its
 * state stays in registers, and the verifier has few ways through it.
 */
STEP int native_run(struct walk *w)
{
	u64 tail = walk_frame_tail(OWNER_NATIVE, 0, 0, 0), pc, sp, depth;

	if (!w || !take_plain_step(w, walk_here(w)))
		return false;
	pc = w->at.pc;
	sp = walk_sp(w);
	depth = w->at.depth;
	if (depth > WALK_MAX_FRAMES - RUN_LENGTH)
		return true;
	for (u64 taken = 0; taken < RUN_LENGTH; taken++) {
		s64 index = walk_cache_find(w, pc - 1);
		const struct walk_cache_entry *entry = walk_cache_at(w, index);
		u64 cfa = sp, caller;

		if (index < 0 || entry->flags != RANGE_PLAIN ||
		    (entry->rule.cfa_register != REG_SP && !read_frame_pointer(w, &cfa)))
			break;
		cfa += entry->rule.offset;
		if (cfa <= sp || !read_window(w, arch_return_slot(&entry->rule, cfa), &caller))
			break;
		walk_set_frame(w, depth++, pc, 0, tail);
		w->at.hash = walk_hash_frame(w->at.hash, pc, 0, tail);
		spill_saved(w, entry, cfa);
		pc = walk_plain_address(w, caller);
		sp = cfa;
	}
	w->at.depth = depth;
	walk_jump(w, pc, sp);
	return true;
}
