// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* V8's frames, along the frame pointer. include/v8.h draws one. */
#include "unwind/v8_step.h"

#define ON_WASM 1 /* is set in a returned fp whose frame is a WebAssembly function's */

/* The memo of a return address among the builtins. */
enum site {
	SITE_UNREAD = 0,
	SITE_DISPATCH = 1,
	SITE_OTHER = 2,
};

_Static_assert(SITE_DISPATCH < SITE_OTHER, "take_plain_frame() tells them apart without a branch");
_Static_assert(V8_DEBUG_INFO_SCRIPT + sizeof(u64) <= WALK_VIEW_SIZE, "it is read from a view");

/* The instance type of the object whose first word is `map`, or -1. */
INLINE int type_by_map(struct walk *w, u64 map)
{
	u64 *memo;
	u16 type;

	/* While the collector moves an object, its first word is the new address. */
	if (!(map & V8_TAG) && !env_read(w, map, &map, sizeof(map)))
		return -1;
	/* The maps of the types that are asked for lie in read-only space, which stays put. */
	memo = walk_memo(w, map);
	if (!*memo &&
	    env_read(w, map - V8_TAG + v8_cursor(w)->layout.map_type, &type, sizeof(type)))
		*memo = type + 1;
	return (int)*memo - 1;
}

STEP int v8_type_of(struct walk *w, u64 object)
{
	u64 map;

	if (!w || !V8_IS_OBJECT(object) || !env_read(w, object - V8_TAG, &map, sizeof(map)))
		return -1;
	return type_by_map(w, map);
}

/* Sets the cursor's `script_id` if the object is a Script. For a DebugInfo, returns its script. */
INLINE u64 try_script(struct walk *w, u64 object)
{
	struct v8_cursor *c = v8_cursor(w);
	const u64 *view = walk_heap(w, object - V8_TAG, c->layout.script_id + 8);
	int type = view ? type_by_map(w, view[0]) : -1;

	if (type < 0) {
		c->unread = object;
		c->script = 0; /* so that the next function asks again */
	}
	if (view && type == c->layout.script_type)
		c->script_id = (u32)V8_SMI(heap_word(view, c->layout.script_id));
	return view && type == c->layout.debug_info_type ? heap_word(view, V8_DEBUG_INFO_SCRIPT)
							 : 0;
}

STEP int v8_read_script(struct walk *w)
{
	u64 wrapped;

	if (!w)
		return 0;
	v8_cursor(w)->script_id = 0;
	wrapped = try_script(w, v8_cursor(w)->script);
	if (wrapped)
		try_script(w, wrapped);
	return 0;
}

INLINE int leave_stub(struct walk *w, u64 fp, u64 marker, u64 range)
{
	bool is_entry = (marker == V8_MARKER_ENTRY || marker == V8_MARKER_CONSTRUCT_ENTRY) &&
			walk_sp(w) <= fp - V8_ENTRY_FRAME_SIZE;
	u64 caller;

	/* A new module's space that the host saw while it was blank passes for a heap for a moment.
	 */
	if ((range == V8_RANGE_WASM || (range == V8_RANGE_GENERATED && !w->at.exact)) &&
	    marker == v8_cursor(w)->layout.wasm_to_js_marker)
		walk_push(w, OWNER_V8, V8_FRAME_WRAPPER, w->at.pc, 0, 0);
	else
		v8_push_code(w, range);
	caller = w->at.exact && range == V8_RANGE_BUILTINS ? v8_possible_caller(w) : 0;
	if (caller) {
		w->at.exact = false;
		walk_push(w, OWNER_V8, V8_FRAME_BUILTIN_CALLER, caller, w->at.pc, 0);
	}
	v8_leave_frame(w, fp);
	if (is_entry)
		v8_return_to_native(w, fp, V8_ENTRY_ABOVE_RECORD);
	else if (V8_REGEXP_ABOVE_RECORD && v8_is_native(w, w->at.pc))
		v8_return_to_native(w, fp, V8_REGEXP_ABOVE_RECORD);
	/* The first frame on a stack of WebAssembly's own has no caller. */
	else if (!w->at.pc && marker == v8_cursor(w)->layout.wasm_stack_marker)
		walk_stop(w, STOP_ROOT);
	return 0;
}

