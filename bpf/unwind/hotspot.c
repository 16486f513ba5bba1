// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * The step in HotSpot's code cache. Compiled methods, the interpreter and stubs all go by a rule.
 * A whole compiled frame has a fixed size and ends in a frame record. An interpreted frame has its
 * slots around the record that the frame pointer points to.
 *
 * Native code calls Java through the call stub, an ordinary frame that CFI takes over from.
 */
#include "unwind/hotspot_step.h"

#define RUN_LENGTH 32	   /* frames in one call */
#define HEAP_USAGE_WORDS 4 /* of a code heap's counters */

ASSERT_SHORT_LOOP(RUN_LENGTH);
ASSERT_SHORT_LOOP(HOTSPOT_MAX_HEAPS *HEAP_USAGE_WORDS);

INLINE struct hotspot_cursor *cursor_for(struct walk *w)
{
	struct hotspot_cursor *cursor = hotspot_cursor_of(w);

	if (walk_enter(w, OWNER_HOTSPOT))
		*cursor = (struct hotspot_cursor){ 0 };
	return cursor;
}

/* Leaves in `w->value` what a rule's `how` and `words` stand for. */
STEP int hotspot_evaluate(struct walk *w, u64 how, s64 words)
{
	u64 value;

	if (!w)
		return false;
	if (!how)
		return walk_stop(w, STOP_VM_TRANSITION);
	if (how & HOTSPOT_VIA_SLOT) {
		if (!walk_stack(w, walk_sp(w) + how % REG_COUNT * 8, &value))
			return walk_stack_failed(w);
	} else if (!walk_register(w, how, &value)) {
		return walk_stop(w, STOP_LOST_REGISTER);
	}
	value += words * 8;
	if (how & HOTSPOT_AT && !walk_stack(w, value, &value))
		return walk_stack_failed(w);
	w->value = value;
	return true;
}

/* The address of a value that is in memory, else the value. */
INLINE bool evaluate_address(struct walk *w, const struct hotspot_rule *rule, int value)
{
	u8 how = rule->how[value];

	return hotspot_evaluate(w, how ? (how & ~HOTSPOT_AT) | HOTSPOT_IS : 0, rule->words[value]);
}

INLINE bool evaluate(struct walk *w, const struct hotspot_rule *rule, int value)
{
#ifndef __bpf__
	static const char *const meanings[] = {
		[HOTSPOT_RETURN_ADDRESS] = "return address",
		[HOTSPOT_CALLER_SP] = "caller's " ARCH_SP_NAME,
		[HOTSPOT_CALLER_FP] = "saved " ARCH_FP_NAME,
		[HOTSPOT_METHOD] = "method",
	};

	if (rule->how[value] & HOTSPOT_AT && evaluate_address(w, rule, value))
		env_note(w, w->value, meanings[value]);
#endif
	return hotspot_evaluate(w, rule->how[value], rule->words[value]);
}

STEP u64 hotspot_thread(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	u64 thread;

	if (!vm)
		return 0;
	if (vm->thread_slot)
		return hotspot_word(w, w->at.tls + vm->thread_slot);
	return walk_register(w, HOTSPOT_THREAD_REGISTER, &thread) ? thread : 0;
}

/* Reads, as a walk stops or is deferred, what only this moment can tell. */
INLINE int note_moment(struct walk *w, const struct hotspot_tables *vm)
{
	struct hotspot_cursor *cursor = cursor_for(w);

	if (w->at.late || hotspot_is_unmounted(w))
		return 0;
	cursor->unload_count = hotspot_word(w, vm->unload_count) + 1;
	return hotspot_note_continuation(w);
}

/* The copy of the stack may point to code and classes that others have replaced since. */
INLINE void check_lateness(struct walk *w, const struct hotspot_tables *vm)
{
	struct hotspot_cursor *cursor = hotspot_cursor_of(w);

	cursor->epoch = 0;
	if ((cursor->unload_count ?: vm->settled_unload_count + 1) !=
	    (u32)hotspot_word(w, vm->unload_count) + 1)
		walk_stop(w, STOP_REMAPPED);
}

