// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * CPython. This step runs for each call of _PyEval_EvalFrameDefault on the native stack, and pushes
 * in its place the Python frames that this call runs. They are a piece of the thread's list:
 *
 *   native stack          thread state
 *   leaf                      |
 *   evaluation loop  <----  inner -> outer -> entry     the entry frame (or a _PyCFrame) lies
 *   C function                                  |       within the loop's native frame, which
 *   evaluation loop  <----  main -> <module> <--+       tells whose piece it is
 *
 * In its prologue and epilogue a call has no piece, and stays the native frame that it is.
 */
#include "unwind/cpython_absent.h"

/* Thread states and interpreters that a search looks at. */
#define SEARCH_LIMIT 16384
/* The loop has linked its frame within this many bytes. */
#define PROLOGUE_SIZE 256
#define MODULE_NAME 0x3e656c75646f6d3cULL /* the bytes of "<module>", the first one lowest */

_Static_assert(FIELD_SIZE(struct walk, scratch) >= CPYTHON_VIEW_SIZE, "a view is in scratch");
_Static_assert(WALK_VIEW_SIZE >= CPYTHON_VIEW_SIZE, "or in the heap's copy");

enum piece {
	PIECE_PUSHED,
	PIECE_ELSEWHERE, /* the next piece, if there is one, is not this call's */
	PIECE_PASSED,	 /* its call is below: a walk by frame pointers has leapt over it */
	PIECE_BROKEN,
	PIECE_ABSENT, /* one of its frames was not resident */
};

/*
 * Moves the search past `thread`, and takes its frames if it is this thread's and runs any. Its id
 * is pthread_self(), which the thread pointer tells; and that holds without the GIL too.
 */
STEP int cpython_try_thread(struct walk *w, u64 thread)
{
	const struct cpython_layout *layout = w ? layout_of(w) : NULL;
	struct side *side;
	u64 top, link;

	if (!layout)
		return false;
	side = side_of(w);
	side->thread = 0;
	if (!read_view(w, thread, layout->thread_size)) {
		side->lacks_threads = true;
		return false;
	}
	if (cpython_word(w->scratch, layout->at.thread_interpreter) != side->interpreter)
		return false;
	side->thread = cpython_word(w->scratch, layout->at.thread_next);
	top = cpython_word(w->scratch, layout->at.thread_top);
	if (!arch_is_pthread(cpython_word(w->scratch, layout->at.thread_id), w->at.tls) || !top)
		return false;

	/* An idle thread state points to its own root _PyCFrame or, since 3.15, base frame. */
	link = has_cframes(layout) ? layout->at.cframe_previous : layout->at.frame_previous;
	if (layout->linkage != CPYTHON_ONE_EACH && !w->at.switch_phase &&
	    env_read(w, top + link, &w->value, sizeof(w->value)) && !w->value)
		return false;
	side->found = thread;
	side->next = top;
	return true;
}

/* A pointer of the lists that lead to the thread states. */
INLINE u64 read_link(struct walk *w, u64 address)
{
	if (env_read(w, address, &w->value, sizeof(w->value)))
		return w->value;
	side_of(w)->lacks_threads = true;
	return 0;
}

INLINE void enter_interpreter(struct walk *w, const struct cpython_layout *layout)
{
	struct side *side = side_of(w);

	side->thread = side->interpreter
			       ? read_link(w, side->interpreter + layout->at.interpreter_threads)
			       : 0;
}

ENV_LOOP_BODY(search_threads, w, index)
{
	const struct cpython_layout *layout = layout_of(w);
	struct side *side = side_of(w);

	if (!layout || !side->interpreter)
		return 1;
	if (side->thread)
		return cpython_try_thread(w, side->thread);
	side->interpreter = read_link(w, side->interpreter + layout->at.interpreter_next);
	enter_interpreter(w, layout);
	return 0;
}

/*
 * Finds this thread's next state that runs frames. It has one in each interpreter that it has
 * entered, and their list is newest first, which is the order in which they nest.
 */
STEP int cpython_next_thread(struct walk *w)
{
	if (!w)
		return false;
	side_of(w)->found = 0;
	env_loop(w, SEARCH_LIMIT, search_threads);
	return side_of(w)->found != 0;
}

/* The search, unless the last one for this thread ended in what is still the newest interpreter. */
INLINE bool first_thread(struct walk *w, const struct cpython_layout *layout)
{
	struct side *side = side_of(w);
	u64 known = *walk_memo(w, w->at.tls);

	side->interpreter =
		read_link(w, layout->runtime + bias_of(w) + layout->at.runtime_interpreters);
	if (known && cpython_try_thread(w, known))
		return true;
	/* The state that was known may just have been freed. */
	side->lacks_threads &= !side->interpreter;
	enter_interpreter(w, layout);
	if (!cpython_next_thread(w))
		return false;
	*walk_memo(w, w->at.tls) = side->found;
	return true;
}