INLINE u64 leave_wasm(struct walk *w, u64 fp, u64 range)
{
	env_note(w, fp + V8_FP_INSTANCE, "WebAssembly instance");
	if (range == V8_RANGE_BUILTINS)
		return fp | ON_WASM;
	v8_push_wasm(w);
	return v8_leave_frame(w, fp);
}

INLINE bool is_dispatch(struct walk *w)
{
	u64 *site = walk_here(w)->memo, code = 0;

	if (w->at.exact)
		return false;
	if (*site == SITE_UNREAD &&
	    env_read(w, w->at.pc - V8_DISPATCH_SIZE, &code, V8_DISPATCH_SIZE))
		*site = v8_is_dispatch(code) ? SITE_DISPATCH : SITE_OTHER;
	return *site == SITE_DISPATCH;
}

/* A late walk may find another function where this one was, which its bytecode gives away. */
INLINE int leave_interpreted(struct walk *w, u64 fp)
{
	u64 offset, bytecode, kind = V8_FRAME_INTERPRETED;

	if (!walk_stack(w, fp + V8_FP_OFFSET, &offset) ||
	    !walk_stack(w, fp + V8_FP_BYTECODE, &bytecode))
		return walk_stack_failed(w);
	env_note(w, fp + V8_FP_OFFSET, "bytecode offset");
	env_note(w, fp + V8_FP_BYTECODE, "BytecodeArray");
	if (w->at.late &&
	    !env_is_of_sample(
		    w, v8_cursor(w)->function - V8_TAG + v8_cursor(w)->layout.function_shared, 8))
		kind |= v8_seal(bytecode);
	v8_push_function(w, kind, offset >> 32);
	return v8_leave_frame(w, fp);
}

/* One frame of any kind. Its fp is returned if a builtin with no frame still runs on it. */
STEP u64 v8_take_frame(struct walk *w)
{
	u64 fp, marker = 0, function, range;
	bool dispatch, has_fp, has_script;

	if (!w)
		return 0;
	range = walk_here(w)->tag;
	dispatch = is_dispatch(w);
	has_fp = walk_register(w, REG_FP, &fp);
	if (has_fp && fp <= walk_sp(w) && !w->at.exact && !w->at.late &&
	    v8_leave_deoptimized(w, fp))
		return 0;
	if (!has_fp || fp & 7 ||
	    (fp - walk_sp(w) > V8_FRAME_SIZE_LIMIT && !v8_follow_stack_switch(w, fp))) {
		v8_push_code(w, range);
		return walk_stop(w, w->at.exact ? STOP_VM_TRANSITION : STOP_VM_FRAME);
	}
	/* A slot below sp is not pushed yet. */
	if (walk_sp(w) < fp && !walk_stack(w, fp + V8_FP_MARKER, &marker))
		return walk_stack_failed(w);
	if (marker == v8_cursor(w)->layout.wasm_marker)
		return leave_wasm(w, fp, range);
	if (!(marker & V8_TAG) || walk_sp(w) > fp + V8_FP_FUNCTION)
		return leave_stub(w, fp, marker, range);
	if (!walk_stack(w, fp + V8_FP_FUNCTION, &function))
		return walk_stack_failed(w);
	env_note(w, fp + V8_FP_MARKER, "context");
	env_note(w, fp + V8_FP_FUNCTION, "JSFunction");
	has_script = v8_identify(w, function);
	/* The host can read a page that is not resident. */
	if (w->at.pc != w->at.retried_pc &&
	    (V8_IS_OBJECT(v8_cursor(w)->unread) ||
	     (!w->at.exact && walk_here(w)->memo[0] == SITE_UNREAD))) {
		v8_cursor(w)->function = 0;
		return walk_defer(w, STOP_VM_READ);
	}
	if (dispatch)
		return leave_interpreted(w, fp);
	if (!has_script)
		return leave_stub(w, fp, marker, range);
	if (range == V8_RANGE_BUILTINS)
		return fp;
	v8_push_function(w, V8_FRAME_COMPILED | v8_cursor(w)->seal, w->at.pc);
	return v8_leave_frame(w, fp);
}

