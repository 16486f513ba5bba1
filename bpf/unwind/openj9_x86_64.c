// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * OpenJ9 on x86-64: the edges of compiled frames (X86PrivateLinkage.cpp, AMD64JNILinkage.cpp), and
 * the return addresses that calls leave on the Java stack.
 */
#include "unwind/openj9_step.h"

#define GLUE_SLOTS 40	   /* the most that the glue pushes */
#define PROLOGUE_BYTES 192 /* from a method's start to where it makes its frame */
#define SNIPPET_BYTES 96
#define CALL_OUT_BYTES 512 /* from a JNI call's pushes to the pc that they hold */

#define SCRATCH_FRAME_SIZE 47 /* the word of `w->scratch` with the size that is looked for */

ASSERT_SHORT_LOOP(GLUE_SLOTS);
_Static_assert(PROLOGUE_BYTES <= 256 &&
		       OPENJ9_BODY_BYTES + PROLOGUE_BYTES <= SCRATCH_FRAME_SIZE * SLOT &&
		       SCRATCH_FRAME_SIZE * SLOT < FIELD_SIZE(struct walk, scratch),
	       "a prologue is read into scratch behind its body, and a u8 bounds an offset in it");

#define CALL 0xe8
#define JUMP 0xe9
#define SHORT_JUMP 0xeb
#define PUSH_NUMBER 0x68
#define LOAD_EDI 0xbf
#define RETURN 0xc3
#define REX_W 0x48
#define ARITHMETIC_8_BITS 0x83
#define ARITHMETIC_32_BITS 0x81
#define SUB_FROM_RSP 0xec /* the ModRM byte after either */

/* The first bytes of `code` are `call *OPERAND`: the opcode ff, and a ModRM byte with 2 in `reg`.
 */
#define IS_INDIRECT_CALL(code) (((code)&0x38ff) == 0x10ff)
/* Its first five bytes are `push 0`, with a 32-bit number. */
#define IS_PUSH_ZERO(code) (((code)&0xffffffffffULL) == PUSH_NUMBER)

#define prologue_of(w) ((u8 *)&(w)->scratch[OPENJ9_BODY_BYTES / sizeof(u64)])

/* Leaves the position after `sub rsp, size` in `value`. */
ENV_LOOP_BODY(find_allocation, w, index)
{
	u64 at = index, size = w->scratch[SCRATCH_FRAME_SIZE];
	const u8 *code;

	OPAQUE(at);
	code = prologue_of(w) + (u8)at;
	if (at >= PROLOGUE_BYTES - 7 || code[0] != REX_W || code[2] != SUB_FROM_RSP ||
	    code[3] != (u8)size)
		return 0;
	if (code[1] == ARITHMETIC_8_BITS)
		w->value = at + 4;
	else if (code[1] == ARITHMETIC_32_BITS)
		w->value = at + 7;
	return w->value != 0;
}

/* The first instruction that has the frame, or 0. */
STEP u64 openj9_prologue_end(struct walk *w, u64 start, u64 size)
{
	if (!w || !env_read(w, start, prologue_of(w), PROLOGUE_BYTES))
		return 0;
	w->value = 0;
	w->scratch[SCRATCH_FRAME_SIZE] = size;
	env_loop(w, PROLOGUE_BYTES, find_allocation);
	return w->value ? start + w->value : 0;
}

/* The stack check's slow path is `mov edi, size; call helper; jmp` back into the prologue. */
STEP int openj9_in_stack_check(struct walk *w, u64 pc, u64 start, u64 prologue_end)
{
	u64 code;

	if (!w)
		return false;
	code = openj9_word(w, pc);
	if ((u8)code == LOAD_EDI)
		code = openj9_word(w, pc += 5);
	if ((u8)code == CALL)
		code = openj9_word(w, pc += 5);
	if ((u8)code == JUMP)
		pc += 5 + (s32)(code >> 8);
	else if ((u8)code == SHORT_JUMP)
		pc += 2 + (s8)(code >> 8);
	else
		return false;
	return pc >= start && pc < prologue_end;
}

/* The slots of a JNI call's frame that are on the stack: a tag, 0, a pc, flags and the method. */
STEP u64 openj9_call_out_pushes(struct walk *w, u64 pc, u64 sp)
{
	u64 before;

	if (!w)
		return 0;
	for (u64 i = 0; i < 3; i++) {
		u64 at = sp + i * SLOT;

		if (openj9_word(w, at) - pc + CALL_OUT_BYTES <= 2 * CALL_OUT_BYTES &&
		    openj9_word(w, at + 2 * SLOT) <= J9SF_A0_INVISIBLE_TAG &&
		    (i ? IS_CALL_OUT(openj9_word(w, at - SLOT))
		       : (u8)openj9_word(w, pc) == PUSH_NUMBER))
			return 3 + i;
	}
	/* `push tag; push 0; mov reg, pc; push reg` */
	if (IS_PUSH_ZERO(openj9_word(w, pc)))
		return (u8)openj9_word(w, pc - 5) == PUSH_NUMBER;
	if (openj9_word(w, sp) || openj9_word(w, sp + SLOT) > J9SF_A0_INVISIBLE_TAG)
		return 0;
	before = IS_PUSH_ZERO(openj9_word(w, pc - 5)) ? pc - 5 : pc - 15;
	return IS_PUSH_ZERO(openj9_word(w, before)) && (u8)openj9_word(w, before - 5) == PUSH_NUMBER
		       ? 2
		       : 0;
}

