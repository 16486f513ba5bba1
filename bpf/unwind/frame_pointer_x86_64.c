// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Frames of code that has no rule, by x86-64's frame pointer convention:
 *
 *   rbp + 8  return address
 *   rbp      caller's rbp
 */
#include "unwind/step.h"

#define MAX_FRAME_SIZE (1 << 20) /* an rbp further above rsp is taken to hold something else */
#define LOOK_AHEAD 2		 /* instructions */

/* The first bytes of instructions, read as little-endian numbers. */
#define PUSH_RBP 0x55
#define POP_RBP 0x5d
#define LEAVE 0xc9
#define RET 0xc3
#define RET_N 0xc2
#define JMP 0xe9
#define JMP_SHORT 0xeb
#define JCC 0x800f	/* with the condition in the low half of its second byte */
#define DEC_R8 0xc8ff49 /* with 0 to 7 added to its third byte, for r8 to r15 */
#define ENDBR64 0xfa1e0ff3
#define MOV_RBP_RSP 0xe58948
#define MOV_RBP_RSP_REVERSED 0xec8b48 /* the same instruction, in its other encoding */

INLINE bool is_mov_rbp_rsp(u32 code)
{
	return (code & 0xffffff) == MOV_RBP_RSP || (code & 0xffffff) == MOV_RBP_RSP_REVERSED;
}

INLINE bool enters_or_returns(u64 code)
{
	return (u8)code == RET || (u8)code == RET_N ||
	       ((u8)code == PUSH_RBP && is_mov_rbp_rsp(code >> 8));
}

/* How far on the next instruction is, if this one is known to leave the frame alone; or else 0. */
INLINE s64 distance_to_next(u64 code)
{
	if ((u8)code == JMP_SHORT)
		return 2 + (s8)(code >> 8);
	if ((u8)code == JMP)
		return 5 + (s64)(s32)(code >> 8);
	if ((code & 0xf0ff) == JCC)
		return 6;
	return (code & 0xf8ffff) == DEC_R8 ? 3 : 0;
}

/*
 * How many words a running function has above its return address; -1 if its frame is built. A JIT
 * may jump before it builds the frame, and count or branch between its removal and the return.
 */
INLINE int words_pushed(struct walk *w)
{
	u64 code = 0, pc = w->at.pc;
	u8 before = 0;

	if (!env_read(w, pc, &code, sizeof(code)))
		return -1;
	if (enters_or_returns(code) || (u32)code == ENDBR64)
		return 0;
	if (is_mov_rbp_rsp(code) || (u8)code == JMP)
		env_read(w, pc - 1, &before, sizeof(before));
	if (is_mov_rbp_rsp(code))
		return before == PUSH_RBP ? 1 : -1;
	if (before == POP_RBP || before == LEAVE)
		return 0;
	for (int i = 0; i < LOOK_AHEAD; i++) {
		s64 distance = distance_to_next(code);

		pc += distance;
		if (!distance || !env_read(w, pc, &code, sizeof(code)))
			break;
		if (enters_or_returns(code))
			return 0;
	}
	return -1;
}

INLINE int leave_unbuilt_frame(struct walk *w, u64 slot)
{
	u64 pc;

	if (!walk_stack(w, slot, &pc))
		return walk_stack_failed(w);
	env_note(w, slot, "return address");
	return walk_return(w, pc, slot + 8);
}

STEP u64 frame_pointer_base(struct walk *w)
{
	int pushed = w && w->at.exact ? words_pushed(w) : -1;

	return pushed < 0 ? frame_base(REG_FP, 16) : frame_base(REG_SP, pushed * 8 + 8);
}

STEP int frame_pointer_unwind(struct walk *w, u64 base)
{
	bool any_stack;
	u64 fp, pc;

	if (!w)
		return 0;
	any_stack = walk_here(w)->rule.kind == CFI_SWITCH;
	if (base >> 32 == REG_SP)
		return leave_unbuilt_frame(w, walk_sp(w) + (u32)base - 8);
	if (!walk_register(w, REG_FP, &fp) || !fp || fp & 7 ||
	    (!any_stack && fp - walk_sp(w) > MAX_FRAME_SIZE))
		return walk_stop(w, STOP_NO_RULE);
	if (!walk_stack(w, fp + 8, &pc))
		return walk_stack_failed(w);
	env_note(w, fp, "saved rbp");
	env_note(w, fp + 8, "return address");
	/* Go keeps a goroutine of the thread in r14 throughout. */
	walk_forget_registers(w, SAVED_MASK & ~((u32)any_stack << REG_14));
	walk_spill_register(w, REG_FP, fp);
	return walk_jump(w, pc, fp + 16);
}
