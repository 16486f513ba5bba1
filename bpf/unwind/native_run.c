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

STEP int native_run(struct walk *w)
{
	const struct walk_cache_entry *entry;

	if (!w)
		return false;
	entry = walk_here(w);
	for (u64 taken = 0; taken < RUN_LENGTH; taken++) {
		s64 index;

		if (!take_plain_step(w, entry))
			return taken > 0;
		index = walk_cache_find(w, w->at.pc - 1);
		entry = walk_cache_at(w, index);
		if (index < 0 || entry->flags != RANGE_PLAIN)
			break;
	}
	return true;
}