STEP int cpython_enter(struct walk *w)
{
	const struct cpython_layout *layout = w ? layout_of(w) : NULL;
	struct side *side;

	if (!layout || !walk_enter(w, OWNER_CPYTHON))
		return 0;
	side = side_of(w);
	side->innermost.sp = side->next = side->last.address = 0;
	side->absent = side->callee = side->past_absent = side->lacks_threads = 0;
	side->switching = side->relinked = false;
	side->shifted = !first_thread(w, layout);
	side->lacks_threads &= side->shifted;
	return 0;
}

/* A short string may end just before a page that was never touched. */
STEP int cpython_ends_in_page(struct walk *w, u64 name)
{
	const struct cpython_layout *layout = w ? layout_of(w) : NULL;
	u64 rest = READ_BLOCK_SIZE - (name & (READ_BLOCK_SIZE - 1));

	return layout && rest > layout->at.string_ascii_data && read_view(w, name, rest) &&
	       cpython_string_state(&layout->at, w->scratch) & CPYTHON_STRING_ASCII &&
	       cpython_word(w->scratch, layout->at.string_length) <=
		       rest - layout->at.string_ascii_data;
}

INLINE const u64 *view_name(struct walk *w, u64 name)
{
	if (!is_of_sample(w, name, sizeof(u64)))
		return NULL;
	return walk_heap(w, name, CPYTHON_NAME_VIEW)
		       ?: (cpython_ends_in_page(w, name) ? w->scratch : NULL);
}

INLINE bool name_is_module(const struct cpython_layout *layout, const u64 *name)
{
	return cpython_word(name, layout->at.string_ascii_data) == MODULE_NAME &&
	       cpython_word(name, layout->at.string_length) == 8 &&
	       cpython_string_state(&layout->at, name) & CPYTHON_STRING_ASCII;
}

STEP int cpython_note_module(struct walk *w, u64 file)
{
	const struct cpython_layout *layout = w ? layout_of(w) : NULL;
	const u64 *name = layout ? view_name(w, file) : NULL;

	if (name) {
		side_of(w)->last.kind =
			CPYTHON_MODULE_KIND(cpython_hash_name(&layout->at, name, 0));
		side_of(w)->last.data = file;
	}
	return 0;
}

/* Describes a code object in `side->last`. */
INLINE void read_code(struct walk *w, const struct cpython_layout *layout, u64 address)
{
	const u64 *code = walk_heap(w, address, layout->code_size), *name;
	struct side *side = side_of(w);
	u64 hash, file;

	side->last = (struct frame){ .address = address, .kind = CPYTHON_UNREAD };
	side->last_bytecode = address + layout->at.code_bytecode;
	if (!code || !is_of_sample(w, address, layout->code_size))
		return;
	side->last_copies = cpython_word(code, layout->at.code_copies);
	side->last.kind = CPYTHON_CODE_ONLY;
	file = cpython_word(code, layout->at.code_file);
	hash = cpython_hash_code(&layout->at, code);
	name = view_name(w, cpython_word(code, layout->at.code_name));
	if (name) {
		hash = cpython_hash_name(&layout->at, name, hash);
		side->last.kind = CPYTHON_CODE_AND_NAME;
		if (name_is_module(layout, name))
			cpython_note_module(w, file);
	}
	side->last.identity = cpython_identity(hash);
}

/* What a code object was when a function of this version ran it. */
struct code_memo {
	u64 version; /* with the pid above it; 0 if nothing is known */
	u32 identity;
};

_Static_assert(sizeof(struct code_memo) <= FIELD_SIZE(struct walk_cache_entry, memo),
	       "it must fit a memo");

/*
 * A function that is called often has a version, which no other has had and which is lost with its
 * code. That is one object to read, and nothing to hash. Returns 0 if there is none.
 */
INLINE u64 version_of(struct walk *w, const struct cpython_layout *layout, u64 function, u64 code)
{
	const u64 *view = walk_heap(w, function, layout->at.function_version + 8);
	u32 version = view ? cpython_word(view, layout->at.function_version) : 0;

	if (!version || cpython_word(view, layout->at.function_code) != code)
		return 0;
	return (u64)w->pid << 32 | version;
}

