// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * The layout of a compiled frame at a pc, from the x86-64 code that builds and removes it. Methods
 * and JNI stubs share this shape, and each part of it may be missing:
 *
 *   entry:  test [rsp-N], rax; push ...; sub rsp, N; movsd [rsp+N], xmm ...; mov [rsp], rdi
 *   exit:   add rsp, N; pop ...; ret
 */
#include "unwind/art_step.h"

/* The first bytes of instructions, read as little-endian numbers. */
#define TEST_STACK 0x24848548
#define TEST_STACK_SIZE 8
#define REX_B 0x41
#define PUSH 0x50
#define POP 0x58
#define RET 0xc3
#define SUB_RSP_8_BITS 0xec8348
#define SUB_RSP_32_BITS 0xec8148
#define ADD_RSP_8_BITS 0xc48348
#define ADD_RSP_32_BITS 0xc48148
#define STORE_XMM 0x110f44f2
#define STORE_METHOD 0x243c8948
#define JUMP_BY_THREAD 0x2524ff65 /* jmp gs:[N] */

#define PROLOGUE_LIMIT 16   /* instructions */
#define JNI_STUB_LIMIT 1024 /* bytes */
#define BYTES_IN_TURN 16
#define SAVED_XMM_COUNT 4

ASSERT_SHORT_LOOP(BYTES_IN_TURN);

INLINE u64 read_code(struct walk *w, u64 address)
{
	if (env_read(w, address, &w->value, sizeof(w->value)))
		return w->value;
	art_cursor_of(w)->read_failed = true;
	return 0;
}

/* The index in `cfi_rule.saved` of the register that a push or pop names; negative for others. */
INLINE s64 saved_index(u64 code, u8 opcode)
{
	u64 high = (u8)(code >> 8) - opcode - 4U;

	if ((u8)code == REX_B)
		return high < 4 ? 2 + (s64)high : -1;
	return (u8)code == opcode + 5 ? 0 : (u8)code == opcode + 3 ? 1 : -1;
}

/* Applies one instruction of the prologue to the rule, if it has run. */
ENV_LOOP_BODY(follow_prologue, w, index)
{
	struct cfi_rule *rule = &walk_here(w)->rule;
	struct art_cursor *cursor = art_cursor_of(w);
	u64 code = read_code(w, cursor->at), pushed = saved_index(code, PUSH);

	if (cursor->at >= w->at.pc)
		return 1;
	OPAQUE(pushed);
	if (pushed < SAVED_COUNT) {
		rule->offset += sizeof(u64);
		rule->saved[pushed] = -(s8)(2 + cursor->pushes++);
		cursor->at += (u8)code == REX_B ? 2 : 1;
	} else if ((u32)code == TEST_STACK) {
		cursor->at += TEST_STACK_SIZE;
	} else if ((code & 0xffffff) == SUB_RSP_8_BITS) {
		rule->offset += (u8)(code >> 24);
		cursor->at += 4;
	} else if ((code & 0xffffff) == SUB_RSP_32_BITS) {
		rule->offset += (u16)(code >> 24);
		cursor->at += 7;
	} else if ((u32)code == STORE_XMM) {
		/* The top bits of its fifth byte give a displacement of 0, 1 or 4 bytes. */
		u64 mode = code >> 38 & 3;

		cursor->at += 6 + mode * mode;
		cursor->saved_xmm_count++;
	} else {
		art_site_of(w)->has_method = (u32)code == STORE_METHOD;
		return 1;
	}
	return 0;
}

/* What an instruction at `address` adds to the stack pointer, if it has run. */
STEP u64 art_stack_addend(struct walk *w, u64 address)
{
	u64 code = w && address < w->at.pc ? read_code(w, address) : 0;

	if ((code & 0xffffff) == ADD_RSP_8_BITS)
		return (s8)(code >> 24);
	return (code & 0xffffff) == ADD_RSP_32_BITS ? (s32)(code >> 24) : 0;
}

/*
 * A JNI stub adds to its frame for the arguments that C takes on the stack, with `add rsp, -N`. Its
 * other instructions have only small operands, so each byte can be tried as an instruction's start.
 */
ENV_LOOP_BODY(follow_outgoing, w, index)
{
	struct art_cursor *cursor = art_cursor_of(w);

	for (u64 i = 0; i < BYTES_IN_TURN; i++)
		cursor->outgoing -= (s64)art_stack_addend(w, cursor->at++);
	return cursor->at >= w->at.pc;
}

/* If only pops and a return follow the pc, then only the registers of those pops are left. */
ENV_LOOP_BODY(follow_epilogue, w, index)
{
	struct cfi_rule *rule = &walk_here(w)->rule;
	struct art_cursor *cursor = art_cursor_of(w);
	u64 code = read_code(w, cursor->at);

	if ((u8)code != RET) {
		cursor->at += (u8)code == REX_B ? 2 : 1;
		return saved_index(code, POP) < 0;
	}
	rule->offset = (s32)(index + 1) * (s32)sizeof(u64);
#pragma GCC unroll 32
	for (int i = 0; i < SAVED_COUNT; i++) {
		s64 is_left = (s64)all_ones_if_at_most(-rule->saved[i], index + 1);

		rule->saved[i] = (s8)((rule->saved[i] & is_left) | (CFI_SAME & ~is_left));
	}
	return 1;
}

STEP int art_read_frame_layout(struct walk *w)
{
	struct art_cursor *cursor;
	struct cfi_rule *rule;

	if (!w)
		return false;
	cursor = art_cursor_of(w);
	rule = &walk_here(w)->rule;
	*rule = (struct cfi_rule){
		.kind = CFI_OFFSET,
		.cfa_register = REG_SP,
		.offset = ARCH_ENTRY_HEIGHT,
		.saved = { [0 ... SAVED_COUNT - 1] = CFI_SAME },
	};
	cursor->at = art_site_of(w)->code;
	cursor->pushes = cursor->saved_xmm_count = cursor->outgoing = 0;
	cursor->read_failed = false;
	env_loop(w, PROLOGUE_LIMIT, follow_prologue);
	art_site_of(w)->frame_size = rule->offset;

	/* A JNI stub saves every register. */
	if (cursor->pushes == SAVED_COUNT && cursor->saved_xmm_count == SAVED_XMM_COUNT)
		env_loop(w, JNI_STUB_LIMIT / BYTES_IN_TURN, follow_outgoing);
	/* Baseline code with no frame pushes its method when it asks to be optimized. */
	if (!w->at.exact && cursor->at == art_site_of(w)->code)
		cursor->outgoing = sizeof(u64);
	if (cursor->outgoing > 0)
		rule->offset += (s32)cursor->outgoing;
	cursor->at = w->at.pc;
	if (w->at.exact)
		env_loop(w, SAVED_COUNT + 1, follow_epilogue);
	return !cursor->read_failed;
}

STEP int art_leave_trampoline(struct walk *w)
{
	u64 pc;

	if (!w || !w->at.exact || (u32)walk_read_word(w, w->at.pc) != JUMP_BY_THREAD ||
	    !walk_stack(w, walk_sp(w), &pc))
		return false;
	walk_return(w, pc, walk_sp(w) + ARCH_ENTRY_HEIGHT);
	return true;
}
