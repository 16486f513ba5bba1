// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * V8's code while rbp is not its own: prologues, epilogues and builtins that build no frame. V8
 * describes none of this, but its code generators emit only a few x86-64 sequences for it.
 */
#include "unwind/v8_callers.h"

/* The first bytes of instructions, read as little-endian numbers. */
#define REX_B 0x41
#define PUSH 0x50
#define POP 0x58
#define POP_RBP 0x5d
#define POP_RCX 0x59
#define DROP_C_ARGUMENTS 0x08678d49 /* lea rsp, [r15 + 8] */
#define RET 0xc3
#define RET_N 0xc2
#define BUILD_FRAME 0xe5894855 /* push rbp; mov rbp, rsp */
#define DROP_FRAME 0x5de58b48  /* mov rsp, rbp; pop rbp */
#define JG_SHORT 0x7f
#define TWO_BYTE_OPCODE 0x0f
#define JG_LONG 0x8f /* after that */

#define CODE_ALIGNMENT 32
#define PROLOGUE_LIMIT 128
/* Baseline code starts with `mov ebx, SIZE; mov r12, BYTECODE` and calls a builtin to go on. */
#define BASELINE_CALL_LIMIT 13
#define CALL_R10 0xd2ff41
/* Liftoff's code starts with `mov r12d, INDEX` and calls a builtin that builds its frame. */
#define MOV_R12D 0xbc41
#define XOR_R12 0xe43145 /* for an INDEX of 0; the mask drops its width and direction */
#define XOR_MASK 0xfffdf7

/* A builtin with no frame seldom pushes more than the first of these, unless it saves registers. */
#define NEAR_WORDS 4
#define FAR_WORDS 64
#define ALL_PLACES (NEAR_WORDS + REG_COUNT + FAR_WORDS)
#define IN_JAVASCRIPT (1 << V8_RANGE_GENERATED | 1 << V8_RANGE_BUILTINS)

/* Where the return address is: this many words above sp, or one of these. */
#define IN_FRAME (-1)
#define IN_REGISTER 16 /* and up, by register */

ASSERT_SHORT_LOOP(PROLOGUE_LIMIT);
_Static_assert(PROLOGUE_LIMIT + 8 <= FIELD_SIZE(struct walk, scratch),
	       "a prologue is read into scratch");

/* The offset of that call, or 0 if `code` starts no baseline code. A SIZE of 0 takes an xor. */
INLINE u64 baseline_call(u64 code)
{
	/* 33 db is `xor ebx, ebx`, bb is `mov ebx, IMM32`, and 49 bc is `mov r12, IMM64`. */
	if ((u32)code == 0xbc49db33)
		return 12;
	return (code & 0xffff00000000ff) == 0xbc4900000000bb ? 15 : 0;
}

/* `lea rsp, [rsp + reg * 8 + N]`. The mask drops `reg`, the scale, and whether there is an N. */
INLINE bool drops_arguments(u64 code)
{
	return (code & 0x7bffffd) == 0x4248d48;
}

/*
 *   mov rsp, rbp; pop rbp; cmp COUNT, N; jg more; ret N
 *   more: pop REG; lea rsp, [rsp + COUNT * 8]; push REG; ret
 */
INLINE int place_in_epilogue(u64 before, u64 code)
{
	u8 first = code, second = code >> 8;

	if (first == RET || first == RET_N || before >> 32 == DROP_FRAME)
		return 0;
	if ((u32)before == DROP_FRAME &&
	    (first == JG_SHORT || (first == TWO_BYTE_OPCODE && second == JG_LONG)))
		return 0;
	if (first == REX_B && (second & ~7) == POP && drops_arguments(code >> 16))
		return 0;
	if (drops_arguments(code) && (before >> 48 & 0xf8ff) == (POP << 8 | REX_B))
		return IN_REGISTER + REG_8 + (int)(before >> 56 & 7);
	if ((code & 0xfff8ff) == (RET << 16 | PUSH << 8 | REX_B))
		return IN_REGISTER + REG_8 + (second & 7);
	return IN_FRAME;
}

/*
 * The builtin that calls C++ ends with these, where rbp is its caller's again:
 *   pop rcx; lea rsp, [r15 + 8]; push rcx; ret
 */
