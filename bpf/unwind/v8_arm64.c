// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * V8's code while x29 is not its own: prologues, epilogues and builtins that build no frame. Their
 * return address is in the link register. V8 describes none of this, so the step looks ahead.
 */
#include "unwind/arch/arm64/v8_look_ahead.h"
#include "unwind/v8_callers.h"

/* How many instructions are followed. Generated code lacks a frame for only a few. */
#define LOOK_LIMIT 256
#define GENERATED_LOOK_LIMIT 48

/* Registers with a fixed role (src/codegen/arm64/register-arm64.h). */
#define REG_FUNCTION REG_X(1)
#define REG_BYTECODE_OFFSET REG_X(19)
#define REG_BYTECODE REG_X(20)
#define BYTECODE_OFFSET_LIMIT (1 << 24)

/* `stp xt, xu, [sp, #16]`, with which V8 ends a push of four registers. */
#define ENDS_PUSH_OF_FOUR(word) (((word)&0xffff83e0) == 0xa90103e0)
#define PUSH_OF_FOUR_SIZE 32

struct reading {
	struct v8_look look;
	u64 piece; /* the address of `code`, or 0 */
	u32 code[V8_CODE_PIECE / V8_INSTRUCTION_SIZE];
};

_Static_assert(sizeof(struct reading) <= FIELD_SIZE(struct walk, scratch), "it lies in scratch");

#define reading_of(w) ((struct reading *)(w)->scratch)

ENV_LOOP_BODY(follow_instruction, w, index)
{
	struct reading *r = reading_of(w);
	u64 piece = r->look.pc & -(u64)V8_CODE_PIECE, at = r->look.pc / V8_INSTRUCTION_SIZE;

	if (piece != r->piece && !env_read(w, piece, r->code, sizeof(r->code)))
		return 1;
	r->piece = piece;
	OPAQUE(at);
	v8_look_at(&r->look, r->code[at % ARRAY_SIZE(r->code)], index);
	return r->look.verdict != V8_UNDECIDED;
}

/* Follows the code from the current pc, and returns the verdict. */
STEP int v8_look_ahead(struct walk *w, u64 range)
{
	struct reading *r;

	if (!w)
		return V8_UNDECIDED;
	r = reading_of(w);
	r->look = (struct v8_look){ .pc = w->at.pc,
				    .sp = walk_sp(w),
				    .range = range,
				    .after_call = w->at.exact ? 0 : V8_POP_REACH };
	r->piece = 0;
	env_loop(w, range == V8_RANGE_GENERATED ? GENERATED_LOOK_LIMIT : LOOK_LIMIT,
		 follow_instruction);
	return (int)r->look.verdict;
}

INLINE bool read_link(struct walk *w, u64 *pc)
{
	if (!walk_register(w, REG_LR, pc))
		return false;
	*pc = walk_plain_address(w, *pc);
	return true;
}

INLINE bool follows_dispatch(struct walk *w, u64 pc)
{
	return v8_is_dispatch(walk_read_word(w, pc - V8_DISPATCH_SIZE));
}

/* A function is entered with its JSFunction in x1, which stays there until its frame has it. */
INLINE void push_running(struct walk *w, u64 range, bool is_entering)
{
	u64 function;

	if (range == V8_RANGE_WASM)
		v8_push_wasm(w);
	else if (is_entering && range == V8_RANGE_GENERATED &&
		 walk_register(w, REG_FUNCTION, &function) && v8_identify(w, function))
		v8_push_function(w, V8_FRAME_COMPILED | v8_cursor(w)->seal, w->at.pc);
	else
		v8_push_code(w, range);
}

/* What code that C++ calls keeps between its frame record and its caller's frame. */
INLINE u64 above_record(u64 range)
{
	return range == V8_RANGE_BUILTINS ? V8_ENTRY_ABOVE_RECORD : V8_REGEXP_ABOVE_RECORD;
}

