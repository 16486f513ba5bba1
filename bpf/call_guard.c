// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Pairs the end of a call with its entry; include/call_guard.h says why. */
#include "maps.h"

#include "arch/calls.h"
#include "cookie.h"
#include "exports.h"
#include "uprobe.h"

#define PF_FORKNOEXEC 0x40 /* from include/linux/sched.h */
#define HASH_MULTIPLIER 0x9e3779b97f4a7c15ULL
#define GO_STACK_LIMIT (1ULL << 32)

/* A call is known by its frame and not by its thread, since fibers and goroutines change threads.
 */
struct call {
	u64 process;
	u64 goroutine;
	u64 frame; /* the caller's sp; in a goroutine, its distance from the top of the stack */
	u64 return_address;
	u64 site;
};

struct call_note {
	u32 count; /* coroutines that take turns on one stack can share a frame */
	u32 has_unknown_caller;
};

/* An exception or a longjmp leaves its note behind, so the oldest notes must make room. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, struct call);
	__type(value, struct call_note);
} open_calls SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1); /* set by the loader */
	__type(key, struct call);
	__type(value, u64); /* when it was first seen */
} seen_calls SEC(".maps");

/* Go's record of a goroutine begins with the bounds of its stack. */
INLINE bool place_in_goroutine(struct call *call, u64 goroutine)
{
	struct {
		u64 low, high;
	} stack;

	if (bpf_probe_read_user(&stack, sizeof(stack), (const void *)goroutine) ||
	    call->frame < stack.low || call->frame > stack.high ||
	    stack.high - stack.low > GO_STACK_LIMIT)
		return false;
	call->goroutine = goroutine;
	call->frame = stack.high - call->frame;
	return true;
}

INLINE void identify_call(struct call *call, struct task_struct *task, u64 cookie)
{
	struct pt_regs copy;
	const struct pt_regs *regs = arch_probed_registers(task, &copy);
	bool has_returned = cookie & (GUARD_AT_CALLER | GUARD_UNSAFE);

	call->process = task_process_start(task) ^ (u64)KERNEL_READ(task->tgid) << 40;
	call->goroutine = 0;
	call->frame = arch_caller_sp(regs, has_returned);
	call->return_address = real_return_address(
		plain_code_address(arch_return_address(regs, has_returned)), call->frame);
	/* On 6.1, another tool's uretprobe leaves its trampoline's address behind when it is done.
	 */
	if (!call->return_address && cookie & GUARD_AT_CALLER)
		call->return_address = arch_probed_address(regs);
	call->site = (u32)cookie;
	if (cookie & GUARD_GO && !place_in_goroutine(call, arch_goroutine_in_register(regs)))
		place_in_goroutine(call, arch_goroutine_in_tls(task));
}

/* Returns whether the call is seen for the first time. */
INLINE bool mark_seen(const struct call *call)
{
	if (bpf_map_lookup_elem(&seen_calls, call))
		return false;

	u64 now = bpf_ktime_get_ns();

	bpf_map_update_elem(&seen_calls, call, &now, BPF_NOEXIST);
	return true;
}

/* Only this thread can be in a call that began in its parent. */
INLINE bool came_from_fork(const struct task_struct *task)
{
	return task_is_leader(task) && KERNEL_READ(task->flags) & PF_FORKNOEXEC;
}

/* A process and those forked from it have their first stack at the same random address. */
INLINE u64 family_of(const struct task_struct *task)
{
	return task_stack_start(task);
}

/*
 * A call that forks returns in the child too, perhaps after the parent has taken back its note. So
 * a child may end, once, a call that its family had made in the same frame before it was born.
 */
INLINE bool is_inherited(struct call *call, const struct task_struct *task)
{
	u64 process = call->process;

	if (!came_from_fork(task))
		return false;
	call->process = family_of(task);

	const u64 *first_seen = bpf_map_lookup_elem(&seen_calls, call);

	call->process = process;
	return first_seen && *first_seen < KERNEL_READ(task->start_time) && mark_seen(call);
}

INLINE void open_call(struct call *call, const struct task_struct *task, u64 cookie,
		      struct call_counts *counts)
{
	struct call_note *note = bpf_map_lookup_elem(&open_calls, call), first = { .count = 1 };

	/* The call may still end at one of the returns that were found, which takes this back. */
	if (cookie & GUARD_BY_CALLERS && !arch_may_be_probed(call->return_address)) {
		__sync_fetch_and_add(&counts->unknown_callers, 1);
		first.has_unknown_caller = true;
	}
	if (!note) {
		bpf_map_update_elem(&open_calls, call, &first, BPF_ANY);
		__sync_fetch_and_add(&counts->open, 1);
		/* The kernel starts to evict before the map is quite full. */
		if ((s64)counts->open > OPEN_CALL_LIMIT * 3 / 4)
			counts->overflowed = true;
	} else if (!(cookie & GUARD_SHARED)) {
		/* Where ends are shared, a note that was left behind would let another function
		 * fire. */
		note->count++;
	} else if (cookie & GUARD_BY_IMPORTS) {
		__sync_fetch_and_add(&counts->unended, 1);
	}
	if (came_from_fork(task))
		mark_seen(call);
	call->process = family_of(task);
	mark_seen(call);
}

INLINE bool close_call(struct call *call, const struct task_struct *task,
		       struct call_counts *counts)
{
	struct call_note *note = bpf_map_lookup_elem(&open_calls, call);

	if (!note)
		return is_inherited(call, task);
	if (note->has_unknown_caller)
		__sync_fetch_and_add(&counts->unknown_callers, -1);
	if (!--note->count) {
		bpf_map_delete_elem(&open_calls, call);
		__sync_fetch_and_add(&counts->open, -1);
	}
	return true;
}

INLINE bool is_at_entry(struct task_struct *task, u64 cookie)
{
	struct pt_regs copy;
	u64 address = arch_probed_address(arch_probed_registers(task, &copy));

	return cookie & GUARD_WITH_ENTRY &&
	       guard_block_offset(address) == cookie >> GUARD_ENTRY_SHIFT;
}

STEP u64 unspool_cookie(void)
{
	const u64 *cookie = cookie_of_cpu();

	return cookie ? *cookie : 0;
}

STEP_WITH_POINTER long unspool_guard_call(u64 cookie, struct call_counts *counts)
{
	struct task_struct *task = current_task();
	struct call call;

	if (!counts || !(cookie & (GUARD_AT_ENTRY | GUARD_AT_RETURN | GUARD_AT_CALLER)))
		return 1;
	if (is_at_entry(task, cookie))
		cookie = (cookie & ~GUARD_AT_CALLER) | GUARD_AT_ENTRY;
	identify_call(&call, task, cookie);
	if (!(cookie & GUARD_AT_ENTRY))
		return close_call(&call, task, counts);
	open_call(&call, task, cookie, counts);
	return 0;
}

STEP u64 unspool_call_id(u64 cookie)
{
	struct call call;

	identify_call(&call, current_task(), cookie);
	return (call.process * HASH_MULTIPLIER + call.goroutine) * HASH_MULTIPLIER + call.frame;
}

STEP int walk_from_caller(struct walk *w, u64 cookie)
{
	bool has_returned = cookie & GUARD_AT_CALLER;
	const struct pt_regs *regs;

	if (!w)
		return 0;
	regs = arch_probed_registers(current_task(), w->scratch);
	w->at.pc = plain_code_address(arch_return_address(regs, has_returned));
	w->at.regs[REG_SP] = arch_caller_sp(regs, has_returned);
	w->at.exact = false;
	return 0;
}