INLINE int place_in_exit(u64 before, u64 code)
{
	if ((code & 0xffffffffff) == ((u64)DROP_C_ARGUMENTS << 8 | POP_RCX))
		return 0;
	if ((u32)code == DROP_C_ARGUMENTS || before >> 32 == DROP_C_ARGUMENTS)
		return IN_REGISTER + REG_CX;
	return (u32)(before >> 24) == DROP_C_ARGUMENTS && (u8)code == RET ? 0 : IN_FRAME;
}

/* A function is entered with its first instruction's address in rcx, which its prologue keeps. */
STEP int v8_is_in_prologue(struct walk *w, u64 code)
{
	const u8 *bytes;
	u64 start, done, call;

	if (!w || !walk_register(w, REG_CX, &start))
		return false;
	done = w->at.pc - start;
	if (start % CODE_ALIGNMENT || done >= PROLOGUE_LIMIT ||
	    !env_read(w, start, w->scratch, PROLOGUE_LIMIT + 8))
		return false;
	call = baseline_call(w->scratch[0]);
	if (call)
		return done <= call ||
		       (done < call + BASELINE_CALL_LIMIT && (code & 0xffffff) == CALL_R10);
	bytes = (const u8 *)w->scratch;
	for (u64 i = 0, seen = 0; i < PROLOGUE_LIMIT; i++) {
		seen = seen >> 8 | (u64)bytes[i] << 24;
		OPAQUE(seen);
		if (seen == BUILD_FRAME)
			return done + 3 < i;
	}
	return false;
}

/* The eight bytes before the pc, and those from it on. Code may start where its mapping does. */
INLINE bool read_around_pc(struct walk *w, u64 code[2])
{
	u64 in_block = w->at.pc % READ_BLOCK_SIZE;

	if (env_read(w, w->at.pc - 8, code, 2 * sizeof(*code)))
		return true;
	if (in_block >= 8 || !env_read(w, w->at.pc - in_block, &code[0], sizeof(*code)))
		return false;
	code[0] = in_block ? code[0] << (64 - 8 * in_block) : 0;
	return env_read(w, w->at.pc, &code[1], sizeof(*code));
}

STEP int v8_leave_unbuilt(struct walk *w, u64 range)
{
	u64 code[2], pc, sp, function;
	bool entering = true, exiting = false, in_builtin = range == V8_RANGE_BUILTINS;
	int place = 0;

	if (!w || !read_around_pc(w, code))
		return false;
	v8_cursor(w)->seal = v8_seal(code[1]);
	if ((u32)(code[0] >> 56 | code[1] << 8) == BUILD_FRAME) {
		place = 1;
	} else if ((u32)code[1] != BUILD_FRAME &&
		   (range != V8_RANGE_GENERATED || !v8_is_in_prologue(w, code[1]))) {
		entering = false;
		place = in_builtin ? place_in_exit(code[0], code[1]) : IN_FRAME;
		exiting = place != IN_FRAME;
		if (!exiting)
			place = place_in_epilogue(code[0], code[1]);
	}
	if (place == IN_FRAME)
		return false;

	sp = walk_sp(w);
	if (place >= IN_REGISTER) {
		if (!walk_register(w, place - IN_REGISTER, &pc))
			return false;
	} else {
		sp += place * 8ULL + 8;
		if (!walk_stack(w, sp - 8, &pc))
			return false;
		env_note(w, sp - 8, "return address");
	}
	/* Builtins also use `push; ret` to jump, and then rbp tells more than the stack. */
	if (in_builtin && !entering && !exiting && (u8)(code[0] >> 56) != POP_RBP)
		return false;
	if (range == V8_RANGE_WASM)
		v8_push_wasm(w);
	else if (entering && !in_builtin && walk_register(w, REG_DI, &function) &&
		 v8_identify(w, function))
		v8_push_function(w, V8_FRAME_COMPILED | v8_cursor(w)->seal, w->at.pc);
	else
		v8_push_code(w, range);
	walk_jump(w, pc, sp);
	return true;
}

INLINE bool follows_liftoffs_first_call(struct walk *w, u64 pc)
{
	u64 code[2];

	if (!env_read(w, pc - sizeof(code), code, sizeof(code)) || (u8)(code[1] >> 24) != V8_CALL)
		return false;
	return (u16)(code[0] >> 40) == MOV_R12D || (code[1] & XOR_MASK) == XOR_R12;
}

/*
 * True if the running code is sure to have no frame. The cursor's `slot` and `candidate` are then
 * the place and value of its return address. Otherwise `candidate` is the word at sp if that leads
 * into WebAssembly, or else 0. `marker` is that of the frame at rbp.
 */
