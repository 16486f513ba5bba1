// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * The pieces of V8's heap that the host needs to finish a walk, and to name its frames: functions,
 * and what compiled code has inlined. Sources and WebAssembly's names are read from the process.
 *
 * Code leads to functions, and those to strings that have parts. BPF has too few call frames for
 * that, so what is left to do waits on a stack of tasks.
 */
#include "copy/copy.h"
#include "unwind/v8_step.h"

#define TASK_LIMIT 32	     /* that wait at one time */
#define TURN_LIMIT 65536     /* for one frame, or for all those of a deferred walk */
#define CODE_REACH (1 << 20) /* how far before a pc the start of its code is sought */
#define HEAD_SIZE 48 /* covers the fields that are read of a string, scope or small object */
#define CODE_HEAD_SIZE 96
#define SCOPE_NAME_SLOTS 4
#define NAME_LIMIT 1024
#define SAFEPOINT_SIZE 16 /* at most, of their header and of each */

ASSERT_SHORT_LOOP(WALK_VIEW_SIZE / V8_HEADER_ALIGNMENT);

/* A task is an address, with its kind and a small number in the upper bits. */
enum task_kind {
	TASK_STACK,	/* a word of the stack, and all above it */
	TASK_SEEK_CODE, /* the words below this one, for the header of the code at `pc` */
	TASK_CODE,	/* the object that holds that code */
	TASK_DEOPT_DATA,
	TASK_LITERALS, /* that number of elements of an array, from this one on */
	TASK_FUNCTION, /* a SharedFunctionInfo */
	TASK_STRING,
};

#define TASK(kind, number, address)                                                                \
	((u64)(kind) << 56 | (u64)(number) << 48 | TASK_ADDRESS(address))
#define TASK_ADDRESS(task) ((task) & ((1ULL << 48) - 1))

struct work {
	u64 count, tasks[TASK_LIMIT];
	u64 pc, function; /* of the frame whose code is sought; `function` is its `data` */
	u64 stack_end, has_code;
	struct v8_name_layout at;
};

_Static_assert(sizeof(struct work) <= FIELD_SIZE(struct walk, scratch), "it lies in scratch");

#define work_of(w) ((struct work *)(w)->scratch)

INLINE int add_task(struct walk *w, enum task_kind kind, u8 number, u64 address)
{
	u64 count = work_of(w)->count;

	OPAQUE(count);
	if (count < TASK_LIMIT) {
		work_of(w)->tasks[count] = TASK(kind, number, address);
		work_of(w)->count = count + 1;
	}
	return 0;
}

INLINE u64 field(struct walk *w, u64 object, u64 offset)
{
	return walk_read_word(w, object - V8_TAG + offset);
}

INLINE u16 type_of(struct walk *w, u64 object)
{
	return field(w, field(w, object, 0), v8_cursor(w)->layout.map_type);
}

INLINE u64 element_address(struct walk *w, u64 array, u64 index)
{
	return array - V8_TAG + work_of(w)->at.array_data + 8 * index;
}

INLINE u64 element(struct walk *w, u64 array, u64 index)
{
	return walk_read_word(w, element_address(w, array, index));
}

INLINE u64 length_of(struct walk *w, u64 array)
{
	return field(w, array, work_of(w)->at.array_length) >> 32;
}

/* Sends the start of an object and the type in its map. Returns that type, or -1. */
STEP int v8_copy_object(struct walk *w, u64 object, u64 size)
{
	u64 map, *memo;

	if (!w || !V8_IS_OBJECT(object) || !copy_at_most(w, object - V8_TAG, size))
		return -1;
	map = field(w, object, 0);
	/* While the collector moves an object, its first word is the new address. */
	if (!(map & V8_TAG) && copy_bytes(w, map, sizeof(map)))
		map = walk_read_word(w, map);
	map += v8_cursor(w)->layout.map_type - V8_TAG;
	/* Each walk begins a new round, so this sends a map once with a sample. */
	memo = walk_memo(w, map);
	if (*memo != w->heap_round)
		copy_bytes(w, map, sizeof(u16));
	*memo = w->heap_round;
	return (u16)walk_read_word(w, map);
}

/* Sends an array whose elements have this size, and returns its length. */
STEP u64 v8_copy_array(struct walk *w, u64 array, u64 element_size)
{
	u64 length;

	if (!w || !V8_IS_OBJECT(array))
		return 0;
	length = length_of(w, array);
	copy_bytes(w, array - V8_TAG, work_of(w)->at.array_data + length * element_size);
	return length;
}

