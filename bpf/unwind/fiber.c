// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Where a fiber's stack ends. Nothing calls a fiber's first function, so in place of a return
 * address it has what the library left there: zero, rubbish, or a function that is to run next. A
 * wrong rule finds such words too, so each case needs evidence.
 */
#include "unwind/step.h"

#include ARCH_HEADER(native_step.h)

#define LOWEST_CODE (64 << 10) /* the kernel's usual vm.mmap_min_addr */
#define TOP_DISTANCE 64	       /* from a page's edge to the top of a stack that has its own pages */

/* The rule by which the walk left its last frame, if that is a native frame and it has one. */
INLINE const struct cfi_rule *last_rule(struct walk *w, bool *was_running)
{
	u64 last = w->at.depth - 1ULL;
	const struct frame *frame;
	int index;

	OPAQUE(last);
	if (w->at.exact || last >= WALK_MAX_FRAMES)
		return NULL;
	frame = &w->frames[last];
	if (frame->owner != OWNER_NATIVE || frame->kind != NATIVE_DESCRIBED)
		return NULL;
	*was_running = frame->flags & FRAME_EXACT;
	index = walk_find_code(w, frame_instruction(frame));
	return index < 0 ? NULL : &walk_cache_at(w, index)->rule;
}

STEP int fiber_ends_outside_code(struct walk *w)
{
	const struct cfi_rule *rule;
	bool was_running;

	if (!w)
		return false;
	/* An address at which code could be may be new code, until the host has looked. */
	if (w->at.pc >= LOWEST_CODE && w->at.pc % INSTRUCTION_ALIGNMENT == 0 &&
	    !(w->at.pc >> ARCH_ADDRESS_BITS) && w->at.pc != w->at.retried_pc)
		return false;
	rule = last_rule(w, &was_running);
	if (!rule)
		return false;
	if (rule->flags & CFI_MAY_BE_ENTRY)
		return true;
	/* Wrong rules are mostly those of leaves, and seldom lead to the very top of a stack. */
	return !w->at.pc && !was_running && rule->kind == CFI_OFFSET &&
	       walk_sp(w) % ARCH_CALL_ALIGNMENT == 0 &&
	       (walk_sp(w) + TOP_DISTANCE) % READ_BLOCK_SIZE <= TOP_DISTANCE + ARCH_CALL_ALIGNMENT;
}

/* Runtimes and debuggers also fake calls, but into the middle of a function. */
STEP int fiber_ends_without_call(struct walk *w)
{
	const struct cfi_rule *rule;
	bool was_running;
	int index;

	if (!w || walk_sp(w) % ARCH_CALL_ALIGNMENT)
		return false;
	rule = &walk_here(w)->rule;
	if (rule->kind == CFI_ROOT || rule->kind == CFI_SIGNAL)
		return false;
	rule = last_rule(w, &was_running);
	if (!rule || rule->kind == CFI_NONE)
		return false;
	index = walk_find_code(w, w->at.pc);
	/* A new process has no tables to look in, so the host decides. */
	if (index < 0) {
		walk_defer(w, STOP_UNKNOWN_CODE);
		return true;
	}
	rule = &walk_cache_at(w, index)->rule;
	return rule->kind == CFI_ROOT || rule->kind == CFI_UNSUPPORTED || cfi_rule_is_entry(rule);
}
