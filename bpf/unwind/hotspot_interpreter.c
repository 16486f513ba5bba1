// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* An interpreted frame's method, its place in the bytecodes, and its fingerprints. */
#include "unwind/hotspot_step.h"

/* In a ConstMethod, three u16 lie side by side: the code's size, the name and the signature. */
#define SIZE_NAME_AND_SIGNATURE ((1ULL << 3 * 16) - 1)

ASSERT_SHORT_LOOP(HOTSPOT_LASTING_LOADERS);

#ifndef __bpf__
/* A slot that holds less than this, either way, counts words and is no address. */
#define RELATIVE_LIMIT (1ULL << 20)

/* From JDK 21 on, some slots hold a count of words from fp, so that frames can be moved. */
static void describe_slot(struct walk *w, u64 fp, s64 slot, const char *meaning, bool is_pointer)
{
	u64 address = fp + slot * 8, stored;

	if (is_pointer && walk_stack(w, address, &stored) && stored &&
	    stored + RELATIVE_LIMIT < 2 * RELATIVE_LIMIT)
		env_note_relative(w, address, meaning, fp + stored * 8);
	else
		env_note(w, address, meaning);
}

static void describe_frame(struct walk *w, const struct hotspot_method_offsets *at, u64 fp)
{
	describe_slot(w, fp, HOTSPOT_LAST_SP_SLOT, "last sp", true);
	if (at->locals_slot == HOTSPOT_LOCALS_SLOT)
		describe_slot(w, fp, HOTSPOT_MIRROR_SLOT, "class mirror", false);
	describe_slot(w, fp, HOTSPOT_PROFILE_SLOT(at->locals_slot), "method data pointer", false);
	describe_slot(w, fp, at->locals_slot + 1, "constant pool cache", false);
	describe_slot(w, fp, at->locals_slot, "locals", true);
	describe_slot(w, fp, at->bcp_slot, "bytecode pointer", false);
	describe_slot(w, fp, at->bcp_slot - 1, "top of monitors", true);
}
#else
#define describe_frame(w, at, fp) ((void)0)
#endif

STEP int hotspot_fingerprint_class(struct walk *w, u64 pool)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	u64 class, loader, name, header;

	if (!vm)
		return false;
	class = hotspot_word(w, pool + vm->method.pool_holder);
	if (!class || !env_read(w, class, w->scratch, HOTSPOT_CLASS_BYTES))
		return false;
	loader = hotspot_scratch(w, vm->method.class_loader);
	name = hotspot_scratch(w, vm->method.class_name);
	w->value = 0;
	for (u64 i = 0; loader && i < HOTSPOT_LASTING_LOADERS; i++) {
		if (loader == vm->method.lasting_loaders[i])
			return true;
	}
	header = hotspot_word(w, name);
	w->value = hotspot_fingerprint(name, header & vm->method.symbol_mask);
	return header != 0;
}

/* The index of the running bytecode in the `size` at `code`, or -1. */
INLINE s64 find_bci(struct walk *w, const struct hotspot_tables *vm, u64 fp, u64 code, u64 size)
{
	u64 bcp;

	if (!size)
		return 0;
	/* The slot is written only before a call. */
	if (w->at.exact && walk_register(w, HOTSPOT_BCP_REGISTER, &bcp) && bcp - code < size)
		return (s64)(bcp - code);
	if (!walk_stack(w, fp + vm->method.bcp_slot * 8LL, &bcp))
		return w->at.exact ? 0 : -1;
	if (bcp - code < size)
		return (s64)(bcp - code);
	if (w->at.exact)
		return 0;
	/* JDK 8 turns the slot into an index while it collects garbage. */
	return bcp < size ? (s64)bcp : -1;
}

/* What is known of a method. Only that of a class that is never unloaded outlasts a step. */
struct method_memo {
	u64 const_method;
	u32 fingerprint, class_fingerprint;
	u32 epoch;
	u16 code_size;
	bool lasting;
};

_Static_assert(sizeof(struct method_memo) <= FIELD_SIZE(struct walk_cache_entry, memo),
	       "it must fit a memo");

INLINE bool read_method(struct walk *w, const struct hotspot_tables *vm, u64 method,
			struct method_memo *memo)
{
	struct hotspot_cursor *cursor = hotspot_cursor_of(w);
	u64 pool, sizes;
	u32 fingerprint;

	memo->const_method = hotspot_word(w, method + vm->method.const_method);
	if (!env_read(w, memo->const_method, w->scratch, HOTSPOT_CONST_METHOD_BYTES))
		return false;
	pool = hotspot_scratch(w, vm->method.pool);
	sizes = hotspot_scratch(w, vm->method.code_size) & SIZE_NAME_AND_SIGNATURE;
	fingerprint = hotspot_fingerprint(pool, sizes);
	memo->code_size = sizes;
	/* A redefinition frees methods even of a lasting class. */
	if (memo->lasting && memo->fingerprint == fingerprint)
		return true;
	memo->lasting = false;
	if (pool != cursor->pool || !pool) {
		if (!hotspot_fingerprint_class(w, pool))
			return false;
		cursor->pool = pool;
		cursor->class_fingerprint = w->value;
	}
	memo->fingerprint = fingerprint;
	memo->class_fingerprint = cursor->class_fingerprint;
	memo->lasting = !cursor->class_fingerprint;
	return true;
}

