// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* The programs that take samples. The loader loads only those that a run needs. */
#include "sample.h"

#include <bpf/bpf_tracing.h>

#include "arch/calls.h"
#include "cookie.h"
#include "exports.h"
#include "hooks/hook.h"
#include "probe_hits.h"
#include "ticks.h"
#include "unwind/lock_wait.h"
#include "uprobe.h"

/* CO-RE ignores what follows three underscores, and gives the running kernel's answer. */
enum bpf_func_id___cookie {
	BPF_FUNC_get_attach_cookie___cookie
};

/* That of a perf event or of a plain probe is the index of its event. */
INLINE u64 attachment_cookie(void *ctx)
{
	const u64 *cookie;

	if (bpf_core_enum_value_exists(enum bpf_func_id___cookie,
				       BPF_FUNC_get_attach_cookie___cookie))
		return bpf_get_attach_cookie(ctx);
	cookie = cookie_of_cpu();
	return cookie ? *cookie : 0;
}

INLINE void set_kernel_depth(struct slot *slot, long bytes)
{
	slot->sample.kernel_depth = bytes > 0 ? (u64)bytes / sizeof(u64) : 0;
}

INLINE bool is_wanted_wait(struct slot *slot, const struct control *control,
			   struct task_struct *task)
{
	return !control->wants_locks ||
	       arch_system_call(task_registers(task, slot->walk.scratch)) == SYSCALL_FUTEX;
}

/* As slot_walk(). The walk moves on from the call's registers, so they are kept for afterwards. */
INLINE void walk_wait(struct slot *slot, const struct control *control)
{
	const u64 *regs = slot->walk.at.regs;

	slot_begin(slot, control, current_task());
	slot->futex_address = regs[SYSCALL_ARGUMENT(0)];
	slot->futex_operation = regs[SYSCALL_ARGUMENT(1)];
	slot->futex_value = regs[SYSCALL_ARGUMENT(2)];
	slot_finish_walk(slot);
	if (control->wants_locks)
		lock_judge_wait(&slot->walk, slot->futex_address, slot->futex_operation,
				slot->futex_value);
}

INLINE int take_sample(struct control *control, void *ctx, u8 event, u64 now, u64 weight, u8 flags,
		       bool in_kernel)
{
	bool is_wait = flags & SAMPLE_OFF_CPU;
	struct slot *slot;

	if (now > control->deadline)
		return 0;
	slot = slot_claim(control, event);
	if (!slot)
		return 0;
	if (is_wait && !is_wanted_wait(slot, control, current_task())) {
		slot_release(slot);
		return 0;
	}
	slot->sample.time = now;
	slot->sample.weight = weight;
	slot->sample.flags = flags;
	if (in_kernel)
		set_kernel_depth(slot, bpf_get_stack(ctx, slot->sample.kernel,
						     sizeof(slot->sample.kernel), 0));
	if (is_wait)
		walk_wait(slot, control);
	else
		slot_walk(slot, control, current_task());
	send_sample(slot);
	slot_release(slot);
	return 0;
}

SEC("perf_event")
int on_perf_event(struct perf_event_context *ctx)
{
	struct control *control = the_control();
	bool in_target = control && task_in_target(control, current_task());
	u8 event = attachment_cookie(ctx);
	u64 now = bpf_ktime_get_ns();

	if (control && event == control->ticking_event)
		tick_begin(now, is_throttled(ctx), in_target);
	if (!in_target)
		return 0;
	take_sample(control, ctx, event, now, ctx->period, 0, arch_sampled_kernel(ctx));
	if (event == control->ticking_event)
		tick_end();
	return 0;
}

SEC("tracepoint")
int on_tracepoint(void *ctx)
{
	struct control *control = the_control();

	if (control && task_in_target(control, current_task()))
		take_sample(control, ctx, attachment_cookie(ctx), bpf_ktime_get_ns(), 1, 0, true);
	return 1; /* 0 would hide the event from other users of the tracepoint */
}

/* Handling a sample makes the profiler switch and call functions, so it never watches itself. */
INLINE bool is_watched(struct control *control, const struct task_struct *task)
{
	return task_in_target(control, task) && task_pid(control, task) != control->own_pid;
}