/* Pushes a compiled frame; a deoptimised one has its real pc in a slot. */
INLINE void push_compiled(struct walk *w, const struct hotspot_site *site, u16 flags)
{
	u64 pc = w->at.pc;

	if (site->original_pc) {
		env_note(w, walk_sp(w) + (site->original_pc - 1) * 8ULL,
			 "pc before deoptimisation");
		if (walk_stack(w, walk_sp(w) + (site->original_pc - 1) * 8ULL, &pc))
			w->at.exact = false;
	}
	hotspot_note_top(w);
	walk_push(w, OWNER_HOTSPOT, HOTSPOT_COMPILED | flags, pc, site->blob, site->identity);
}

/* The first guess at a method with no layout was wrong, or its stack is damaged. */
INLINE int reject_return_address(struct walk *w, const struct hotspot_site *site)
{
	return site->flags & SITE_UNRULED ? walk_defer(w, STOP_VM_FRAME)
					  : walk_stop(w, STOP_VM_FRAME);
}

/* Takes the compiled callers that are cached and in the stack window, with no call for each. */
STEP int hotspot_run(struct walk *w, u64 code_start, u64 code_size)
{
	struct hotspot_cursor *cursor;
	u64 pc, sp, depth;

	if (!w)
		return 0;
	cursor = hotspot_cursor_of(w);
	pc = w->at.pc;
	sp = walk_sp(w);
	depth = w->at.depth;
	if (w->at.stop || !depth || depth > WALK_MAX_FRAMES - RUN_LENGTH || sp & 7)
		return 0;
	for (u64 i = 0; i < RUN_LENGTH; i++) {
		s64 index = walk_cache_find(w, pc - 1);
		const struct walk_cache_entry *entry = walk_cache_at(w, index);
		const struct hotspot_site *site = (const struct hotspot_site *)entry->memo;
		u64 above = sp + (u16)site->rule.words[HOTSPOT_CALLER_SP] * 8ULL, tail;
		u64 offset = frame_return_slot_below(above) - w->window_start;
		u64 caller = walk_plain_address(w, walk_window_word(w, offset));
		u64 differs = (entry->owner ^ OWNER_HOTSPOT) | (site->epoch ^ cursor->epoch) |
			      ((site->flags & (SITE_STANDARD | SITE_EXACT)) ^ SITE_STANDARD) |
			      site->original_pc | (u64)index >> 63;

		OPAQUE(differs);
		if (differs || offset >= w->window_size || caller - code_start >= code_size)
			break;
		tail = walk_frame_tail(OWNER_HOTSPOT, HOTSPOT_COMPILED, site->identity, 0);
		walk_set_frame(w, depth++, pc, site->blob, tail);
		w->at.hash = walk_hash_frame(w->at.hash, pc, site->blob, tail);
		pc = caller;
		sp = above;
	}
	w->at.depth = depth;
	w->at.regs[REG_FP] = frame_record_below(sp);
	w->at.regs[REG_SP] = cursor->called_sp = sp;
	w->at.pc = pc;
	return 0;
}

/* Most frames are these: compiled, and whole. */
INLINE int step_standard(struct walk *w, const struct hotspot_tables *vm,
			 const struct hotspot_site *site, u16 flags)
{
	struct hotspot_cursor *cursor = hotspot_cursor_of(w);
	u64 sp = walk_sp(w) + site->rule.words[HOTSPOT_CALLER_SP] * 8LL, pc;

	if (cursor->chunk) {
		push_compiled(w, site, 0);
		return hotspot_return_frozen(w, frame_return_slot_below(sp), sp);
	}
	if (!hotspot_read_return(w, frame_return_slot_below(sp), &pc)) {
		push_compiled(w, site, flags);
		return walk_stack_failed(w);
	}
	if (!hotspot_is_code(vm, pc))
		return reject_return_address(w, site);
	push_compiled(w, site, flags);
	env_note(w, frame_return_slot_below(sp), "return address");
	env_note(w, frame_record_below(sp), "saved " ARCH_FP_NAME);
	walk_spill_register(w, REG_FP, frame_record_below(sp));
	cursor->called_sp = sp;
	walk_return(w, pc, sp);
	if (cursor->epoch && env_may_hurry(w))
		hotspot_run(w, vm->code_start, vm->code_end - vm->code_start);
	return 0;
}