/* The frame is only told the offset before a call. A running handler has it in a register. */
INLINE bool leave_handlers_function(struct walk *w, u64 fp, u64 pc)
{
	u64 word, held, offset;

	if (w->at.late || !walk_register(w, REG_BYTECODE, &held) ||
	    !walk_register(w, REG_BYTECODE_OFFSET, &offset) || offset >= BYTECODE_OFFSET_LIMIT ||
	    fp + V8_FP_OFFSET < walk_sp(w) || !walk_stack(w, fp + V8_FP_BYTECODE, &word) ||
	    word != held || !follows_dispatch(w, pc) ||
	    !walk_stack(w, fp + V8_FP_FUNCTION, &word) || !v8_identify(w, word))
		return false;
	w->at.exact = false;
	v8_push_function(w, V8_FRAME_INTERPRETED, offset);
	v8_leave_frame(w, fp);
	return true;
}

/* Baseline code makes its frame record, and calls a builtin to fill the frame. */
INLINE bool leave_baseline_prologue(struct walk *w, u64 fp, u64 pc)
{
	u64 function;

	if (fp != walk_sp(w) || !walk_register(w, REG_FUNCTION, &function) ||
	    !v8_identify(w, function))
		return false;
	w->at.exact = false;
	v8_push_function(w, V8_FRAME_COMPILED, pc);
	v8_leave_frame(w, fp);
	return true;
}

/*
 * Leaves running code that has no frame. V8's callers are found by x29 alone, and only need an sp
 * that is not above their slots. C++ needs the exact one. Under a script, BPF has no call frame to
 * spare for this function.
 */
INLINE int return_by_link(struct walk *w, u64 range, u64 verdict)
{
	const struct v8_look *look = &reading_of(w)->look;
	u64 pc, fp, sp;

	sp = look->sp + (verdict == V8_WILL_BUILD ? FRAME_RECORD_SIZE : 0);
	push_running(w, range, verdict == V8_WILL_BUILD);
	if (!read_link(w, &pc) || !walk_register(w, REG_FP, &fp))
		return walk_stop(w, STOP_VM_TRANSITION);
	if (v8_is_native(w, pc)) {
		walk_forget_registers(w, SAVED_MASK & ~(1U << REG_FP));
		return walk_jump(w, pc, sp + (verdict == V8_WILL_BUILD ? above_record(range) : 0));
	}
	if (range == V8_RANGE_BUILTINS &&
	    (leave_baseline_prologue(w, fp, pc) || leave_handlers_function(w, fp, pc)))
		return 0;
	return walk_jump(w, pc, look->sp_is_lost || sp < walk_sp(w) ? walk_sp(w) : sp);
}

INLINE bool return_by_pushed_link(struct walk *w, u64 range)
{
	u64 slot = reading_of(w)->look.slot, pc;

	if (!walk_stack(w, slot, &pc))
		return false;
	env_note(w, slot, "return address");
	push_running(w, range, false);
	walk_jump(w, pc, (slot | (ARCH_CALL_ALIGNMENT - 1)) + 1);
	return true;
}

/* For code that has a frame record, but has not yet stored the words that say whose frame it is. */
INLINE bool leave_empty_frame(struct walk *w, u64 range, u32 instruction)
{
	u64 fp;

	if (!walk_register(w, REG_FP, &fp) ||
	    fp - walk_sp(w) != (ENDS_PUSH_OF_FOUR(instruction) ? PUSH_OF_FOUR_SIZE : 0))
		return false;
	push_running(w, range, true);
	v8_leave_frame(w, fp);
	if (!w->at.stop && v8_is_native(w, w->at.pc))
		v8_return_to_native(w, fp, above_record(range));
	return true;
}

/*
 * For a builtin in which looking ahead has told nothing. If it had a frame, the link register would
 * hold that frame's return address, or one from a call of its own.
 */
INLINE bool link_leads_to_caller(struct walk *w)
{
	u64 pc, fp, saved;
	int range;

	if (!read_link(w, &pc) || !walk_register(w, REG_FP, &fp) ||
	    !walk_stack(w, frame_return_slot(fp), &saved) || walk_plain_address(w, saved) == pc)
		return false;
	range = v8_range_before(w, pc);
	return range == V8_RANGE_BUILTINS ? follows_dispatch(w, pc) : range >= 0;
}