/* What v8_take_frame() does for a JavaScript caller whose frame is all in the stack window. */
INLINE bool take_plain_frame(struct walk *w, const struct walk_cache_entry *entry)
{
	u64 slot = w->at.regs[REG_FP] - w->window_start, fp, at, interpreted;

	if (slot >= w->window_size)
		return false;
	fp = walk_window_word(w, slot);
	at = fp - w->window_start;
	if (fp & 7 || fp + V8_FP_OFFSET < walk_sp(w) || frame_return_slot(at) >= w->window_size ||
	    at + V8_FP_OFFSET >= w->window_size ||
	    !(walk_window_word(w, at + V8_FP_MARKER) & V8_TAG))
		return false;
	interpreted = entry->memo[0];
	if (interpreted != SITE_DISPATCH &&
	    (interpreted != SITE_OTHER || entry->tag != V8_RANGE_GENERATED))
		return false;
	if (!v8_identify(w, walk_window_word(w, at + V8_FP_FUNCTION)))
		return false;
	interpreted = all_ones_if_at_most(interpreted, SITE_DISPATCH);
	v8_push_function(
		w, V8_FRAME_COMPILED - interpreted * (V8_FRAME_INTERPRETED - V8_FRAME_COMPILED),
		(walk_window_word(w, at + V8_FP_OFFSET) >> 32 & interpreted) |
			(w->at.pc & ~interpreted));
	w->at.regs[REG_FP] = fp;
	w->at.regs[REG_SP] = fp + FRAME_RECORD_SIZE;
	w->at.pc = walk_plain_address(w, walk_window_word(w, frame_return_slot(at)));
	return true;
}

/* Takes plain frames without a step for each. It follows a v8_return(), so fp is spilled. */
ENV_HOT_LOOP_BODY(v8_run, w, index)
{
	s64 found = walk_cache_find(w, w->at.pc - 1);
	const struct walk_cache_entry *entry = walk_cache_at(w, found);

	return found < 0 || entry->owner != OWNER_V8 || !take_plain_frame(w, entry) || w->at.stop;
}

STEP int v8_enter(struct walk *w)
{
	const struct v8_layout *layout;
	struct v8_cursor *c;

	if (!w)
		return false;
	if (w->at.entered >> OWNER_V8 & 1)
		return true;
	layout = walk_runtime_data(w, OWNER_V8, struct v8_layout);
	if (!layout)
		return false;
	c = v8_cursor(w);
	c->layout = *layout;
	c->function = c->script = c->script_id = c->instance = c->unread = 0;
	return walk_enter(w, OWNER_V8);
}

STEP int v8_step(struct walk *w)
{
	struct v8_cursor *c;
	u64 fp;

	if (!w)
		return 0;
	c = v8_cursor(w);
	if (!v8_enter(w))
		return walk_defer(w, STOP_VM_NOT_READY);
	if (c->layout.refuted || walk_here(w)->tag == V8_RANGE_UNSURE) {
		walk_mark_incomplete(w, STOP_VM_GAP);
		return native_step(w);
	}
	c->seal = 0;
	if (w->at.exact && v8_leave_unbuilt(w, walk_here(w)->tag))
		return 0;
	if (w->at.exact && walk_here(w)->tag == V8_RANGE_WASM && v8_leave_wasm_leaf(w))
		return 0;
	fp = v8_take_frame(w);
	if (fp & ON_WASM)
		v8_leave_frameless_on_wasm(w, fp - ON_WASM);
	else if (fp)
		v8_leave_frameless(w, fp);
	if (!w->at.stop && !w->at.late && w->at.spilled & 1U << REG_FP && env_may_hurry(w))
		env_loop(w, WALK_MAX_FRAMES, v8_run);
	return 0;
}