STEP int v8_has_no_frame(struct walk *w, u64 marker)
{
	struct v8_cursor *c;
	u64 pc, caller;
	int range;

	if (!w)
		return false;
	c = v8_cursor(w);
	c->candidate = 0;
	c->slot = walk_sp(w);
	range = walk_stack(w, c->slot, &pc) ? v8_range_before(w, pc) : -1;
	if (range < 0 || (range == V8_RANGE_UNSURE && !v8_follows_call(walk_read_word(w, pc - 8))))
		return false;
	/* A function whose frame is about to be built is left out, as it is while that is done. */
	if (range != V8_RANGE_BUILTINS && follows_liftoffs_first_call(w, pc) &&
	    walk_stack(w, c->slot + 8, &caller) && v8_range_before(w, caller) >= 0 &&
	    v8_follows_call(walk_read_word(w, caller - 8))) {
		pc = caller;
		c->slot += 8;
	} else if (marker == c->layout.wasm_marker) {
		c->candidate = range == V8_RANGE_WASM || range == V8_RANGE_UNSURE ? pc : 0;
		return false;
	}
	c->candidate = pc;
	return true;
}

/* The call from a baseline prologue is made on the caller's frame. */
INLINE bool follows_baseline_prologue(struct walk *w, u64 pc)
{
	u64 call = baseline_call(walk_read_word(w, pc - pc % CODE_ALIGNMENT));

	return call && pc % CODE_ALIGNMENT <= call + BASELINE_CALL_LIMIT;
}

STEP u64 v8_possible_caller(struct walk *w)
{
	u64 pc, size;

	if (!w || !walk_stack(w, walk_sp(w), &pc))
		return 0;
	/* A function whose frame is about to be built is left out. */
	if (follows_baseline_prologue(w, pc) && !walk_stack(w, walk_sp(w) + 8, &pc))
		return 0;
	/* Builtins call one another within one copy, which the walk's tables may lack. */
	size = v8_cursor(w)->layout.builtins_size;
	return pc - w->at.pc + size < 2 * size && v8_follows_call(walk_read_word(w, pc - 8)) ? pc
											     : 0;
}

STEP int v8_is_called_leaf(struct walk *w)
{
	u64 pc;

	return w && w->at.exact && walk_stack(w, walk_sp(w), &pc) && v8_returns_to_frame(w, pc);
}

STEP int v8_leave_wasm_leaf(struct walk *w)
{
	struct v8_cursor *c;
	u64 fp, marker;

	if (!w || !walk_register(w, REG_FP, &fp) || fp <= walk_sp(w) ||
	    !walk_stack(w, fp + V8_FP_MARKER, &marker))
		return false;
	c = v8_cursor(w);
	if (marker == c->layout.wasm_to_js_marker)
		return false;
	if (v8_has_no_frame(w, marker)) {
		v8_push_wasm(w);
		env_note(w, c->slot, "return address");
		walk_jump(w, c->candidate, c->slot + 8);
		return true;
	}
	if (!c->candidate)
		return false;
	v8_push_wasm(w);
	w->at.exact = false;
	walk_push(w, OWNER_V8, V8_FRAME_WASM_CALLER, c->candidate, w->at.pc, c->wasm_script_id);
	v8_leave_frame(w, fp);
	return true;
}

/* Whether the function whose frame is searched could have left this return address. */
INLINE bool is_return_address(struct walk *w, u64 pc)
{
	int range = v8_range_before(w, pc);
	u64 code[2];

	if (range < 0 || !(v8_cursor(w)->wanted >> range & 1))
		return false;
	if (range == V8_RANGE_WASM)
		return true;
	if (!env_read(w, pc - 8, code, 8))
		return false;
	if (code[0] >> 16 == V8_DISPATCH)
		return true;
	if (range == V8_RANGE_BUILTINS || !v8_follows_call(code[0]))
		return false;
	return !follows_baseline_prologue(w, pc);
}

/*
 * Tries the words next to sp, then the registers, where a builtin that moves arguments holds its
 * return address, and then the other words. The cursor's `word` is the frame's rbp.
 */