/* The parent of a slice and the target of a thin string lie where a rope's first part does. */
STEP int v8_copy_string(struct walk *w, u64 string)
{
	const struct v8_name_layout *at;
	u64 type, size;

	if (!w)
		return 0;
	at = &work_of(w)->at;
	type = v8_copy_object(w, string, HEAD_SIZE);
	if (type >= V8_FIRST_NONSTRING)
		return 0;
	size = (u32)field(w, string, at->string_length);
	size = (size < NAME_LIMIT ? size : NAME_LIMIT) << !(type & V8_STRING_ONE_BYTE);
	switch (type & V8_STRING_SHAPE) {
	case V8_SEQUENTIAL:
		return at->string_chars + size > HEAD_SIZE &&
		       copy_bytes(w, string - V8_TAG + at->string_chars, size);
	case V8_EXTERNAL:
		return copy_bytes(w, field(w, string, at->string_resource + 8), size);
	case V8_CONS:
		add_task(w, TASK_STRING, 0, field(w, string, at->cons_second));
	}
	return add_task(w, TASK_STRING, 0, field(w, string, at->string_first));
}

/* Sends what identifies a function, and returns its script; or 0 if `shared` is no function. */
INLINE u64 copy_identity(struct walk *w, u64 shared)
{
	const struct v8_layout *layout = &v8_cursor(w)->layout;
	u64 script, size = layout->script_id + 8;

	if (v8_copy_object(w, shared, layout->shared_tail + sizeof(struct v8_shared_tail)) !=
	    work_of(w)->at.shared_type)
		return 0;
	script = field(w, shared, layout->shared_tail);
	if (v8_copy_object(w, script, size) == layout->debug_info_type) {
		script = field(w, script, V8_DEBUG_INFO_SCRIPT);
		v8_copy_object(w, script, size);
	}
	return script;
}

INLINE void copy_own_names(struct walk *w, u64 scope)
{
	const struct v8_name_layout *at = &work_of(w)->at;
	u64 names, name = scope;

	if (v8_copy_object(w, scope, HEAD_SIZE) == at->scope_type) {
		names = 8 + 8 * v8_scope_name_slot(at->scope_variables,
						   field(w, scope, 8 + 8 * at->scope_locals) >> 32);
		copy_at_most(w, scope - V8_TAG + names, 8 * SCOPE_NAME_SLOTS);
		name = field(w, scope, names);
		if (!V8_IS_OBJECT(name) || !(u32)field(w, name, at->string_length))
			add_task(w, TASK_STRING, 0, field(w, scope, names + 16));
	}
	add_task(w, TASK_STRING, 0, name);
}

STEP int v8_copy_function(struct walk *w, u64 shared)
{
	const struct v8_name_layout *at;
	u64 tail, literal, script;

	if (!w)
		return 0;
	at = &work_of(w)->at;
	tail = v8_cursor(w)->layout.shared_tail;
	literal = (u32)field(w, shared, tail + offsetof(struct v8_shared_tail, literal));
	script = field(w, field(w, shared, tail), v8_cursor(w)->layout.script_id);
	script = copy_is_first(w, shared, script + literal) ? copy_identity(w, shared) : 0;
	if (!script)
		return 0;
	copy_note(w, V8_NOTE(shared), shared);
	add_task(w, TASK_STRING, 0, field(w, script, at->script_name));
	copy_own_names(w, field(w, shared, at->shared_name));
	return 0;
}

/* An element may be a weak reference, and may wrap its function. */
STEP int v8_copy_literals(struct walk *w, u64 address, u64 count)
{
	u64 shared;

	if (!w || !count)
		return 0;
	add_task(w, TASK_LITERALS, count - 1, address + 8);
	copy_bytes(w, address, sizeof(u64));
	shared = walk_read_word(w, address) & ~(u64)V8_WEAK_BIT;
	if (v8_copy_object(w, shared, V8_WRAPPER_SHARED + 8) == work_of(w)->at.shared_wrapper_type)
		shared = field(w, shared, V8_WRAPPER_SHARED);
	return copy_identity(w, shared) ? add_task(w, TASK_FUNCTION, 0, shared) : 0;
}

STEP int v8_copy_deopt_data(struct walk *w, u64 data)
{
	const struct v8_name_layout *at;
	u64 literals, count;

	if (!w)
		return 0;
	at = &work_of(w)->at;
	literals = element(w, data, at->deopt_literals);
	count = element(w, data, V8_DEOPT_INLINED_COUNT) >> 32;
	v8_copy_array(w, element(w, data, at->deopt_inlinings), 1);
	copy_bytes(w, literals - V8_TAG, at->array_data);
	add_task(w, TASK_LITERALS, count < V8_INLINED_LIMIT ? count : V8_INLINED_LIMIT,
		 element_address(w, literals, 0));
	return add_task(w, TASK_LITERALS, 1, element_address(w, data, at->deopt_shared));
}

