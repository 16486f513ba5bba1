// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Frames of code that has no rule, by arm64's frame pointer convention:
 *
 *   x29 + 8  return address
 *   x29      caller's x29
 *
 * A leaf never makes that record, and other functions lack it in their prologues and epilogues.
 * Their return address is then in the link register, and x29 would skip their caller. So in running
 * code the instructions that follow are read, until one of them shows which case it is.
 *
 * The record may lie anywhere in its frame, so it does not give the caller's sp: see
 * walk_sp_is_exact().
 */
#include "unwind/step.h"

#include ARCH_HEADER(native_step.h)

#define MAX_FRAME_SIZE (1 << 20) /* an x29 further above sp is taken to hold something else */
#define LOOK_AHEAD 256		 /* instructions */

/* The results of frame_pointer_base(), besides one that counts from sp. */
#define BY_RECORD frame_base(REG_FP, FRAME_RECORD_SIZE)
#define BY_LINK_REGISTER frame_base(REG_LR, 0)
#define NOT_KNOWN frame_base(REG_COUNT, 0)

#define RD(word) ((word)&31)
#define RN(word) ((word) >> 5 & 31)
#define RT2(word) ((word) >> 10 & 31)
#define SIGNED_BITS(word, lowest, count)                                                           \
	((s64)((u64)(word) << (64 - (lowest) - (count))) >> (64 - (count)))
#define LOAD_BIT (1U << 22)

struct look_ahead {
	u64 pc;
	u64 exit; /* the furthest target of a conditional branch, by which a loop may be left */
	u64 base;
	u32 word;
	u32 moves_sp;
};

/* It lies at the end of the scratch words, since the step of a runtime may be using the first. */
INLINE struct look_ahead *look_ahead_of(struct walk *w)
{
	return (struct look_ahead *)(w->scratch + ARRAY_SIZE(w->scratch)) - 1;
}

/* ldp or stp of whole registers. */
INLINE bool is_pair(u32 word)
{
	return (word & 0xfe000000) == 0xa8000000;
}

/* ldr or str of a whole register. */
INLINE bool is_single(u32 word)
{
	return (word & 0xfe800000) == 0xf8000000;
}

INLINE bool may_move_sp(u32 word)
{
	if ((word & 0x3a000000) == 0x28000000) /* any pair, with an index before or after */
		return RN(word) == REG_SP && word >> 23 & 1;
	if ((word & 0x3b200400) == 0x38000400) /* any single register, likewise */
		return RN(word) == REG_SP;
	return RD(word) == REG_SP && ((word & 0xbc000000) == 0x90000000 || /* add, sub or and */
				      (word & 0xbfe00000) == 0x8b200000);
}

/* What an instruction shows about the frame at the start of the look, or 0. */
INLINE u64 base_shown_by(u32 word, bool moves_sp)
{
	bool moves_link = (is_pair(word) && RT2(word) == REG_LR) ||
			  ((is_pair(word) || is_single(word)) && RD(word) == REG_LR);

	if (is_call_instruction(word) || (word & 0xffc003ff) == 0x910003bf) /* mov sp, x29 */
		return BY_RECORD;
	if ((word & 0xfffff000) == 0xd65f0000) /* ret */
		return moves_sp ? BY_LINK_REGISTER : frame_base(REG_SP, 0);
	if ((word & 0xffc003ff) == 0x910003fd) /* add x29, sp, #N */
		return BY_LINK_REGISTER;
	if (!moves_link || (RN(word) != REG_SP && RN(word) != REG_FP))
		return 0;
	if (is_pair(word) && RD(word) == REG_FP)
		return word & LOAD_BIT ? BY_RECORD : BY_LINK_REGISTER;
	/* The link register is saved without a record, or else is a variable. */
	return word & LOAD_BIT && RN(word) == REG_SP ? NOT_KNOWN : 0;
}