STEP int v8_leave_unbuilt(struct walk *w, u64 range)
{
	u64 code;
	int verdict;

	if (!w)
		return false;
	code = walk_read_word(w, w->at.pc);
	/* The sample is of the fault that brings the code in. The host can read it. */
	if (!code && w->at.pc != w->at.retried_pc) {
		walk_defer(w, STOP_VM_READ);
		return true;
	}
	if (code)
		v8_cursor(w)->seal = v8_seal(code);
	verdict = v8_look_ahead(w, range);
	if (verdict == V8_HAS_PUSHED_LINK)
		return return_by_pushed_link(w, range);
	if (verdict <= V8_IS_LOST && range == V8_RANGE_BUILTINS && link_leads_to_caller(w)) {
		reading_of(w)->look.sp_is_lost = true;
		verdict = V8_RETURNS_BY_LINK;
	}
	if (verdict == V8_WILL_BUILD || verdict == V8_RETURNS_BY_LINK) {
		return_by_link(w, range, verdict);
		return true;
	}
	if (!code)
		walk_mark_incomplete(w, STOP_VM_READ);
	return leave_empty_frame(w, range, code);
}

/* It follows v8_leave_unbuilt(), which cannot decide in a long function that calls nothing. */
STEP int v8_leave_wasm_leaf(struct walk *w)
{
	struct v8_cursor *c;
	u64 fp, marker, pc, saved;

	if (!w || reading_of(w)->look.verdict > V8_IS_LOST || !read_link(w, &pc) ||
	    !walk_register(w, REG_FP, &fp) || fp <= walk_sp(w) ||
	    !walk_stack(w, fp + V8_FP_MARKER, &marker) ||
	    !walk_stack(w, frame_return_slot(fp), &saved))
		return false;
	c = v8_cursor(w);
	if (marker == c->layout.wasm_to_js_marker || walk_plain_address(w, saved) == pc ||
	    v8_range_before(w, pc) < 0)
		return false;
	v8_push_wasm(w);
	if (marker != c->layout.wasm_marker) {
		walk_jump(w, pc, walk_sp(w));
		return true;
	}
	w->at.exact = false;
	walk_push(w, OWNER_V8, V8_FRAME_WASM_CALLER, pc, w->at.pc, c->wasm_script_id);
	v8_leave_frame(w, fp);
	return true;
}

STEP int v8_is_called_leaf(struct walk *w)
{
	u64 pc;

	return w && w->at.exact && read_link(w, &pc) && v8_returns_to_frame(w, pc);
}

/* A builtin without a frame that has called another has pushed the link register. */
INLINE bool leave_calling_builtin(struct walk *w)
{
	return !w->at.exact && v8_look_ahead(w, V8_RANGE_BUILTINS) == V8_HAS_PUSHED_LINK &&
	       return_by_pushed_link(w, V8_RANGE_BUILTINS);
}

STEP int v8_leave_frameless(struct walk *w, u64 fp)
{
	if (!w || leave_calling_builtin(w))
		return 0;
	v8_push_code(w, V8_RANGE_BUILTINS);
	/* Only optimised code needs its pc for more than a line: it may have inlined. */
	if (!v8_is_unoptimized(w, fp))
		walk_mark_incomplete(w, STOP_VM_TRANSITION);
	w->at.exact = false;
	v8_push_function(w, V8_FRAME_INTERPRETED, 0);
	return v8_leave_frame(w, fp);
}

STEP int v8_leave_frameless_on_wasm(struct walk *w, u64 fp)
{
	if (!w || leave_calling_builtin(w))
		return 0;
	v8_push_code(w, V8_RANGE_BUILTINS);
	walk_mark_incomplete(w, STOP_VM_TRANSITION);
	return v8_leave_frame(w, fp);
}

/* Looking ahead has already found the caller of a builtin without a frame. */
STEP u64 v8_possible_caller(struct walk *w UNUSED)
{
	return 0;
}

/* Every frame record that a builtin makes here has a return address. */
STEP int v8_leave_without_pc(struct walk *w UNUSED)
{
	return false;
}
