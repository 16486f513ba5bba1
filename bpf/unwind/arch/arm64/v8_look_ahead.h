/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Tells whether running V8 code has its frame, from what it will do next. Code that goes on to
 * build a frame, or to return without taking one down, has none, and the link register holds its
 * return address. Code that goes on to call, or to take down a frame, has one. All paths from an
 * instruction agree on that, so one is followed.
 */
#pragma once

#include "v8.h"

enum v8_verdict {
	V8_UNDECIDED,
	V8_IS_LOST,    /* the path ends where nothing can be told */
	V8_HAS_FRAME,  /* or, as in a bytecode's return, it runs on one and will take it down */
	V8_WILL_BUILD, /* it has none yet, and `sp` is where its frame record will be */
	V8_RETURNS_BY_LINK, /* it has none, and `sp` is the caller's */
	V8_HAS_PUSHED_LINK, /* it has none, and its return address is at `slot` */
};

struct v8_look {
	u64 pc, sp;
	u64 range;		/* enum v8_range */
	u64 verdict;		/* enum v8_verdict */
	u64 other_pc, other_sp; /* of the last branch's other way, or 0 */
	u64 after_call;		/* how many more instructions count after a call, or 0 before one */
	u64 has_looped;
	u64 sp_is_lost;
	u64 slot;
};

/* Code without a frame pushes the link register around a write barrier, and pops it this soon. */
#define V8_POP_REACH 6

#define V8_FIELD(word, lowest, count) ((word) >> (lowest) & ((1U << (count)) - 1))
#define V8_SIGNED_FIELD(word, lowest, count)                                                       \
	((s64)((u64)(word) << (64 - (lowest) - (count))) >> (64 - (count)))
#define V8_RD(word) V8_FIELD(word, 0, 5)
#define V8_RN(word) V8_FIELD(word, 5, 5)
#define V8_RT2(word) V8_FIELD(word, 10, 5)

#define V8_IS_B(word) ((word) >> 26 == 0x05)
#define V8_IS_BR(word) (((word)&0xfffffc1f) == 0xd61f0000)
#define V8_IS_RET(word) ((word) >> 16 == 0xd65f)
#define V8_IS_TRAP(word) ((word) >> 24 == 0xd4 || !(word) || (word) == V8_PADDING)
#define V8_IS_PAIR(word) (((word)&0x3a000000) == 0x28000000)	    /* ldp, stp */
#define V8_IS_INDEXED(word) (((word)&0x3b200400) == 0x38000400)	    /* ldr, str with write-back */
#define V8_IS_WORD_ACCESS(word) (((word)&0xff800000) == 0xf9000000) /* ldr, str xt, [xn, #N] */
#define V8_IS_ADD_OR_SUB(word) (((word)&0xbf800000) == 0x91000000)  /* with a constant */
#define V8_MOVES_SP_BY_REGISTER(word) (((word)&0xbfe0001f) == 0x8b20001f)
#define V8_IS_MOV_FROM_LINK(word) (((word)&0xffffffe0) == 0xaa1e03e0)
#define V8_IS_MOV_TO_LINK(word) (((word)&0xffe0ffff) == 0xaa0003fe)
#define V8_IS_ADR_TO_LINK(word) (((word)&0x9f00001f) == 0x1000001e)
#define V8_IS_LOAD_OF_FP(word) (((word)&0xffc0001f) == 0xf940001d)
#define V8_IS_LOAD(word) V8_FIELD(word, 22, 1)
#define V8_IS_VECTOR(word) V8_FIELD(word, 26, 1)
#define V8_PAIR_POST_INDEX 1
#define V8_PAIR_OFFSET 2

#define V8_TAIL_CALL 0xd61f0220 /* br x17. A switch takes another register. */

INLINE void v8_look_go_back(struct v8_look *look)
{
	if (!look->other_pc)
		look->verdict = V8_IS_LOST;
	look->pc = look->other_pc;
	look->sp = look->other_sp;
	look->other_pc = 0;
}

/* Generated code has a frame but in its first and last instructions, whatever it does with x30. */
INLINE void v8_look_at_link(struct v8_look *look, bool is_load, u64 base, u64 slot)
{
	if (look->range == V8_RANGE_GENERATED || (is_load && base != REG_SP))
		look->verdict = V8_HAS_FRAME;
	else if (is_load)
		look->verdict = look->sp_is_lost ? V8_IS_LOST : V8_HAS_PUSHED_LINK;
	else
		look->verdict = V8_RETURNS_BY_LINK;
	look->slot = slot;
}

INLINE void v8_look_at_pair(struct v8_look *look, u32 word)
{
	u64 mode = V8_FIELD(word, 23, 2), size = word >> (V8_IS_VECTOR(word) ? 30 : 31);
	u64 offset = (u64)V8_SIGNED_FIELD(word, 15, 7) << (2 + size);
	u64 address = look->sp + (mode == V8_PAIR_POST_INDEX ? 0 : offset);

	if (V8_RN(word) == REG_SP && mode != V8_PAIR_OFFSET)
		look->sp += offset;
	if (V8_IS_VECTOR(word))
		return;
	if (V8_RD(word) == REG_FP && V8_IS_LOAD(word))
		look->verdict = V8_HAS_FRAME;
	else if (V8_RD(word) == REG_LR || (V8_RT2(word) == REG_LR && V8_RD(word) != REG_FP))
		v8_look_at_link(look, V8_IS_LOAD(word), V8_RN(word),
				address + (V8_RD(word) == REG_LR ? 0 : 8));
}

