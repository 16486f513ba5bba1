// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * The identity of a WebAssembly frame. A module's code stays in place while the module lives, but
 * the next module often gets the same addresses. So a frame carries the id of its module's Script:
 *
 *   frame -> WasmTrustedInstanceData (from V8 12) -> WasmInstanceObject -> WasmModuleObject ->
 * Script
 */
#include "unwind/v8_step.h"

#define FIELD_LIMIT 64	  /* words of an object that are searched */
#define SCRIPT_TYPE (-16) /* from its id (src/objects/script.tq) */
#define SCRIPT_OF_JAVASCRIPT 2
#define DROPPED_FRAME_REACH                                                                        \
	(64 << 10) /* an fp this far below sp may be of a frame that was taken down */

/* The cursor's `word` is the object, and `slot` the wanted type. `place` counts the words tried. */
ENV_LOOP_BODY(try_field, w, index)
{
	struct v8_cursor *c = v8_cursor(w);
	u64 field = walk_read_word(w, c->word - V8_TAG + 8 * ++c->place), map;

	/* There is no call frame left for v8_type_of(). */
	map = V8_IS_OBJECT(field) ? walk_read_word(w, field - V8_TAG) : 0;
	return V8_IS_OBJECT(map) &&
	       (u16)walk_read_word(w, map - V8_TAG + c->layout.map_type) == c->slot;
}

/* V8 gives no offsets for these fields, so each is found as the first one that has its type. */
STEP u64 v8_field_of_type(struct walk *w, u64 object, u64 type)
{
	struct v8_cursor *c;
	u64 field;

	if (!w || !V8_IS_OBJECT(object))
		return 0;
	c = v8_cursor(w);
	c->place = *walk_memo(w, type);
	if (!c->place) {
		c->word = object;
		c->slot = type;
		env_loop(w, FIELD_LIMIT, try_field);
	}
	field = walk_read_word(w, object - V8_TAG + 8 * c->place);
	if (v8_type_of(w, field) != (int)type)
		field = c->place = 0;
	*walk_memo(w, type) = c->place;
	return field;
}

INLINE void identify(struct walk *w, u64 instance)
{
	struct v8_cursor *c = v8_cursor(w);
	u64 object = instance;

	c->instance = instance;
	if (c->layout.wasm_instance_type && v8_type_of(w, object) != c->layout.wasm_instance_type)
		object = v8_field_of_type(w, object, c->layout.wasm_instance_type);
	object = v8_field_of_type(w, object, c->layout.wasm_module_type);
	object = v8_field_of_type(w, object, c->layout.script_type);
	/* A module from asm.js has the script of its JavaScript, which does not lead back to it. */
	if (V8_SMI(walk_read_word(w, object - V8_TAG + c->layout.script_id + SCRIPT_TYPE)) ==
	    SCRIPT_OF_JAVASCRIPT)
		object = 0;
	c->wasm_script_id =
		object ? (u32)V8_SMI(walk_read_word(w, object - V8_TAG + c->layout.script_id)) : 0;
	c->wasm_script = c->wasm_script_id ? object : 0;
}

/* The instance in the innermost frame that is built, or 0 if that is not WebAssembly's. */
INLINE u64 innermost_instance(struct walk *w)
{
	u64 fp, word;

	if (!walk_register(w, REG_FP, &fp) || fp + V8_FP_INSTANCE < walk_sp(w) ||
	    !walk_stack(w, fp + V8_FP_MARKER, &word) || word != v8_cursor(w)->layout.wasm_marker)
		return 0;
	return walk_stack(w, fp + V8_FP_INSTANCE, &word) ? word : 0;
}

STEP int v8_push_wasm(struct walk *w)
{
	struct v8_cursor *c;
	u64 instance;

	if (!w)
		return 0;
	c = v8_cursor(w);
	instance = innermost_instance(w);
	if (!instance)
		c->instance = c->wasm_script = c->wasm_script_id = 0;
	else if (instance != c->instance)
		identify(w, instance);
	walk_push(w, OWNER_V8, V8_FRAME_WASM | c->seal, w->at.pc, c->wasm_script,
		  c->wasm_script_id);
	return 0;
}

/*
 * An export that can be suspended (JSPI) runs on a stack of its own. To call JavaScript or C++, a
 * wrapper or builtin moves sp to the thread's stack, and keeps its frame on the other.
 */
STEP int v8_follow_stack_switch(struct walk *w, u64 fp)
{
	u64 marker;

	if (!w || fp & 7 || walk_sp(w) - fp < DROPPED_FRAME_REACH ||
	    !walk_stack(w, fp + V8_FP_MARKER, &marker))
		return false;
	if (marker != v8_cursor(w)->layout.wasm_to_js_marker &&
	    (walk_here(w)->tag != V8_RANGE_BUILTINS || !marker || marker & V8_TAG ||
	     marker > V8_MARKER_LIMIT))
		return false;
	walk_set_register(w, REG_SP, fp + V8_FP_MARKER);
	return true;
}