SEC("uprobe")
int on_uprobe(void *ctx)
{
	struct control *control = the_control();
	u64 cookie = attachment_cookie(ctx), now = bpf_ktime_get_ns();

	if (!control || !is_watched(control, current_task()))
		return 0;
	count_hit(cookie & COOKIE_IS_STEPPED);
	take_sample(control, ctx, cookie, now, 1, 0, false);
	count_sample_time(now);
	return 0;
}

STEP int ask_hook_source(struct slot *slot, u64 key)
{
	if (!slot)
		return false;
	switch (slot->sample.source) {
#define X(NAME, name)                                                                              \
	case HOOKS_##NAME:                                                                         \
		return name##_hook(slot, key);
		HOOK_SOURCES(X)
#undef X
	default:
		return false;
	}
}

/* It leads to walk_for_hook(). One program may have only 256 functions, and the walk takes most. */
struct {
	__uint(type, BPF_MAP_TYPE_PROG_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(u32));
	__uint(value_size, sizeof(u32));
} hook_walker SEC(".maps");

INLINE int end_hook(struct slot *slot)
{
	count_sample_time(slot->sample.time);
	slot_release(slot);
	return 0;
}

SEC("uprobe")
int walk_for_hook(void *ctx UNUSED)
{
	const struct control *control = the_control();
	struct slot *slot = control ? slot_take_over(control) : NULL;

	if (!slot)
		return 0;
	slot_finish_walk(slot);
	send_sample(slot);
	return end_hook(slot);
}

SEC("uprobe")
int on_hook(struct pt_regs *ctx)
{
	struct control *control = the_control();
	u64 key = hook_key(attachment_cookie(ctx), arch_probed_address(ctx)), size = 0, now;
	const struct hook *hook = hook_at(key);
	struct slot *slot;

	if (!control || !hook || !is_watched(control, current_task()))
		return 0;
	now = count_hit(hook->is_stepped);
	if (hook->source == HOOKS_ALLOCATOR) {
		size = allocator_sees_call(key);
		count_own_time(now);
		if (!size)
			return 0;
	}
	now = bpf_ktime_get_ns();
	if (now > control->deadline)
		return 0;
	slot = slot_claim(control, control->event_of_hooks[hook->event % HOOKED_COUNT]);
	if (!slot)
		return 0;
	slot->sample.time = now;
	slot->sample.source = hook->source;
	slot->sample.size = size;
	slot->class_size = 0;
	slot_begin(slot, control, current_task());
	if (ask_hook_source(slot, key)) {
		slot->passed_by = bpf_get_current_task();
		bpf_tail_call(ctx, &hook_walker, 0);
		slot->passed_by = 0;
	}
	return end_hook(slot);
}

SEC("perf_event")
int time_target(struct perf_event_context *ctx)
{
	struct control *control = the_control();
	struct probe_hits *hits = hits_of_cpu();

	if (control && hits && bpf_ktime_get_ns() <= control->deadline &&
	    is_watched(control, current_task()))
		hits->target_time += ctx->period;
	return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, const struct task_struct *prev,
	     const struct task_struct *next)
{
	struct control *control = the_control();

	if (!control)
		return 0;
	/* A thread may have left the target while it waited, so only its bit counts. */
	if (is_waiting(control, task_tid(control, next)))
		send_resume(task_tid(control, next), 0);
	/* The switch to this one was not seen. Its wait must end now, or it might never. */
	if (is_waiting(control, task_tid(control, prev)))
		send_resume(task_tid(control, prev),
			    prev->se.sum_exec_runtime - prev->se.prev_sum_exec_runtime);
	if (!is_watched(control, prev) || task_state(prev) & TASK_DEAD || !prev->mm)
		return 0;
	if (!control->count_preempted && (preempted || task_state(prev) == TASK_RUNNING))
		return 0;
	/* The kernel's frames are alike in all futex calls, so `-e lock` does without them. */
	return take_sample(control, ctx, control->wait_event, bpf_ktime_get_ns(), 0, SAMPLE_OFF_CPU,
			   !control->wants_locks);
}

INLINE bool is_asleep(const struct task_struct *task)
{
	return task_state(task) != TASK_RUNNING && !(task_state(task) & TASK_DEAD) &&
	       !(bpf_core_field_exists(task->on_cpu) && task->on_cpu);
}

INLINE bool has_slept_since(const struct task_struct *task, u64 switches)
{
	return is_asleep(task) && task_switches(task) == switches;
}

