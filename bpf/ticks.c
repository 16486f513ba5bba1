// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "ticks.h"

#include "target.h"

/* A CPU's last tick. */
struct tick {
	u64 time, ended_at;
	u64 turn;    /* the task that ran, and which of its turns on a CPU that was */
	s64 overdue; /* nanoseconds of lateness that do not yet make a whole tick */
	u64 throttled;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, u32);
	__type(value, struct tick);
} last_ticks SEC(".maps");

INLINE struct tick *last_tick(void)
{
	u32 zero = 0;

	return bpf_map_lookup_elem(&last_ticks, &zero);
}

/*
 * How much of the time since the last tick the CPU was certainly busy. No tick comes while it is
 * idle, so a gap alone says nothing once another task has run.
 */
INLINE u64 busy_time(const struct control *control, const struct tick *last, u64 now, u64 turn)
{
	u64 gap = now - last->time, most = gap;

	if (last->turn != turn && last->throttled)
		most = control->throttle_time;
	else if (last->turn != turn)
		most = ((last->ended_at - last->time) / control->tick_period + 1) *
		       control->tick_period;
	return gap < most ? gap : most;
}

INLINE void count_missed(struct control *control, struct tick *last, u64 busy)
{
	s64 period = (s64)control->tick_period, overdue = last->overdue + (s64)busy - period;
	u64 missed = overdue > 0 ? ((u64)overdue + (u64)period / 2) / (u64)period : 0;

	overdue -= (s64)missed * period;
	last->overdue = overdue < -period ? -period : overdue;
	if (!missed)
		return;
	if (last->throttled) {
		__sync_fetch_and_add(&control->throttled_ticks, missed);
	} else {
		__sync_fetch_and_add(&control->skipped_ticks, missed);
		__sync_fetch_and_add(&control->skips, 1);
	}
}

STEP int tick_begin(u64 now, u64 throttled, u64 in_target)
{
	const struct task_struct *task = current_task();
	struct control *control = the_control();
	struct tick *last = last_tick();
	u64 turn = (u64)KERNEL_READ(task->pid) << 32 | (u32)task_switches(task);

	if (!control || !last || !control->tick_period)
		return 0;
	if (in_target && last->time && now <= control->deadline)
		count_missed(control, last, busy_time(control, last, now, turn));
	last->time = last->ended_at = now;
	last->turn = turn;
	last->throttled = throttled;
	return 0;
}

STEP int tick_end(void)
{
	struct tick *last = last_tick();

	if (last)
		last->ended_at = bpf_ktime_get_ns();
	return 0;
}