INLINE void recall_code(struct walk *w, const struct cpython_layout *layout, u64 function, u64 code)
{
	u64 version = layout->at.function_version && !w->at.late
			      ? version_of(w, layout, function, code)
			      : 0;
	struct code_memo *memo = version ? (struct code_memo *)walk_memo(w, code) : NULL;
	struct side *side = side_of(w);

	if (memo && memo->version == version) {
		side->last = (struct frame){ .address = code,
					     .identity = memo->identity,
					     .kind = CPYTHON_CODE_AND_NAME };
		side->last_bytecode = code + layout->at.code_bytecode;
		return;
	}
	read_code(w, layout, code);
	if (memo && side->last.kind == CPYTHON_CODE_AND_NAME)
		*memo = (struct code_memo){ version, side->last.identity };
}

INLINE void push_frame(struct walk *w, const struct cpython_layout *layout, u64 address,
		       const u64 *frame)
{
	struct side *side = side_of(w);
	u64 code = CPYTHON_UNTAG(cpython_word(frame, layout->at.frame_code));
	u64 instruction = cpython_word(frame, layout->at.frame_instruction);
	u64 copy = layout->at.frame_copy ? cpython_part(frame, layout->at.frame_copy) : 0;
	u64 globals = layout->at.frame_globals ? cpython_word(frame, layout->at.frame_globals) : 0;

	if (code != side->last.address)
		recall_code(w, layout, cpython_word(frame, layout->at.frame_function), code);
	if (layout->linkage == CPYTHON_ONE_EACH)
		instruction >>= (layout->at.frame_instruction & 7) * 8;
	else if (copy) /* A free-threaded build runs copies, listed behind their count. */
		instruction -= walk_read_word(w, side->last_copies + 8 + copy * 8);
	else
		instruction -= side->last_bytecode;
	/* It is negative in a frame that has not begun. */
	instruction = (s32)instruction < 0 ? 0 : (u32)instruction;
	if (instruction > CPYTHON_NO_INSTRUCTION || (copy && side->last.kind == CPYTHON_UNREAD))
		instruction = CPYTHON_NO_INSTRUCTION;
	if (side->last.kind == CPYTHON_UNREAD) {
		side->last.data = address;
		side->last.identity = CPYTHON_DATA_REST(address);
	}
	walk_push(w, OWNER_CPYTHON, side->last.kind, code,
		  CPYTHON_DATA(side->last.data ?: globals, instruction), side->last.identity);
}

/* What becomes of a piece whose entry frame or _PyCFrame is at `anchor`. */
INLINE enum piece place_piece(struct walk *w, u64 anchor)
{
	if (anchor < side_of(w)->call.sp)
		return PIECE_PASSED;
	return anchor < walk_sp(w) ? PIECE_PUSHED : PIECE_ELSEWHERE;
}

ENV_LOOP_BODY(push_piece, w, index)
{
	const struct cpython_layout *layout = layout_of(w);
	struct side *side = side_of(w);
	u64 frame = side->frame;
	const u64 *view = layout ? walk_heap(w, frame, layout->frame_size) : NULL;
	bool entry;

	if (!view && !w->at.late)
		side->absent = frame;
	side->past_absent |= w->at.late && frame == side->absent;
	if (!view || !is_of_sample(w, frame, layout->frame_size))
		return 1;
	if (!side->past_absent)
		side->callee = frame;
	side->frame = cpython_word(view, layout->at.frame_previous);
	entry = layout->linkage == CPYTHON_ONE_EACH ||
		(u8)cpython_part(view, layout->at.frame_entry) >= layout->at.entry_owner;
	if (side->relinked && !entry)
		side->frame = cpython_true_link(w, frame, side->frame);
	if (side->callers_frame && entry != (side->frame == side->callers_frame)) {
		if (entry)
			return 1;
		entry = true;
	}
	if (entry && cpython_has_shim_frames(layout->linkage)) {
		side->piece = place_piece(w, frame);
		return 1;
	}
	push_frame(w, layout, frame, view);
	if (entry || w->at.stop)
		side->piece = PIECE_PUSHED;
	return side->piece == PIECE_PUSHED;
}

/* Only its end tells whose piece it is, and to read it twice would cost more than to undo it. */
INLINE void try_piece(struct walk *w, const struct cpython_layout *layout)
{
	struct side *side = side_of(w);

	side->piece = PIECE_BROKEN;
	env_loop(w, WALK_MAX_FRAMES + 1, push_piece);
	if (side->past_absent && !absent_frame_still_waits(w, layout))
		side->piece = PIECE_ABSENT;
	if (side->piece == PIECE_BROKEN && side->absent && side->frame == side->absent)
		side->piece = PIECE_ABSENT;
	if (side->piece != PIECE_PUSHED) {
		w->at.depth = side->call.depth;
		w->at.hash = side->call.hash;
	}
}