#ifdef __bpf__
#define find_anchored_fp(w, vm, fp) false
#else
/* A walk that began with what /proc gives may lack it. The VM notes it at each call out of Java. */
static bool find_anchored_fp(struct walk *w, const struct hotspot_tables *vm, u64 *fp)
{
	u64 sp_pc_fp[3];

	if (w->at.late ||
	    !env_read(w, hotspot_thread(w) + vm->thread_anchor, sp_pc_fp, sizeof(sp_pc_fp)) ||
	    sp_pc_fp[0] != walk_sp(w))
		return false;
	*fp = sp_pc_fp[2];
	return true;
}
#endif

/* And these: interpreted, and whole. */
INLINE int step_built(struct walk *w, const struct hotspot_tables *vm, bool is_nested)
{
	struct hotspot_cursor *cursor = hotspot_cursor_of(w);
	u64 fp, method, sp, pc;

	if (!walk_register(w, REG_FP, &fp) && !find_anchored_fp(w, vm, &fp))
		return walk_stop(w, STOP_LOST_REGISTER);
	if (is_nested && !walk_stack(w, fp, &fp))
		return walk_stack_failed(w);
	if (fp < walk_sp(w) || fp & 7)
		return walk_stop(w, STOP_VM_FRAME);
	if (!walk_stack(w, METHOD_AT(fp), &method))
		return walk_stack_failed(w);
	env_note(w, METHOD_AT(fp), "method");
	if (!walk_stack(w, CALLER_SP_AT(fp), &sp))
		return walk_stack_failed(w);
	sp = hotspot_sp_above(fp + FRAME_RECORD_SIZE, sp);
	if (cursor->unpacking_sp != walk_sp(w) || !hotspot_push_unpacking(w, sp))
		hotspot_push_interpreted(w, method, fp, 0);
	if (w->at.stop)
		return 0;
	if (!hotspot_read_return(w, frame_return_slot(fp), &pc))
		return walk_stack_failed(w);
	if (!hotspot_is_code(vm, pc))
		return walk_stop(w, STOP_VM_FRAME);
	env_note(w, CALLER_SP_AT(fp), "caller's " ARCH_SP_NAME);
	env_note(w, fp, "saved " ARCH_FP_NAME);
	env_note(w, frame_return_slot(fp), "return address");
	walk_spill_register(w, REG_FP, fp);
	cursor->called_sp = sp;
	walk_return(w, pc, sp);
	if (!w->at.stop && cursor->method_epoch && cursor->unpacking_sp != sp && env_may_hurry(w))
		hotspot_run_interpreted(w);
	return 0;
}

/* False if the walk has stopped. */
INLINE bool push_by_kind(struct walk *w, const struct hotspot_site *site)
{
	if (site->flags & HOTSPOT_ROW_NO_FRAME)
		return true;
	if (site->kind == HOTSPOT_COMPILED) {
		push_compiled(w, site,
			      (site->flags & HOTSPOT_ROW_PARTIAL ? HOTSPOT_FRAME_PARTIAL : 0) |
				      (site->flags & SITE_UNRULED ? HOTSPOT_FRAME_UNRULED : 0));
	} else if (site->kind != HOTSPOT_INTERPRETED) {
		walk_push(w, OWNER_HOTSPOT,
			  site->kind == HOTSPOT_WRAPPER ? HOTSPOT_WRAPPER : HOTSPOT_STUB, w->at.pc,
			  site->blob, site->identity);
	} else if (site->rule.how[HOTSPOT_METHOD] && evaluate(w, &site->rule, HOTSPOT_METHOD)) {
		/* With no method, the frame is gone and the interpreter is on its way back. */
		hotspot_push_interpreted(w, w->value, 0, 0);
	}
	return !w->at.stop;
}