ENV_LOOP_BODY(try_place, w, index)
{
	struct v8_cursor *c = v8_cursor(w);
	u64 place = c->place++, slot = walk_sp(w) - 8;

	if (place - NEAR_WORDS < REG_COUNT) {
		if (!w->at.exact || !walk_register(w, place - NEAR_WORDS, &c->candidate))
			return false;
	} else {
		slot += 8 + 8 * (place < NEAR_WORDS ? place : place - REG_COUNT);
		if (slot >= c->word + V8_FP_FUNCTION || !walk_stack(w, slot, &c->candidate))
			return false;
	}
	c->slot = slot;
	if (!is_return_address(w, c->candidate))
		return false;
	if (c->slot >= walk_sp(w))
		env_note(w, c->slot, "return address");
	walk_jump(w, c->candidate, c->slot + 8);
	c->place = 0;
	return true;
}

/*
 * Goes on at the first return address in `count` places below the frame at `fp`, if there is one.
 * `wanted` has a bit for each kind of code that it may lead to.
 */
INLINE bool return_by_search(struct walk *w, u64 fp, u64 wanted, u32 count)
{
	struct v8_cursor *c = v8_cursor(w);

	c->word = fp;
	c->wanted = wanted;
	c->place = 0;
	env_loop(w, count, try_place);
	return !c->place;
}

/* The frame is only told the offset before a call. A running handler has it in r9. */
INLINE u64 running_offset(struct walk *w, u64 fp)
{
	u64 bytecode, held, offset, pc, code = 0;

	if (!w->at.exact || !walk_register(w, REG_12, &held) || !walk_register(w, REG_9, &offset) ||
	    offset >> 24 || !walk_stack(w, walk_sp(w), &pc) ||
	    !walk_stack(w, fp + V8_FP_BYTECODE, &bytecode) || bytecode != held ||
	    !env_read(w, pc - V8_DISPATCH_SIZE, &code, V8_DISPATCH_SIZE))
		return 0;
	return code == V8_DISPATCH ? offset : 0;
}

STEP int v8_leave_frameless(struct walk *w, u64 fp)
{
	u64 offset;

	if (!w)
		return 0;
	offset = w->at.late ? 0 : running_offset(w, fp);
	v8_push_code(w, V8_RANGE_BUILTINS);
	if (!offset) {
		if (return_by_search(w, fp, IN_JAVASCRIPT, NEAR_WORDS))
			return 0;
		/* Only optimised code needs its pc for more than a line: it may have inlined. */
		if (!v8_is_unoptimized(w, fp)) {
			if (return_by_search(w, fp, IN_JAVASCRIPT, ALL_PLACES) ||
			    return_by_search(w, fp, 1 << V8_RANGE_UNSURE, ALL_PLACES))
				return 0;
			walk_mark_incomplete(w, STOP_VM_TRANSITION);
		}
	}
	w->at.exact = false;
	v8_push_function(w, V8_FRAME_INTERPRETED, offset);
	return v8_leave_frame(w, fp);
}

STEP int v8_leave_frameless_on_wasm(struct walk *w, u64 fp)
{
	struct v8_cursor *c;

	if (!w)
		return 0;
	c = v8_cursor(w);
	v8_push_code(w, V8_RANGE_BUILTINS);
	if (w->at.exact && v8_has_no_frame(w, c->layout.wasm_marker))
		return walk_jump(w, c->candidate, c->slot + 8);
	if (return_by_search(w, fp, 1 << V8_RANGE_WASM, ALL_PLACES) ||
	    return_by_search(w, fp, 1 << V8_RANGE_UNSURE, ALL_PLACES))
		return 0;
	walk_mark_incomplete(w, STOP_VM_TRANSITION);
	return v8_leave_frame(w, fp);
}

/* The builtin that enters baseline code from a loop builds its frame with no return address. */
STEP int v8_leave_without_pc(struct walk *w)
{
	u64 last, fp, function;

	if (!w || w->at.exact)
		return false;
	last = w->at.depth - 1ULL;
	OPAQUE(last);
	if (last >= WALK_MAX_FRAMES || w->frames[last].owner != OWNER_V8 ||
	    w->frames[last].kind != V8_FRAME_BUILTIN)
		return false;
	function = walk_read_word(w, w->at.pc - 8);
	if (v8_follows_call(function) || function >> 16 == V8_DISPATCH ||
	    !walk_register(w, REG_FP, &fp) || fp + V8_FP_OFFSET < walk_sp(w) ||
	    !walk_stack(w, fp + V8_FP_FUNCTION, &function) || !v8_is_unoptimized(w, fp) ||
	    !v8_identify(w, function))
		return false;
	w->at.stop = STOP_NONE;
	w->at.deferred = false;
	v8_push_function(w, V8_FRAME_INTERPRETED, 0);
	v8_leave_frame(w, fp);
	return true;
}