/* Pushes the thread's next piece if it is the current call's, and says how that went. */
STEP int cpython_take_piece(struct walk *w)
{
	const struct cpython_layout *layout = w ? layout_of(w) : NULL;
	struct side *side;
	bool by_cframes;

	if (!layout)
		return PIECE_BROKEN;
	side = side_of(w);
	by_cframes = has_cframes(layout) && !side->switching;
	side->frame = side->next;
	if (!side->next)
		return PIECE_ELSEWHERE;
	if (by_cframes) {
		u64 cframe = side->next;

		if (place_piece(w, cframe) != PIECE_PUSHED)
			return place_piece(w, cframe);
		env_note(w, cframe + layout->at.cframe_top, "running Python frame");
		env_note(w, cframe + layout->at.cframe_previous, "previous _PyCFrame");
		if (!walk_stack(w, cframe + layout->at.cframe_top, &side->frame) ||
		    !walk_stack(w, cframe + layout->at.cframe_previous, &side->next))
			return PIECE_BROKEN;
	}
	/* 3.11's prologue may link its frame before it has set `is_entry`, or `previous`. */
	side->callers_frame = 0;
	if (layout->linkage == CPYTHON_ENTRY_FLAG && side->call.exact)
		side->callers_frame = walk_read_word(w, side->next + layout->at.cframe_top);

	try_piece(w, layout);
	if (side->piece == PIECE_BROKEN && !side->frame && side->call.exact &&
	    cpython_has_shim_frames(layout->linkage)) {
		side->frame = cpython_find_resumer(w);
		try_piece(w, layout);
	}
	if (side->piece != PIECE_PUSHED && side->switching &&
	    cpython_has_shim_frames(layout->linkage)) {
		side->frame = side->next;
		side->relinked = true;
		try_piece(w, layout);
		side->relinked = false;
	}
	if (side->piece == PIECE_PUSHED && !by_cframes)
		side->next = side->frame;
	return (int)side->piece;
}

/* Pushes a call as the native frame that it is, although the walk has moved on. */
INLINE void push_native(struct walk *w, const struct loop_call *call)
{
	u8 exact = w->at.exact;

	w->at.exact = call->exact;
	walk_push(w, OWNER_NATIVE, 0, call->pc, 0, 0);
	w->at.exact = exact;
}

/* Pushes a frame again where it is; but a Python frame changes places with the one in hand. */
ENV_LOOP_BODY(shift_frame, w, index)
{
	struct side *side = side_of(w);
	u64 depth = w->at.depth;
	struct frame frame;

	OPAQUE(depth);
	if (depth >= WALK_MAX_FRAMES || depth >= side->call.depth)
		return 1;
	frame = w->frames[depth];
	if (frame.owner == OWNER_CPYTHON) {
		w->frames[depth] = side->last;
		side->last = frame;
		frame = w->frames[depth];
	}
	w->at.exact = frame.flags;
	walk_push(w, frame.owner, frame.kind, frame.address, frame.data, frame.identity);
	return 0;
}

/*
 * Before 3.11 nothing says whether the innermost call has put its frame on the list yet, or taken
 * it off already. It shows at the outermost call, for which no frame is left: then each belongs to
 * the call after the one that it was given to.
 */
STEP int cpython_shift_frames(struct walk *w)
{
	struct side *side;
	u8 exact;

	if (!w)
		return 0;
	side = side_of(w);
	exact = w->at.exact;
	side->shifted = true;
	side->last =
		(struct frame){ .address = side->innermost.pc, .flags = side->innermost.exact };
	w->at.depth = side->innermost.depth;
	w->at.hash = side->innermost.hash;
	env_loop(w, WALK_MAX_FRAMES, shift_frame);
	w->at.exact = exact;
	walk_push(w, side->last.owner, side->last.kind, side->last.address, side->last.data,
		  side->last.identity);
	side->last.address = 0;
	return 0;
}