INLINE void v8_look_at_sum(struct v8_look *look, u32 word)
{
	u64 amount = (u64)V8_FIELD(word, 10, 12) << 12 * V8_FIELD(word, 22, 1);

	if (V8_RD(word) != REG_SP && V8_RD(word) != REG_FP)
		return;
	look->sp += V8_FIELD(word, 30, 1) ? -amount : amount;
	if (V8_RD(word) == REG_FP)
		look->verdict = V8_RN(word) == REG_SP ? V8_WILL_BUILD : V8_HAS_FRAME;
	else if (V8_RN(word) == REG_FP)
		look->verdict = V8_HAS_FRAME;
	else if (V8_RN(word) != REG_SP)
		look->sp_is_lost = true;
}

INLINE void v8_look_at_data(struct v8_look *look, u32 word)
{
	if (V8_IS_PAIR(word))
		v8_look_at_pair(look, word);
	else if (V8_IS_ADD_OR_SUB(word))
		v8_look_at_sum(look, word);
	else if (V8_IS_INDEXED(word) && V8_RN(word) == REG_SP)
		look->sp += V8_SIGNED_FIELD(word, 12, 9);
	else if (V8_MOVES_SP_BY_REGISTER(word))
		look->sp_is_lost = true;
	else if (V8_IS_WORD_ACCESS(word) && V8_RD(word) == REG_LR)
		v8_look_at_link(look, V8_IS_LOAD(word), V8_RN(word),
				look->sp + 8ULL * V8_FIELD(word, 10, 12));
	else if (V8_IS_MOV_FROM_LINK(word))
		v8_look_at_link(look, false, REG_SP, 0);
	else if (V8_IS_MOV_TO_LINK(word) || V8_IS_ADR_TO_LINK(word) || V8_IS_LOAD_OF_FP(word))
		look->verdict = V8_HAS_FRAME;
	else if (word == V8_FAR_JUMP_LOAD && look->range == V8_RANGE_WASM)
		look->verdict = V8_RETURNS_BY_LINK;
}

/* A branch is not taken until the path has looped. Then `coin` decides, so that it gets out. */
INLINE void v8_look_at_branch(struct v8_look *look, u64 target, bool coin)
{
	bool is_taken = coin && look->has_looped && target > look->pc;

	look->other_pc = is_taken ? look->pc : target;
	look->other_sp = look->sp;
	if (is_taken)
		look->pc = target;
}

/* Generated code jumps to builtins with its frame and without, so those jumps tell nothing. */
INLINE void v8_look_at_jump(struct v8_look *look, u32 word, u64 address)
{
	u64 target = address + V8_SIGNED_FIELD(word, 0, 26) * V8_INSTRUCTION_SIZE;

	if (look->range == V8_RANGE_GENERATED &&
	    (V8_IS_BR(word) || (target ^ address) >= V8_CHUNK_SIZE)) {
		v8_look_go_back(look);
	} else if (V8_IS_B(word)) {
		look->has_looped |= target <= address;
		look->pc = target;
	} else if (word == V8_TAIL_CALL) {
		look->verdict = V8_RETURNS_BY_LINK;
	} else if (look->other_pc || look->range == V8_RANGE_WASM) {
		v8_look_go_back(look);
	}
	/* Otherwise it is a switch in a builtin, and one of its cases follows. */
}

/* Follows the instruction at `look->pc`. `turn` counts those before it. */
INLINE void v8_look_at(struct v8_look *look, u32 word, u64 turn)
{
	u64 address = look->pc;
	s64 distance = v8_branch_distance(word);
	bool is_call = V8_IS_BL(word) || V8_IS_BLR(word), is_jump = V8_IS_B(word) || V8_IS_BR(word);

	look->pc += V8_INSTRUCTION_SIZE;
	if (look->after_call == V8_POP_REACH && V8_IS_TRAP(word) && look->other_pc) {
		/* A call that throws needs no frame. */
		look->after_call = 0;
		v8_look_go_back(look);
	} else if (look->after_call) {
		v8_look_at_data(look, word);
		if (look->verdict != V8_HAS_PUSHED_LINK &&
		    (look->verdict || !--look->after_call || is_call || is_jump || distance ||
		     V8_IS_RET(word) || V8_IS_TRAP(word)))
			look->verdict = V8_HAS_FRAME;
	} else if (is_call) {
		look->after_call = V8_POP_REACH;
	} else if (is_jump) {
		v8_look_at_jump(look, word, address);
	} else if (distance) {
		v8_look_at_branch(look, address + distance, turn * turn * HASH_GOLDEN_RATIO >> 63);
	} else if (V8_IS_RET(word)) {
		look->verdict = V8_RETURNS_BY_LINK;
	} else if (V8_IS_TRAP(word)) {
		v8_look_go_back(look);
	} else {
		v8_look_at_data(look, word);
	}
}