STEP int hotspot_push_interpreted(struct walk *w, u64 method, u64 fp, s64 bci)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	struct method_memo *memo;
	u32 epoch;

	if (!vm)
		return 0;
	if (!method || method & 7 || method >> BEYOND_USER_SPACE)
		return walk_stop(w, STOP_VM_FRAME);
	epoch = hotspot_cursor_of(w)->method_epoch;
	memo = (struct method_memo *)walk_memo(w, method);
	if ((!memo->lasting || !epoch || memo->epoch != epoch) && !read_method(w, vm, method, memo))
		return walk_defer(w, STOP_VM_READ);
	memo->epoch = epoch;
	if (fp)
		bci = find_bci(w, vm, fp, memo->const_method + vm->method.bytecodes,
			       memo->code_size);
	if (bci < 0) {
		memo->lasting = false;
		return walk_stop(w, STOP_VM_FRAME);
	}
	if (fp)
		describe_frame(w, &vm->method, fp);
	hotspot_note_top(w);
	walk_push(w, OWNER_HOTSPOT, HOTSPOT_INTERPRETED, method,
		  (u64)memo->class_fingerprint << 32 | bci, memo->fingerprint);
	return 0;
}

/*
 * Deoptimisation first pushes empty interpreter frames, and then fills them from an array, which
 * begins with the innermost. Until it lets go of that, their slots may hold anything.
 */
STEP int hotspot_push_unpacking(struct walk *w, u64 caller_sp)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	const struct hotspot_unpacking *at;
	struct hotspot_cursor *cursor;
	u64 thread, array, element;
	s32 bci;

	if (!vm)
		return false;
	at = &vm->unpacking;
	cursor = hotspot_cursor_of(w);
	thread = hotspot_thread(w);
	if (w->at.late || !thread || !at->thread_array) {
		walk_stop(w, STOP_VM_TRANSITION);
		return true;
	}
	array = hotspot_word(w, thread + at->thread_array);
	if (!array)
		return false;
	element = array + at->array_elements + (u64)cursor->unpacked * at->element_size;
	bci = (s32)hotspot_word(w, element + at->element_bci);
	/* It is negative while a synchronised method takes its lock. */
	hotspot_push_interpreted(w, hotspot_word(w, element + at->element_method), 0,
				 bci < 0 ? 0 : bci);
	if (!w->at.stop && ++cursor->unpacked < (u32)hotspot_word(w, array + at->array_count))
		cursor->unpacking_sp = caller_sp;
	return true;
}

/* What a step does for a whole frame in the stack window, whose method's memo holds. */
INLINE bool take_plain_frame(struct walk *w, s64 bcp_at, u64 bytecodes_at)
{
	struct hotspot_cursor *cursor = hotspot_cursor_of(w);
	u64 slot = w->at.regs[REG_FP] - w->window_start, fp = walk_window_word(w, slot);
	u64 at = fp - w->window_start, method = walk_window_word(w, METHOD_AT(at));
	u64 sp = hotspot_sp_above(fp + FRAME_RECORD_SIZE, walk_window_word(w, CALLER_SP_AT(at)));
	u64 pc = walk_plain_address(w, walk_window_word(w, frame_return_slot(at)));
	s64 index = walk_cache_find(w, WALK_MEMO_KEY(method));
	const struct method_memo *memo = (const void *)walk_cache_at(w, index)->memo;
	u64 bci = walk_window_word(w, at + bcp_at) - memo->const_method - bytecodes_at;

	if (index < 0 || slot >= w->window_size || at + bcp_at >= w->window_size ||
	    frame_return_slot(at) >= w->window_size || fp & 7 || fp < walk_sp(w) ||
	    sp <= walk_sp(w) || !memo->lasting || memo->epoch != cursor->method_epoch ||
	    bci >= memo->code_size)
		return false;
	walk_push(w, OWNER_HOTSPOT, HOTSPOT_INTERPRETED, method, bci, memo->fingerprint);
	w->at.regs[REG_FP] = fp;
	w->at.regs[REG_SP] = cursor->called_sp = sp;
	w->at.pc = pc;
	return true;
}

/* What every turn of a run needs. */
struct run {
	u64 code_start, code_size;
	s64 bcp_at;
	u64 bytecodes_at;
	u64 built_pc; /* the last return address into a whole interpreter frame */
};

#define run_of(w) ((struct run *)(w)->scratch)

INLINE bool is_in_built_frame(struct walk *w)
{
	s64 found = walk_cache_find(w, w->at.pc - 1);
	const struct walk_cache_entry *entry = walk_cache_at(w, found);
	const struct hotspot_site *site = (const struct hotspot_site *)entry->memo;

	return found >= 0 && entry->owner == OWNER_HOTSPOT &&
	       (site->flags & (SITE_BUILT | SITE_EXACT | HOTSPOT_ROW_NESTED)) == SITE_BUILT;
}

/* The interpreter has only a few return addresses, so most frames have that of the last. */
ENV_HOT_LOOP_BODY(run_interpreted, w, index)
{
	struct run *run = run_of(w);

	if (w->at.pc != run->built_pc && !is_in_built_frame(w))
		return 1;
	run->built_pc = w->at.pc;
	if (!take_plain_frame(w, run->bcp_at, run->bytecodes_at))
		return 1;
	if (w->at.pc - run->code_start >= run->code_size)
		walk_stop(w, STOP_VM_FRAME);
	return w->at.stop;
}

STEP int hotspot_run_interpreted(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;

	if (!vm)
		return 0;
	*run_of(w) = (struct run){ vm->code_start, vm->code_end - vm->code_start,
				   vm->method.bcp_slot * 8LL, vm->method.bytecodes, 0 };
	env_loop(w, WALK_MAX_FRAMES, run_interpreted);
	return 0;
}