INLINE void send_sleeper(struct slot *slot, struct control *control, const struct task_struct *task,
			 u64 switches)
{
	send_sample(slot);
	if (has_slept_since(task, switches))
		return;
	/* It may have woken before its wait was known, and may be in its next one by now. */
	send_resume(slot->sample.tid, 0);
	__sync_fetch_and_add(&control->restless_sleepers, 1);
}

/* Finds the threads that slept before the run began, and those whose samples were lost. */
SEC("iter/task")
int find_sleepers(struct bpf_iter__task *ctx)
{
	struct control *control = the_control();
	struct task_struct *task = ctx->task;
	struct slot *slot;
	u64 switches;

	if (!control || !task)
		return 0;
	switches = task_switches(task);
	if (!is_asleep(task) || !has_user_stack(task) || !is_watched(control, task) ||
	    is_waiting(control, task_tid(control, task)))
		return 0;
	slot = slot_claim(control, control->wait_event);
	if (!slot)
		return 0;
	slot->sample.time = bpf_ktime_get_ns();
	slot->sample.flags = SAMPLE_OFF_CPU | SAMPLE_PARKED;
	if (!control->wants_locks)
		set_kernel_depth(slot, bpf_get_task_stack(task, slot->sample.kernel,
							  sizeof(slot->sample.kernel), 0));
	slot_begin(slot, control, task);
	walk_defer(&slot->walk, STOP_STACK_READ);
	if (is_wanted_wait(slot, control, task) && has_slept_since(task, switches))
		send_sleeper(slot, control, task, switches);
	slot_release(slot);
	return 0;
}

/*
 * The loader puts this in the place of the steps that it leaves out. walk_run() defers a walk that
 * would need them, so only one that was under way while the programs were exchanged gets here.
 */
STEP int absent_step(struct walk *w)
{
	return w ? walk_defer(w, STOP_VM_NOT_READY) : 0;
}

STEP u64 unspool_ustack(u64 cookie)
{
	struct control *control = the_control();
	struct slot *slot = control ? slot_claim(control, 0) : NULL;
	u64 key;

	if (!slot)
		return 0;
	slot->sample.time = bpf_ktime_get_ns();
	slot_begin(slot, control, current_task());
	if (cookie & (GUARD_AT_RETURN | GUARD_AT_CALLER))
		walk_from_caller(&slot->walk, cookie);
	slot_finish_walk(slot);
	key = send_key(slot);
	slot_release(slot);
	return key;
}

/* It does without send_key(), whose calls for deferred walks would count against the call depth. */
INLINE u64 send_address(struct slot *slot, struct control *control, u64 address)
{
	struct sample_event *sample = &slot->sample;
	u64 generation = slot->walk.tables.generation;
	u64 process = walk_mix(walk_mix(walk_mix(0, generation), sample->image), sample->pid);
	u64 key = walk_mix(process, address) | NEVER_ZERO;
	bool is_new = generation & GENERATION_NO_TABLES;

	if (*seen_entry(control, key) == key)
		return key;
	sample->time = bpf_ktime_get_ns();
	sample->flags = SAMPLE_KEY | (is_new ? SAMPLE_NO_TABLES : 0);
	sample->key = sample->hash = key;
	sample->stop = STOP_ROOT;
	sample->depth = 1;
	sample->leaf = (struct frame){ .address = address, .flags = FRAME_EXACT };
	/* No table had a part in finding the frame. */
	sample->generation = 0;
	sample->label = 0;
	/* A new process may soon be gone, and its files with it. */
	if (bpf_ringbuf_output(&ring, sample, offsetof(struct sample_event, kernel),
			       is_new || control->wake_for_stacks ? BPF_RB_FORCE_WAKEUP
								  : BPF_RB_NO_WAKEUP)) {
		__sync_fetch_and_add(&control->lost_ring, 1);
		return 0;
	}
	*seen_entry(control, key) = key;
	return key;
}

STEP u64 unspool_usym(u64 address)
{
	struct control *control = the_control();
	struct slot *slot = control ? slot_claim(control, 0) : NULL;
	u64 key;

	if (!slot)
		return 0;
	slot_begin(slot, control, current_task());
	key = send_address(slot, control, address);
	slot_release(slot);
	return key;
}