ENV_LOOP_BODY(look_at_instruction, w, index)
{
	struct look_ahead *look = look_ahead_of(w);
	u64 pc = look->pc, target = 0;
	u32 word;

	if (!env_read(w, pc, &look->word, sizeof(look->word)))
		return 1;
	word = look->word;
	look->base = base_shown_by(word, look->moves_sp);
	/* Nothing follows br, brk or udf. */
	if (look->base || (word & 0xfe000000) == 0xd6000000 || (word & 0xffe00000) == 0xd4200000 ||
	    word <= 0xffff)
		return 1;
	look->moves_sp |= may_move_sp(word);
	look->pc = pc + sizeof(word);
	if ((word & 0xfc000000) == 0x14000000) { /* b */
		target = pc + SIGNED_BITS(word, 0, 26) * sizeof(word);
		look->pc = target <= pc && look->exit > pc ? look->exit : target;
		look->exit = 0;
		return 0;
	}
	if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) /* b.cc, cbz */
		target = pc + SIGNED_BITS(word, 5, 19) * sizeof(word);
	else if ((word & 0x7e000000) == 0x36000000) /* tbz */
		target = pc + SIGNED_BITS(word, 5, 14) * sizeof(word);
	if (target > look->exit)
		look->exit = target;
	return 0;
}

/* A function that has made its record, and has called nothing since, has the same address twice. */
INLINE bool record_holds_link_register(struct walk *w)
{
	u64 fp, link, saved;

	return walk_register(w, REG_FP, &fp) && walk_register(w, REG_LR, &link) &&
	       walk_stack(w, frame_return_slot(fp), &saved) &&
	       walk_plain_address(w, link) == walk_plain_address(w, saved);
}

STEP u64 frame_pointer_base(struct walk *w)
{
	struct look_ahead *look;

	if (!w || !w->at.exact)
		return BY_RECORD;
	look = look_ahead_of(w);
	*look = (struct look_ahead){ .pc = w->at.pc };
	env_loop(w, LOOK_AHEAD, look_at_instruction);
	if (look->base)
		return look->base;
	return record_holds_link_register(w) ? BY_RECORD : NOT_KNOWN;
}

INLINE int leave_by_link_register(struct walk *w, bool is_sp_exact)
{
	u64 pc;

	if (!walk_register(w, REG_LR, &pc))
		return walk_stop(w, STOP_NO_RULE);
	walk_jump(w, pc, walk_sp(w));
	if (!is_sp_exact)
		walk_forget_registers(w, 1U << REG_SP);
	return 0;
}

STEP int frame_pointer_unwind(struct walk *w, u64 base)
{
	bool any_stack;
	u64 fp, pc;

	if (!w)
		return 0;
	any_stack = walk_here(w)->rule.kind == CFI_SWITCH;
	if (base >> 32 == REG_SP || base == BY_LINK_REGISTER)
		return leave_by_link_register(w, base != BY_LINK_REGISTER);
	if (base != BY_RECORD || !walk_register(w, REG_FP, &fp))
		return walk_stop(w, STOP_NO_RULE);
	fp = arch_untagged(fp);
	/* Go keeps its records just below sp. */
	if (!fp || fp & 7 || (!any_stack && fp + sizeof(u64) - walk_sp(w) > MAX_FRAME_SIZE))
		return walk_stop(w, STOP_NO_RULE);
	if (!walk_stack(w, frame_return_slot(fp), &pc))
		return walk_stack_failed(w);
	env_note(w, fp, "saved x29");
	env_note(w, frame_return_slot(fp), "return address");
	/* Go keeps a goroutine of the thread in x28 throughout. */
	walk_forget_registers(w, SAVED_MASK & ~((u32)any_stack << REG_X(28)));
	walk_spill_register(w, REG_FP, fp);
	walk_jump(w, pc, fp + FRAME_RECORD_SIZE);
	walk_forget_registers(w, 1U << REG_SP);
	return 0;
}