/* These two return the reason to mark the stack with, or STOP_NONE. */
INLINE enum stop_reason weave_innermost(struct walk *w, const struct cpython_layout *layout)
{
	struct side *side = side_of(w);
	int piece;

	side->innermost = side->call;
	if (side->lacks_threads) {
		/* The search brings the lists back into memory, for the samples to come. */
		if (w->at.late && first_thread(w, layout))
			side->next = 0;
		return STOP_VM_READ;
	}
	/* With no frames it is on its way into or out of its first, if the offsets are right. */
	if (side->shifted && (layout->trust != CPYTHON_CONFIRMED || !w->at.tls))
		return STOP_VM_THREAD;
	piece = cpython_take_piece(w);
	if (piece == PIECE_PASSED)
		return STOP_VM_GAP;
	if (piece != PIECE_BROKEN && piece != PIECE_ABSENT)
		return STOP_NONE;
	/* A prologue may link its _PyCFrame before it has filled it in. */
	if (side->call.exact && side->call.pc - bias_of(w) - layout->loop < PROLOGUE_SIZE)
		return STOP_NONE;
	return piece == PIECE_ABSENT ? STOP_VM_READ : STOP_VM_FRAME;
}

INLINE enum stop_reason weave_outer(struct walk *w, const struct cpython_layout *layout)
{
	int piece = cpython_take_piece(w);

	if ((piece == PIECE_ELSEWHERE || piece == PIECE_PASSED) && !w->at.late &&
	    cpython_next_thread(w))
		piece = cpython_take_piece(w);
	if (piece == PIECE_ELSEWHERE && layout->linkage == CPYTHON_ONE_EACH && !side_of(w)->shifted)
		return cpython_shift_frames(w);
	if (piece == PIECE_PUSHED)
		return STOP_NONE;
	if (piece == PIECE_ABSENT)
		return STOP_VM_READ;
	return piece == PIECE_BROKEN ? STOP_VM_FRAME : STOP_VM_GAP;
}

/* For a call below a greenlet's switch. If its frames are not found, no outer call's are. */
INLINE enum stop_reason weave_in_switch(struct walk *w, const struct cpython_layout *layout)
{
	struct side *side = side_of(w);

	if (!side->switching && w->at.switch_phase == SWITCH_ARRIVING)
		side->next = cpython_find_arriving_frame(w);
	else if (!side->switching && side->next && has_cframes(layout))
		side->next = walk_read_word(w, side->next + layout->at.cframe_top);
	side->switching = true;
	if (!w->at.late && cpython_take_piece(w) == PIECE_PUSHED)
		return STOP_NONE;
	side->next = 0;
	return STOP_VM_TRANSITION;
}

/* Pushes the frames of `side->call`, which the walk has just left. */
INLINE int weave(struct walk *w, const struct cpython_layout *layout)
{
	struct side *side = side_of(w);
	enum stop_reason reason;
	u64 next;

	cpython_enter(w);
	next = side->next;
	if (w->at.switch_phase && !side->innermost.sp)
		reason = weave_in_switch(w, layout);
	else if (!side->innermost.sp || side->innermost.sp == side->call.sp)
		reason = weave_innermost(w, layout);
	else
		reason = weave_outer(w, layout);
	if (reason == STOP_VM_READ && !w->at.late && w->at.pc != w->at.retried_pc) {
		defer_weaving(w, next);
		return 0;
	}
	walk_mark_incomplete(w, reason);
	if (w->at.depth == side->call.depth)
		push_native(w, &side->call);
	return 0;
}

STEP int cpython_step(struct walk *w)
{
	const struct cpython_layout *layout;
	struct side *side;

	if (!w)
		return 0;
	side = side_of(w);
	layout = layout_of(w);
	if (w->at.resume) {
		resume_weaving(w);
		if (!layout || walk_lacks_heap_frames(w, OWNER_CPYTHON))
			return walk_stop(w, STOP_VM_READ);
	} else if (walk_here(w)->tag == CPYTHON_TRAMPOLINES) {
		return cpython_leave_trampoline(w);
	} else if (walk_here(w)->tag == CPYTHON_TRACES) {
		return cpython_leave_jit(w);
	} else if (!layout || layout->trust == CPYTHON_REFUTED ||
		   walk_lacks_heap_frames(w, OWNER_CPYTHON)) {
		walk_mark_incomplete(w, layout && layout->trust == CPYTHON_REFUTED
						? STOP_VM_READ
						: STOP_VM_NOT_READY);
		return native_step(w);
	} else {
		side->call = (struct loop_call){ w->at.pc, walk_sp(w), w->at.hash, w->at.depth,
						 w->at.exact };
		if (w->at.exact)
			__builtin_memcpy(leaf_registers(w), w->at.regs, sizeof(w->at.regs));
		/* The move comes first, since it gives the upper end of the call's native frame. */
		native_unwind(w);
	}
	if (!w->at.stop)
		return weave(w, layout);
	push_native(w, &side->call);
	return 0;
}