/* Any frame, by its rule. */
STEP int hotspot_step_by_rule(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	struct hotspot_site site;
	u64 pc, sp;

	if (!vm)
		return 0;
	/* Pushing an interpreted frame can evict the memo. */
	site = *hotspot_site_of(w);
	if (!push_by_kind(w, &site) || !evaluate(w, &site.rule, HOTSPOT_RETURN_ADDRESS))
		return 0;
	pc = walk_plain_address(w, w->value);
	if (!evaluate(w, &site.rule, HOTSPOT_CALLER_SP))
		return 0;
	sp = w->value;
	if (HOTSPOT_FRAMES_OVERLAP && site.kind == HOTSPOT_INTERPRETED)
		sp = hotspot_sp_above(walk_sp(w), sp);
	else if (w->at.exact ? sp + HOTSPOT_SP_SLACK < walk_sp(w) : sp <= walk_sp(w))
		return walk_stop(w, STOP_NO_PROGRESS);
	if (site.blob == vm->continuations.enter_blob && !hotspot_read_label(w))
		walk_mark_incomplete(w, w->at.late ? STOP_VM_TRANSITION : STOP_VM_READ);

	if (!site.rule.how[HOTSPOT_CALLER_FP] ||
	    !evaluate_address(w, &site.rule, HOTSPOT_CALLER_FP)) {
		walk_forget_registers(w, 1U << REG_FP);
	} else if (site.rule.how[HOTSPOT_CALLER_FP] & HOTSPOT_AT) {
		env_note(w, w->value, "saved " ARCH_FP_NAME);
		walk_spill_register(w, REG_FP, w->value);
	} else {
		walk_set_register(w, REG_FP, w->value);
	}

	if (!hotspot_is_code(vm, pc)) {
		/* Only stubs are called by native code. */
		if (site.kind != HOTSPOT_STUB)
			return walk_stop(w, STOP_VM_FRAME);
		walk_forget_registers(w, SAVED_MASK & ~(1U << REG_FP));
	} else if (site.kind == HOTSPOT_UNPACK) {
		hotspot_cursor_of(w)->unpacking_sp = sp;
	} else if (site.kind != HOTSPOT_STUB) {
		hotspot_cursor_of(w)->called_sp = sp;
	}
	return walk_jump(w, pc, sp);
}

/*
 * Native code has ended the walk. The VM keeps the last Java frame before every call out of Java,
 * so the walk goes on there, and says that frames are missing.
 */
STEP int hotspot_rescue(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	struct hotspot_cursor *cursor;
	u64 anchor = 0, sp, pc, fp;

	if (!vm)
		return 0;
	if (w->at.deferred && w->at.pc != w->at.retried_pc)
		return note_moment(w, vm);
	cursor = cursor_for(w);
	if (cursor->call_wrapper && walk_stack(w, cursor->call_wrapper, &anchor))
		anchor += vm->wrapper_anchor;
	else if (vm->thread_slot && !w->at.late && !cursor->top_depth)
		anchor = hotspot_thread(w) + vm->thread_anchor;
	/* A JavaFrameAnchor is the last sp, pc and fp. */
	if (cursor->chunk || !env_read(w, anchor, w->scratch, 3 * sizeof(u64)))
		return 0;
	sp = w->scratch[0];
	pc = w->scratch[1];
	fp = w->scratch[2];
	if (sp <= cursor->rescued_sp || sp <= cursor->called_sp ||
	    (!pc && !hotspot_read_return(w, frame_return_slot_below(sp), &pc)) ||
	    !hotspot_is_code(vm, pc))
		return 0;
	cursor->rescued_sp = sp;
	walk_mark_incomplete(w, w->at.stop);
	w->at.stop = STOP_NONE;
	w->at.deferred = false;
	walk_forget_registers(w, SAVED_MASK);
	/* The glue of a native method leaves its frame pointer out of the anchor. */
	if (fp)
		walk_set_register(w, REG_FP, fp);
	return walk_jump(w, pc, sp);
}

/*
 * Methods are freed only after a collection. Until the next, one that was found alive needs no
 * further read. Their epoch stays 0 for a VM that keeps no counters.
 */
STEP int hotspot_read_method_epoch(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	struct hotspot_cursor *cursor;

	if (!vm)
		return 0;
	cursor = hotspot_cursor_of(w);
	cursor->has_method_epoch = true;
	cursor->is_unloading = (u32)hotspot_word(w, vm->unload_count) != vm->settled_unload_count;
	if (vm->is_quiet && !cursor->is_unloading)
		w->at.lasting |= 1U << OWNER_HOTSPOT;
	if (vm->compile_count)
		cursor->method_epoch = (u32)hotspot_word(w, vm->collection_count) + 1;
	return 0;
}

/* The same for code. Its epoch also changes whenever code is made or freed. */
STEP int hotspot_read_epoch(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	u64 mixed;

	if (!vm)
		return 0;
	hotspot_cursor_of(w)->has_epoch = true;
	if (!env_read(w, vm->compile_count, &mixed, sizeof(mixed)))
		return 0;
	mixed = walk_mix(walk_mix(0, mixed), hotspot_cursor_of(w)->method_epoch);
	for (u64 i = 0; i < HOTSPOT_MAX_HEAPS && vm->heaps[i].usage; i++) {
		if (!env_read(w, vm->heaps[i].usage, w->scratch, HEAP_USAGE_WORDS * sizeof(u64)))
			return 0;
		for (u64 j = 0; j < HEAP_USAGE_WORDS; j++)
			mixed = walk_mix(mixed, w->scratch[j]);
	}
	hotspot_cursor_of(w)->epoch = mixed >> 32;
	return 0;
}

