// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Native frames, by the rules that the loader made from CFI. */
#include "unwind/step.h"

#include ARCH_HEADER(native_step.h)

#include ARCH_HEADER(injected_call.h)

#define KEPT_FRAME_LIMIT (128 << 10) /* a base further above sp has been overwritten after all */
/* Frames, up to one that has its return address in a scratch register. */
#define SUBROUTINE_DEPTH 4
#define UNKNOWN_FRAME_LIMIT (1 << 20) /* the size of a frame that has no rule */

/* The interrupted code may be on another stack, and all its registers are in the ucontext. */
INLINE int leave_signal_frame(struct walk *w, u64 context)
{
	u64 pc, sp;

	if (!walk_stack(w, arch_signal_register(context, REG_SP), &sp) ||
	    !walk_stack(w, arch_signal_pc(context), &pc))
		return walk_stack_failed(w);
	env_note(w, arch_signal_register(context, REG_SP), "interrupted " ARCH_SP_NAME);
	env_note(w, arch_signal_pc(context), "interrupted " ARCH_PC_NAME);
	walk_jump(w, pc, sp);
#pragma GCC unroll 32
	for (int reg = 0; reg < REG_COUNT; reg++) {
		if (reg != REG_SP)
			walk_spill_register(w, reg, arch_signal_register(context, reg));
	}
	w->at.exact = true;
	return 0;
}

/* The rules that few frames have. */
INLINE int unwind_rare(struct walk *w, const struct cfi_rule *rule)
{
	switch (rule->kind) {
	case CFI_ROOT:
		return walk_stop(w, STOP_ROOT);
	case CFI_SIGNAL:
		return leave_signal_frame(w, walk_sp(w) + rule->offset);
	case CFI_INJECTED:
		return leave_injected_call(w, rule);
	case CFI_CGO_CALL:
		return native_leave_cgo_call(w, rule->offset, rule->addend);
	case CFI_GOROUTINE:
		return native_resume_goroutine(w, rule->offset, rule->addend);
	case CFI_NONE:
	case CFI_SWITCH:
		return frame_pointer_unwind(w, frame_pointer_base(w));
	default:
		return walk_stop(w, STOP_UNSUPPORTED_RULE);
	}
}

INLINE bool has_cfa(enum cfi_kind kind)
{
	return kind == CFI_OFFSET || kind == CFI_DEREF || kind == CFI_REALIGNED ||
	       kind == CFI_PLT || kind == CFI_INDEXED;
}

/*
 * Assembly may keep its frame's address in a scratch register while it calls its own subroutines.
 * They must then leave that register alone, so it still has the value that was sampled.
 */
INLINE bool read_base(struct walk *w, u32 reg, u64 *base)
{
	u32 kept = w->at.exact ? 0 : 1U << reg & ~SAVED_MASK;

	w->at.known |= kept;
	return walk_register(w, reg, base) && (!kept || *base - walk_sp(w) < KEPT_FRAME_LIMIT);
}

/*
 * It is mostly running code that has its return address in a register. But assembly may also keep
 * it there while it calls, in a saved register or in one that its subroutines leave alone. The
 * latter still has the value that was sampled.
 */
INLINE bool read_return_register(struct walk *w, u32 reg, u64 *pc)
{
	if (w->at.exact || !arch_outlasts_call(reg))
		return walk_register(w, reg, pc) && w->at.exact;
	if (!(SAVED_MASK >> reg & 1) && w->at.depth <= SUBROUTINE_DEPTH &&
	    !(w->at.spilled >> reg & 1))
		w->at.known |= 1U << reg;
	return walk_register(w, reg, pc) && walk_plain_address(w, *pc) != w->at.pc &&
	       !code_lacks_call_before(w, walk_plain_address(w, *pc), false);
}

/*
 * A callee without a rule has left the frame pointer, but no exact sp. A frame that has a record
 * of its own is then found from that. It must have room above the callee's.
 */
INLINE bool recover_sp(struct walk *w, const struct cfi_rule *rule, u64 *sp)
{
	s64 record_at = arch_saved_origin(rule) + rule->saved[0] * 8LL;
	u64 record;

	if (rule->saved[0] <= CFI_SAME || arch_returns_by_register(rule) ||
	    frame_return_slot(record_at) != arch_return_slot(rule, 0) ||
	    !walk_register(w, REG_FP, &record))
		return false;
	*sp = arch_untagged(record) - record_at - rule->offset;
	return *sp - walk_sp(w) < UNKNOWN_FRAME_LIMIT && *sp % ARCH_CALL_ALIGNMENT == 0;
}