/* A snippet is called from its own method, on the way to the interpreter or to the linker. */
STEP int openj9_in_snippet(struct walk *w, u64 pc, u64 back, u64 start)
{
	u64 call, target;

	if (!w || back <= start)
		return false;
	call = openj9_word(w, back - 5);
	target = back + (s32)(call >> 8);
	return (u8)call == CALL && target > back && pc - target < SNIPPET_BYTES;
}

STEP u64 openj9_edge_size(struct walk *w, u64 start, u64 size)
{
	const struct openj9_cursor *c;
	u64 prologue_end, back;

	if (!w)
		return 0;
	c = openj9_cursor_of(w);
	if (c->state == AT_LEAF && (u8)openj9_word(w, c->pc) == RETURN)
		return 0;
	prologue_end = size ? openj9_prologue_end(w, start, size) : 0;
	if ((c->pc >= start && c->pc < prologue_end) ||
	    openj9_in_stack_check(w, c->pc, start, prologue_end))
		return 0;
	if (c->state != AT_LEAF)
		return size;
	back = openj9_slot(w, c->sp);
	if (back < c->pc && openj9_in_snippet(w, c->pc, back, start))
		return -1ULL;
	return size + openj9_call_out_pushes(w, c->pc, c->sp) * SLOT;
}

/* A saved register may point into code too, but not just after a call. */
STEP int openj9_follows_call(struct walk *w, u64 pc)
{
	u64 code;

	if (!w)
		return false;
	code = openj9_word(w, pc - 8);
	return (u8)(code >> 24) == CALL || IS_INDIRECT_CALL(code >> 48) ||
	       IS_INDIRECT_CALL(code >> 40) || IS_INDIRECT_CALL(code >> 32) ||
	       IS_INDIRECT_CALL(code >> 16) || IS_INDIRECT_CALL(code >> 8);
}

STEP int openj9_glue_step(struct walk *w)
{
	u64 sp, pc;

	if (!w)
		return 0;
	sp = openj9_cursor_of(w)->sp;
	for (u64 i = 0; i < GLUE_SLOTS; i++) {
		pc = openj9_slot(w, sp);
		sp += SLOT;
		if (openj9_is_return(w, pc) && (openj9_is_i2j(w, pc) || openj9_follows_call(w, pc)))
			return openj9_go_compiled(w, AT_EDGE, pc, sp);
	}
	return openj9_lose(w);
}

/* A helper on the C stack has left the Java stack's pointer in the thread. */
STEP int openj9_start_in_helper(struct walk *w)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	const struct openj9_cursor *c;
	u64 popped;

	if (!vm)
		return 0;
	c = openj9_cursor_of(w);
	if (c->special)
		return 0;
	popped = openj9_slot(w, c->sp - SLOT);
	if (popped == openj9_word(w, c->thread + vm->at.thread_return) || openj9_is_i2j(w, popped))
		return openj9_go_compiled(w, AT_EDGE, popped, c->sp);
	popped = openj9_slot(w, c->sp);
	if (openj9_is_return(w, popped))
		return openj9_go_compiled(w, AT_COMPILED, popped, c->sp + SLOT);
	return openj9_lose(w);
}

/* A return has just popped the word below the thread's sp, or a call has pushed the word at it. */
STEP int openj9_start_in_transition(struct walk *w)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	const struct openj9_cursor *c;
	u64 action, pc, j2i;

	if (!vm)
		return false;
	c = openj9_cursor_of(w);
	if (c->special)
		return false;
	action = openj9_word(w, c->thread + vm->at.thread_action);
	pc = openj9_slot(w, c->sp - SLOT);
	if (action == vm->action_return && openj9_is_i2j(w, pc))
		return !openj9_go_compiled(w, AT_COMPILED, pc, c->sp);
	pc = openj9_slot(w, c->sp);
	j2i = openj9_word(w, c->thread + vm->at.thread_j2i);
	if (action == vm->action_j2i && (!j2i || j2i > c->sp) && openj9_is_return(w, pc))
		return !openj9_go_compiled(w, AT_COMPILED, pc, c->sp + SLOT);
	return false;
}

/* c_cInterpreter pushes the callee-saved registers in their usual order (vm/xcinterp.m4). */
STEP int openj9_leave(struct walk *w)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	struct openj9_cursor *c;
	u64 frame, fp, pc;

	if (!vm)
		return 0;
	c = openj9_cursor_of(w);
	w->at.resume = OWNER_NATIVE;
	frame = openj9_word(w, c->entry + vm->at.entry_frame);
	fp = openj9_slot(w, frame + SLOT);
	if (fp <= frame || fp >= c->entry || !walk_stack(w, fp + SLOT, &pc))
		return walk_stop(w, STOP_VM_FRAME);
	walk_push(w, OWNER_NATIVE, 0, vm->interpreter + 1, 0, 0);
	env_note(w, fp + SLOT, "return address");
#pragma GCC unroll 32
	for (int i = 0; i < SAVED_COUNT; i++)
		walk_spill_register(w, SAVED_REGISTER(i), fp - i * SLOT);
	c->entry = c->older_entry;
	c->older_entry = openj9_word(w, c->entry + vm->at.entry_older);
	c->i2j = c->entry + vm->at.entry_i2j;
	return walk_jump(w, pc, fp + 2 * SLOT);
}