/* The VM never frees this code. */
INLINE bool site_is_permanent(const struct walk *w, const struct hotspot_tables *vm,
			      const struct hotspot_site *site)
{
	return site->kind == HOTSPOT_INTERPRETED || site->kind == HOTSPOT_THAW ||
	       w->at.pc == vm->call_stub_return;
}

/* Whether the memo still holds: the VM frees code, and puts other code in its place. */
INLINE bool site_holds(struct walk *w, const struct hotspot_tables *vm,
		       const struct hotspot_site *site)
{
	struct hotspot_cursor *cursor = hotspot_cursor_of(w);

	if (!site->kind || !(site->flags & SITE_EXACT) != !w->at.exact)
		return false;
	if (site_is_permanent(w, vm, site))
		return true;
	/* A layout may have come since, and it matters unless Java was called from here. */
	if (site->flags & SITE_UNRULED && (w->at.exact || cursor->called_sp != walk_sp(w)))
		return false;
	if (site->epoch == cursor->epoch && cursor->epoch)
		return true;
	return hotspot_read_block(w, vm, site->blob) &&
	       hotspot_block_identity(w, vm) == site->identity;
}

/*
 * Native code that was left by its frame pointer does not tell its caller's sp. That is no loss to
 * a rule that counts from the frame pointer, and the glue of a native method keeps one too.
 */
INLINE bool do_without_sp(struct walk *w, const struct hotspot_site *site)
{
	u64 fp;

	if (site->rule.how[HOTSPOT_RETURN_ADDRESS] == (HOTSPOT_AT | REG_FP))
		return true;
	if (site->kind != HOTSPOT_WRAPPER || !walk_register(w, REG_FP, &fp))
		return false;
	walk_set_register(w, REG_SP, fp - site->rule.words[HOTSPOT_CALLER_FP] * 8LL);
	return true;
}

INLINE int step(struct walk *w, const struct hotspot_tables *vm)
{
	struct hotspot_cursor *cursor = cursor_for(w);
	struct hotspot_site *site;
	u64 fp;

	if (w->at.late)
		check_lateness(w, vm);
	else if (!cursor->has_method_epoch)
		hotspot_read_method_epoch(w);
	site = hotspot_site_of(w);
	if (!w->at.late && !cursor->has_epoch && !site_is_permanent(w, vm, site))
		hotspot_read_epoch(w);
	if (w->at.stop || (!site_holds(w, vm, site) && !hotspot_learn(w)))
		return 0;
	site->epoch = cursor->epoch;
	if (!walk_sp_is_exact(w) && !do_without_sp(w, site))
		return walk_stop(w, STOP_NO_RULE);

	if (site->flags & SITE_STANDARD) {
		bool wanted = site->flags & SITE_UNRULED && cursor->called_sp != walk_sp(w);

		return step_standard(w, vm, site, wanted ? HOTSPOT_FRAME_UNRULED : 0);
	}
	if (cursor->chunk)
		return site->kind == HOTSPOT_INTERPRETED ? hotspot_step_frozen_interpreted(w)
							 : hotspot_skip_frozen_stub(w);
	if (site->flags & SITE_BUILT)
		return step_built(w, vm, site->flags & HOTSPOT_ROW_NESTED);
	if (site->kind == HOTSPOT_THAW)
		return hotspot_step_thaw(w);
	if (w->at.pc == vm->call_stub_return && walk_register(w, REG_FP, &fp)) {
		cursor->call_wrapper = fp + HOTSPOT_CALL_WRAPPER_SLOT * 8LL;
		env_note(w, cursor->call_wrapper, "call wrapper");
	}
	return hotspot_step_by_rule(w);
}

STEP int hotspot_step(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;

	if (!vm)
		return w ? walk_defer(w, STOP_VM_NOT_READY) : 0;
	step(w, vm);
	return w->at.stop ? note_moment(w, vm) : 0;
}