/* Without source positions, the namer needs the instructions and the translations. */
INLINE void copy_optimized(struct walk *w, u64 code, u64 data, u64 start)
{
	const struct v8_name_layout *at = &work_of(w)->at;
	u64 end = start + (u32)field(w, code, at->code_size);

	add_task(w, TASK_DEOPT_DATA, 0, data);
	if (at->has_safepoints)
		copy_at_most(w, end, SAFEPOINT_SIZE * (1 + (walk_read_word(w, end) >> 32)));
	if (v8_copy_array(w, field(w, code, at->code_data + 8), 1))
		return;
	v8_copy_array(w, element(w, data, V8_DEOPT_TRANSLATIONS), 1);
	copy_bytes(w, start, end - start);
}

/* False unless `holder` holds the code at the frame's pc. */
STEP int v8_copy_code(struct walk *w, u64 holder)
{
	const struct v8_name_layout *at;
	u64 code, start, data;
	bool is_baseline;

	if (!w)
		return false;
	at = &work_of(w)->at;
	if (type_of(w, holder) != at->holder_type)
		return false;
	code = at->code_start ? field(w, holder, V8_STREAM_CODE) : holder;
	start = at->code_start ? field(w, code, at->code_start) : holder - V8_TAG + at->code_header;
	if (work_of(w)->pc - start >= (u32)field(w, code, at->code_size))
		return false;
	data = field(w, code, at->code_data);
	/* Baseline code does not say whose it is, but its function has it. */
	is_baseline = type_of(w, data) == v8_cursor(w)->layout.bytecode_type;
	if (is_baseline && field(w, V8_DATA_SHARED(work_of(w)->function), V8_SHARED_DATA) != code)
		return true;
	work_of(w)->has_code = true;
	if (!copy_is_first(w, holder, walk_mix(walk_mix(0, data), work_of(w)->function)))
		return true;
	copy_note(w, V8_NOTE(work_of(w)->pc), holder);
	v8_copy_object(w, holder, V8_STREAM_CODE + 8);
	v8_copy_object(w, code, CODE_HEAD_SIZE);
	v8_copy_object(w, data, HEAD_SIZE);
	if (!is_baseline && v8_copy_array(w, data, sizeof(u64)) > at->deopt_inlinings)
		copy_optimized(w, code, data, start);
	return true;
}

/* Goes on with the last word below `end` that could be a map, or else with the view before. */
STEP int v8_seek_code(struct walk *w, u64 end)
{
	u64 start = (end - 1) & ~(WALK_VIEW_SIZE - 1ULL), found = 0;
	const u64 *view;

	if (!w || work_of(w)->pc - start > CODE_REACH)
		return 0;
	view = walk_heap(w, start, WALK_VIEW_SIZE);
	if (!view)
		return 0;
	for (u64 at = 0; at < WALK_VIEW_SIZE; at += V8_HEADER_ALIGNMENT) {
		u64 word = heap_word(view, at),
		    misfit = ((word & 7) ^ V8_TAG) | word >> ARCH_ADDRESS_BITS;

		found ^= (found ^ (start + at)) & all_ones_if_at_most(misfit, 0) &
			 all_ones_if_at_most(start + at + 1, end);
	}
	return found ? add_task(w, TASK_CODE, 0, found + V8_TAG)
		     : add_task(w, TASK_SEEK_CODE, 0, start);
}

/* The memo of a function is the holder of the code in which it ran last. */
INLINE void try_code(struct walk *w, u64 holder, bool is_memo)
{
	if (v8_copy_code(w, holder))
		*walk_memo(w, work_of(w)->function) = holder;
	else
		add_task(w, TASK_SEEK_CODE, 0, is_memo ? work_of(w)->pc : holder - V8_TAG);
}

/* `pc` is 0 for a frame that has no code of its own, and `data` for one without a function. */
INLINE void add_frame(struct walk *w, u64 pc, u64 data)
{
	work_of(w)->pc = pc;
	work_of(w)->function = data;
	if (pc)
		add_task(w, TASK_CODE, true, *walk_memo(w, data));
	if (data)
		add_task(w, TASK_FUNCTION, 0, V8_DATA_SHARED(data));
}

/* Sends what the step reads for the frame at `fp`, if that is a JavaScript function's. */
STEP int v8_copy_frame(struct walk *w, u64 fp, u64 pc)
{
	u64 function, before;
	bool is_dispatch;

	if (!w || !V8_IS_OBJECT(walk_read_word(w, fp + V8_FP_MARKER)))
		return 0;
	function = walk_read_word(w, fp + V8_FP_FUNCTION);
	before = V8_IS_OBJECT(function) ? walk_read_word(w, pc - 8) : 0;
	is_dispatch = v8_is_dispatch(before >> (64 - 8 * V8_DISPATCH_SIZE));
	if (!before || (!is_dispatch && !v8_follows_call(before) && pc != w->at.pc))
		return 0;
	copy_bytes(w, pc - 8, 2 * sizeof(u64));
	function += v8_cursor(w)->layout.function_shared - V8_TAG;
	copy_bytes(w, function, sizeof(u64));
	function = walk_read_word(w, function);
	if (is_dispatch || !v8_is_in_heap(w, pc))
		pc = 0;
	if (V8_IS_OBJECT(function))
		add_frame(w, pc ? pc - 1 : 0, v8_frame_data(function, 0));
	return 0;
}

