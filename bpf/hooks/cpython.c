// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * CPython calls PyTraceBack_Here(frame) for each frame that an exception reaches. That is a raise
 * if the exception has no traceback yet, or if the frame is at a `raise` statement.
 *
 * The hook finds the thread's state by itself, since the first raises come before the loader has
 * published anything about the process.
 */
#include "cpython.h"

#include "arch/calls.h"
#include "cpython_hooks.h"
#include "hooks/hook.h"
#include "loops.h"

#define SEARCH_LIMIT 16384 /* thread states and interpreters */

struct raiser {
	u64 thread;	    /* the state that raised last */
	u64 leaving_import; /* a fingerprint of the exception, if that frame was the last it reached
			     */
};

/* By the task's id. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, u64);
	__type(value, struct raiser);
} cpython_raisers SEC(".maps");

/* It lies in the walk's scratch. */
struct thread_search {
	struct cpython_raise_hook at;
	u64 interpreter, thread;
};

_Static_assert(sizeof(struct cpython_raise_hook) <= FIELD_SIZE(struct hook, data) &&
		       sizeof(struct thread_search) <= FIELD_SIZE(struct walk, scratch),
	       "each must fit its place");

#define search_of(w) ((struct thread_search *)(w)->scratch)

/* A thread has a state in each interpreter that it has entered, but only one of them raises. */
INLINE bool is_raising_here(struct walk *w, u64 thread)
{
	const struct cpython_raise_hook *at = &search_of(w)->at;

	return arch_is_pthread(read_user_word(thread + at->thread_id), w->at.tls) &&
	       read_user_word(thread + (at->raises.thread_class ?: at->raises.thread_raised));
}

/* False once the search has ended. */
STEP int cpython_pass_thread(struct walk *w)
{
	struct thread_search *search;

	if (!w)
		return false;
	search = search_of(w);
	if (search->thread) {
		if (is_raising_here(w, search->thread))
			return false;
		search->thread = read_user_word(search->thread + search->at.thread_next);
	} else if (search->interpreter) {
		search->thread =
			read_user_word(search->interpreter + search->at.interpreter_threads);
		search->interpreter =
			read_user_word(search->interpreter + search->at.interpreter_next);
	}
	return search->thread || search->interpreter;
}

ENV_LONG_LOOP_BODY(search_raising_thread, w, index)
{
	return !cpython_pass_thread(w);
}

STEP u64 cpython_find_raising_thread(struct walk *w, u64 known, u64 bias)
{
	const struct cpython_raise_hook *at;
	u64 runtime;

	if (!w)
		return 0;
	if (known && is_raising_here(w, known))
		return known;
	at = &search_of(w)->at;
	runtime = at->runtime_slot ? read_user_word(at->runtime_slot + bias) : at->runtime + bias;
	search_of(w)->interpreter = read_user_word(runtime + at->runtime_interpreters);
	search_of(w)->thread = 0;
	env_loop(w, SEARCH_LIMIT, search_raising_thread);
	return is_raising_here(w, search_of(w)->thread) ? search_of(w)->thread : 0;
}

INLINE u64 code_of(const struct cpython_raise_hook *at, u64 frame)
{
	return CPYTHON_UNTAG(read_user_word(frame + at->frame_code));
}

INLINE bool is_at_raise(const struct cpython_raise_hook *at, u64 frame)
{
	u64 instruction = read_user_word(frame + at->frame_instruction);
	u8 opcode;

	if (at->raises.code_bytes)
		instruction = read_user_word(code_of(at, frame) + at->raises.code_bytes) +
			      at->bytes_data + (u64)(u32)instruction * at->raises.instruction_size;
	return !bpf_probe_read_user(&opcode, sizeof(opcode), (const void *)instruction) &&
	       opcode == at->raises.raise_opcode;
}

/* When an exception leaves this function of importlib, CPython may empty its traceback. */
INLINE bool is_outermost_of_import(const struct cpython_raise_hook *at, u64 frame)
{
	static const char wanted[] = "_find_and_load";
	u64 text = read_user_word(code_of(at, frame) + at->code_name) + at->string_ascii_data;
	u64 first, last;

	__builtin_memcpy(&first, wanted, sizeof(first));
	__builtin_memcpy(&last, wanted + sizeof(wanted) - sizeof(last), sizeof(last));
	return read_user_word(text) == first &&
	       read_user_word(text + sizeof(wanted) - sizeof(last)) == last;
}

INLINE bool take_raise(struct slot *slot, const struct cpython_raise_hook *at,
		       struct raiser *raiser)
{
	u64 frame = slot->walk.at.regs[CALL_ARGUMENT(0)], thread = raiser->thread;
	u64 raised = read_user_word(thread + at->raises.thread_raised);
	u64 class, traceback, fingerprint;
	bool has_left_import;

	if (at->raises.thread_class) {
		class = read_user_word(thread + at->raises.thread_class);
		traceback = read_user_word(thread + at->raises.thread_traceback);
	} else {
		class = read_user_word(raised + at->object_type);
		traceback = read_user_word(raised + at->raises.exception_traceback);
	}
	if (at->object_frame)
		frame = read_user_word(frame + at->object_frame);
	fingerprint = cpython_mix(cpython_mix(raised, class),
				  read_user_word(raised + at->raises.exception_arguments));
	has_left_import = raiser->leaving_import == fingerprint;
	raiser->leaving_import = is_outermost_of_import(at, frame) ? fingerprint : 0;
	if ((traceback || has_left_import) && !is_at_raise(at, frame))
		return false;
	slot->sample.weight = 1;
	class = read_user_word(class + at->type_name);
	if (!hook_set_class_string(slot, class))
		hook_leave_class_to_host(slot, class, 0);
	return true;
}

STEP int cpython_hook(struct slot *slot, u64 key)
{
	const struct hook *hook = hook_at(key);
	const struct cpython_raise_hook *at;
	struct raiser *raiser;
	u64 task = bpf_get_current_pid_tgid();

	if (!slot || !hook)
		return false;
	raiser = bpf_map_lookup_elem(&cpython_raisers, &task);
	if (!raiser) {
		bpf_map_update_elem(&cpython_raisers, &task, &(struct raiser){ 0 }, BPF_NOEXIST);
		raiser = bpf_map_lookup_elem(&cpython_raisers, &task);
	}
	if (!raiser)
		return false;
	at = (const void *)hook->data;
	search_of(&slot->walk)->at = *at;
	raiser->thread =
		cpython_find_raising_thread(&slot->walk, raiser->thread, hook_bias(slot, hook));
	return raiser->thread && take_raise(slot, at, raiser);
}
