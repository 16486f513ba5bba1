// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * The layout of a compiled frame at a pc, on arm64. Its CodeInfo gives the size of the whole frame
 * and the registers in it, and the instructions before the pc tell how much of that is built:
 *
 *   CFA - 8      return address
 *   below it     the other saved registers, the highest number first
 *   CFA - size   method
 *
 * One instruction makes the frame, and the one before `ret` removes it. No saved register changes
 * before the return address, which comes last, is stored.
 */
#include "unwind/art_step.h"

#define INSTRUCTION_SIZE 4
#define STACK_ALIGNMENT 16

#define RET 0xd65f03c0
#define THREAD_REGISTER REG_X(19) /* only a JNI stub saves it */

#define PROLOGUE_LIMIT 24  /* instructions */
#define JNI_STUB_LIMIT 256 /* instructions */

/* Kinds of instruction: a mask, and what the bits under it are. */
#define SUB_SP 0xffc003ff, 0xd10003ff		/* sub sp, sp, #N */
#define ADD_SP 0xffc003ff, 0x910003ff		/* add sp, sp, #N */
#define PUSH_METHOD 0xffe00fff, 0xf8000fe0	/* str x0, [sp, #-N]! */
#define PUSH_METHOD_PAIR 0xffc003ff, 0xa98003e0 /* stp x0, xN, [sp, #-N]! */
#define STORE_METHOD 0xffffffff, 0xf90003e0	/* str x0, [sp] */
#define STORE_LR 0xffc0001f, 0xf900001e		/* str x30, [xN, #N] */
#define STORE_LR_PAIR 0xff407c00, 0xa9007800	/* stp xN, x30, [xN, #N], with or without ! */
#define LOAD_SCRATCH 0xffc0001e, 0xf9400010	/* ldr x16 or x17, [xN, #N] */
#define JUMP_BY_SCRATCH 0xffffffdf, 0xd61f0200	/* br x16 or x17 */

INLINE bool is(u32 code, u32 mask, u32 bits)
{
	return (code & mask) == bits;
}

INLINE u32 read_code(struct walk *w, u64 address)
{
	if (env_read(w, address, &w->value, INSTRUCTION_SIZE))
		return w->value;
	art_cursor_of(w)->read_failed = true;
	return 0;
}

/* What is known of a frame from the instructions so far. It lies in the walk's scratch. */
struct progress {
	s64 height;
	u64 saved; /* a bit for each register in the whole frame */
	u64 has_return_address;
	u64 is_stub; /* it may lower sp further for the arguments of a C function */
};

#define progress_of(w) ((struct progress *)(w)->scratch)

ENV_LOOP_BODY(follow_frame_code, w, index)
{
	struct art_cursor *cursor = art_cursor_of(w);
	struct progress *progress = progress_of(w);
	struct art_site *site = art_site_of(w);
	bool is_built = site->frame_size && progress->has_return_address;
	u32 code;

	if (cursor->at >= w->at.pc || (index >= PROLOGUE_LIMIT && !progress->is_stub))
		return 1;
	code = read_code(w, cursor->at);
	cursor->at += INSTRUCTION_SIZE;
	site->has_method |= is(code, STORE_METHOD);
	if (is_built && !progress->is_stub)
		return site->has_method;
	if (is(code, PUSH_METHOD) || is(code, PUSH_METHOD_PAIR)) {
		progress->height = site->frame_size;
		site->has_method = true;
	} else if (is(code, SUB_SP)) {
		progress->height += code >> 10 & 0xfff;
	} else if (is(code, ADD_SP)) {
		/* The code after a stub's return is branched to, with the whole frame. */
		progress->height -= code >> 10 & 0xfff;
		if (progress->height < site->frame_size)
			progress->height = site->frame_size;
	}
	progress->has_return_address |= is(code, STORE_LR) || is(code, STORE_LR_PAIR);
	/* Baseline code with no frame makes one for a moment, when it asks to be optimized. */
	progress->has_return_address &= progress->height != 0;
	return 0;
}

/* Reads the numbers that art.h describes. */
INLINE void read_code_info(struct walk *w, struct art_site *site)
{
	u64 info = walk_read_word(w, site->code - read_code(w, site->code - ART_HEADER_SIZE));
	bool is_long = (info >> 4 & 15) > ART_LARGEST_SHORT_NUMBER;
	bool is_bare = art_is_bare_stub_info(info);
	u64 saved = is_bare ? 0 : (u32)(info >> (is_long ? 32 : 24));

	art_cursor_of(w)->read_failed |= !is_bare && !art_is_method_info(info);
	site->frame_size = (is_long ? (u8)(info >> 24) : info >> 4 & 15) * STACK_ALIGNMENT;
	*progress_of(w) = (struct progress){ .saved = site->frame_size ? saved : 0,
					     .is_stub = is_bare || saved >> THREAD_REGISTER & 1 };
}

INLINE void place_registers(struct cfi_rule *rule, u64 saved)
{
	s64 slot = -1;

	rule->ra_register = 0;
	rule->return_at = -(s32)sizeof(u64);
#pragma GCC unroll 32
	for (int reg = REG_FP; reg >= SAVED_LOWEST; reg--) {
		s64 is_saved = -(s64)(saved >> reg & 1);

		OPAQUE(is_saved);
		slot += is_saved;
		rule->saved[reg == REG_FP ? 0 : 1 + reg - SAVED_LOWEST] =
			(s8)((slot & is_saved) | (CFI_SAME & ~is_saved));
	}
}

STEP int art_read_frame_layout(struct walk *w)
{
	const struct progress *progress;
	struct art_cursor *cursor;
	struct art_site *site;
	struct cfi_rule *rule;

	if (!w)
		return false;
	cursor = art_cursor_of(w);
	site = art_site_of(w);
	rule = &walk_here(w)->rule;
	progress = progress_of(w);
	*rule = (struct cfi_rule){
		.kind = CFI_OFFSET,
		.cfa_register = REG_SP,
		.ra_register = 1 + REG_LR,
		.saved = { [0 ... SAVED_COUNT - 1] = CFI_SAME },
	};
	cursor->read_failed = false;
	if (w->at.exact && read_code(w, w->at.pc) == RET)
		return true;
	read_code_info(w, site);
	cursor->at = site->code;
	env_loop(w, JNI_STUB_LIMIT, follow_frame_code);
	site->has_method &= site->frame_size != 0;
	rule->offset = (s32)progress->height;
	if (progress->has_return_address)
		place_registers(rule, progress->saved);
	if (cursor->read_failed)
		return false;
	/* An unknown prologue, or a stub that is too long, has left the rest of the way unread. */
	if (cursor->at < w->at.pc && progress->is_stub)
		return false;
	if (progress->has_return_address)
		return progress->height >= site->frame_size;
	return cursor->at >= w->at.pc || !site->frame_size;
}

/* A trampoline loads an address, in one step or two, and jumps there. */
STEP int art_leave_trampoline(struct walk *w)
{
	u64 at, pc;

	if (!w || !w->at.exact)
		return false;
	at = w->at.pc;
	for (int i = 0; i < 2; i++)
		at += is(read_code(w, at), LOAD_SCRATCH) ? INSTRUCTION_SIZE : 0;
	if (!is(read_code(w, at), JUMP_BY_SCRATCH) ||
	    !is(read_code(w, at - INSTRUCTION_SIZE), LOAD_SCRATCH) ||
	    !walk_register(w, REG_LR, &pc))
		return false;
	walk_return(w, pc, walk_sp(w));
	return true;
}