INLINE int unwind(struct walk *w)
{
	const struct cfi_rule *rule = &walk_here(w)->rule;
	u64 base = walk_sp(w), cfa, pc, index;

	if (!has_cfa(rule->kind))
		return unwind_rare(w, rule);
	if (rule->kind == CFI_PLT) {
		cfa = arch_plt_cfa(rule, w->at.pc, base);
	} else {
		if (rule->cfa_register != REG_SP && !read_base(w, rule->cfa_register, &base))
			return walk_stop(w, STOP_LOST_REGISTER);
		if (rule->cfa_register == REG_SP && !walk_sp_is_exact(w) &&
		    !recover_sp(w, rule, &base))
			return walk_stop(w, STOP_NO_RULE);
		cfa = arch_untagged(base) + rule->offset;
		if (rule->kind == CFI_INDEXED) {
			if (!walk_register(w, rule->other_register, &index))
				return walk_stop(w, STOP_LOST_REGISTER);
			cfa += index * sizeof(u64);
		}
		if (rule->kind != CFI_OFFSET) {
			env_note(w, cfa, "caller's stack pointer");
			if (!walk_stack(w, cfa, &cfa))
				return walk_stack_failed(w);
			cfa += rule->addend;
		}
	}

	if (arch_returns_by_register(rule)) {
		/* Then sp need not rise. */
		if (!read_return_register(w, arch_return_register(rule), &pc))
			return walk_stop(w, STOP_LOST_REGISTER);
	} else if (cfa <= walk_sp(w) && !(rule->flags & CFI_OTHER_STACK)) {
		return walk_stop(w, STOP_NO_PROGRESS);
	} else if (!walk_stack(w, arch_return_slot(rule, cfa), &pc)) {
		return walk_stack_failed(w);
	} else {
		env_note(w, arch_return_slot(rule, cfa), "return address");
	}
	walk_restore_registers(w, rule, rule->kind == CFI_REALIGNED ? base : cfa);
	return walk_jump(w, pc, cfa);
}

STEP int native_unwind(struct walk *w)
{
	return w ? unwind(w) : 0;
}

/* Where a frame pointer fails in JIT code, the JIT may by now have described that code. */
INLINE int step_without_rule(struct walk *w)
{
	u64 hash = w->at.hash, base = frame_pointer_base(w);
	u32 depth = w->at.depth;
	u8 flags = walk_here(w)->flags;
	bool guessed;

	if (flags & RANGE_OPAQUE)
		walk_mark_incomplete(w, STOP_NO_RULE);
	guessed = (flags & (RANGE_JIT | RANGE_OPAQUE)) == RANGE_JIT;
	walk_push(w, OWNER_NATIVE, guessed * NATIVE_GUESSED, w->at.pc, guessed * base, 0);
	frame_pointer_unwind(w, base);
	if (w->at.stop == STOP_NO_RULE && flags & RANGE_JIT && w->at.pc != w->at.retried_pc) {
		w->at.hash = hash;
		w->at.depth = depth;
		w->at.deferred = true;
	}
	return 0;
}

/* Notes a frame that switches coroutines, for the runtime. False if it has no callers just now. */
INLINE bool pass_switch(struct walk *w, enum switch_phase phase)
{
	if (phase == SWITCH_MOVING)
		return w->at.switch_phase == SWITCH_ARRIVING;
	/* The call that began as a leaving is under way until the end of the switch. */
	if (phase > w->at.switch_phase)
		w->at.switch_phase = phase;
	w->at.switch_sp = walk_sp(w);
	return true;
}

STEP int native_step(struct walk *w)
{
	const struct cfi_rule *rule;
	bool derived;

	if (!w)
		return 0;
	if (walk_here(w)->flags & RANGE_NO_CALL && fiber_ends_without_call(w))
		return walk_stop(w, STOP_ROOT);
	rule = &walk_here(w)->rule;
	if (rule->kind == CFI_NONE)
		return step_without_rule(w);
	if (rule->kind == CFI_SWAP || rule->kind == CFI_LEAP)
		return native_enter_context(w);
	if (rule->kind == CFI_LANDING)
		return native_land(w);
	/* A signal trampoline is returned to at its first byte, so no call precedes it. */
	if (rule->kind == CFI_SIGNAL)
		w->at.exact = true;
	derived = walk_here(w)->flags & RANGE_DERIVED;
	walk_push(w, OWNER_NATIVE, derived * NATIVE_DERIVED, w->at.pc,
		  derived * frame_base(rule->cfa_register, rule->offset), 0);
	if (rule->flags & CFI_SWITCHING && !pass_switch(w, rule->addend))
		return walk_stop(w, STOP_VM_TRANSITION);
	return unwind(w);
}