/*
 * Native code on top may keep no frame pointer. So every word that points up the stack is taken
 * for a frame record. A false one only costs some copies.
 */
INLINE void scan_stack(struct walk *w, u64 address)
{
	u64 end = work_of(w)->stack_end, fp, pc;

	if (address >= end)
		return;
	if (!walk_stack(w, address, &fp)) {
		add_task(w, TASK_STACK, 0, (address | (READ_BLOCK_SIZE - 1)) + 1);
		return;
	}
	add_task(w, TASK_STACK, 0, address + 8);
	if (fp > address && fp < end && !(fp & 7) && walk_stack(w, frame_return_slot(address), &pc))
		v8_copy_frame(w, fp, walk_plain_address(w, pc));
}

ENV_LONG_LOOP_BODY(take_task, w, index)
{
	u64 last = work_of(w)->count - 1, task, address;

	OPAQUE(last);
	if (last >= TASK_LIMIT)
		return 1;
	work_of(w)->count = last;
	task = work_of(w)->tasks[last];
	address = TASK_ADDRESS(task);
	switch (task >> 56) {
	case TASK_STACK:
		scan_stack(w, address);
		break;
	case TASK_SEEK_CODE:
		v8_seek_code(w, address);
		break;
	case TASK_CODE:
		try_code(w, address, (u8)(task >> 48));
		break;
	case TASK_DEOPT_DATA:
		v8_copy_deopt_data(w, address);
		break;
	case TASK_LITERALS:
		v8_copy_literals(w, address, (u8)(task >> 48));
		break;
	case TASK_FUNCTION:
		v8_copy_function(w, address);
		break;
	default:
		v8_copy_string(w, address);
	}
	return 0;
}

INLINE bool begin(struct walk *w)
{
	const struct v8_data *data = walk_runtime_data(w, OWNER_V8, struct v8_data);

	if (!data || data->layout.refuted)
		return false;
	work_of(w)->count = 0;
	work_of(w)->at = data->names;
	return v8_enter(w);
}

STEP int v8_copy_names(struct walk *w)
{
	u64 kind = w ? V8_KIND(&w->to_name) : V8_FRAME_BUILTIN;

	if (kind == V8_FRAME_BUILTIN || kind > V8_FRAME_INTERPRETED || !begin(w))
		return 0;
	if (kind == V8_FRAME_CODE)
		copy_bytes(w, w->to_name.address, sizeof(u64));
	add_frame(w, kind == V8_FRAME_INTERPRETED ? 0 : frame_instruction(&w->to_name),
		  w->to_name.data);
	work_of(w)->has_code = kind == V8_FRAME_INTERPRETED;
	env_loop(w, TURN_LIMIT, take_task);
	/* The collector may be half way through moving it. */
	if (!work_of(w)->has_code)
		copy_forget(w, w->to_name.address, copy_identity_of(&w->to_name));
	return 0;
}

/* Where calls use a link register, the step looks ahead in the code, and may find its caller there.
 */
INLINE void copy_running_code(struct walk *w)
{
	u64 fp, link;

	copy_at_most(w, w->at.pc & -(u64)V8_CODE_PIECE, 2 * V8_CODE_PIECE);
	if (walk_register(w, REG_FP, &fp) && walk_register(w, V8_LINK_REGISTER, &link))
		v8_copy_frame(w, fp, walk_plain_address(w, link));
}

STEP int v8_copy_frames(struct walk *w)
{
	u64 sp, size, fp;

	if (!w || !begin(w))
		return 0;
	sp = walk_sp(w) & ~7ULL;
	size = stack_top(w) - sp;
	work_of(w)->stack_end = sp + (size < STACK_COPY_BLOCKS * READ_BLOCK_SIZE
					      ? size
					      : STACK_COPY_BLOCKS * READ_BLOCK_SIZE);
	add_task(w, TASK_STACK, 0, sp);
	if (walk_register(w, REG_FP, &fp))
		v8_copy_frame(w, fp, w->at.pc);
	if (V8_CODE_PIECE && w->at.exact)
		copy_running_code(w);
	env_loop(w, TURN_LIMIT, take_task);
	return 0;
}
