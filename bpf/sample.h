/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/* The way of one sample through a slot: claim it, walk, send, release. */
#pragma once

#include <bpf/bpf_core_read.h>

#include "copy/copy_loop.h"
#include "mappings.h"
#include "target.h"
#include "unwind/walk_loop.h"

#define SLOT_TRIES 4 /* the CPU's own slot, and then spare ones */

ASSERT_SHORT_LOOP(SLOT_TRIES);

INLINE u32 slot_index_to_try(const struct control *control, u32 cpu, int try)
{
	return try ? control->cpu_count + (cpu + try - 1) % control->spare_slots : cpu;
}

INLINE struct slot *slot_claim(struct control *control, u8 event)
{
	u32 cpu = bpf_get_smp_processor_id();

	for (int i = 0; i < SLOT_TRIES; i++) {
		u32 index = slot_index_to_try(control, cpu, i);
		struct slot *slot = slot_at_index(index);

		if (slot && try_lock(&slot->busy)) {
			slot->sample.head = (struct event_head){ EVENT_SAMPLE, index };
			slot->walk.slot = index;
			slot->sample.flags = 0;
			slot->sample.kernel_depth = 0;
			slot->sample.event = event;
			slot->sample.source = HOOKS_NONE;
			slot->sample.size = slot->sample.block = 0;
			return slot;
		}
	}
	__sync_fetch_and_add(&control->lost_slot, 1);
	count_loss(control, event);
	return NULL;
}

/* The slot that this task claimed before a tail call. It cannot have changed its CPU since. */
INLINE struct slot *slot_take_over(const struct control *control)
{
	u32 cpu = bpf_get_smp_processor_id();

	for (int i = 0; i < SLOT_TRIES; i++) {
		struct slot *slot = slot_at_index(slot_index_to_try(control, cpu, i));

		if (slot && slot->passed_by == bpf_get_current_task()) {
			slot->passed_by = 0;
			return slot;
		}
	}
	return NULL;
}

INLINE void slot_release(struct slot *slot)
{
	unlock(&slot->busy);
}

/*
 * Kernel threads and workers never ran in user space. An exiting task has given up its memory, and
 * one in exec has memory that its registers do not belong to until the program is mapped.
 */
INLINE bool has_user_stack(const struct task_struct *task)
{
	return !(KERNEL_READ(task->flags) & (PF_KTHREAD | PF_IO_WORKER | PF_USER_WORKER)) &&
	       KERNEL_READ(task->mm) && KERNEL_READ(KERNEL_READ(task->mm)->end_code);
}

/* Finds the task's ids and tables. Most samples on a CPU are of the task before, and skip this. */
INLINE void identify(struct slot *slot, const struct control *control, struct task_struct *task)
{
	struct sample_event *sample = &slot->sample;
	u64 epoch = control->epoch, cgroups = (u64)KERNEL_READ(task->cgroups);
	u64 id = KERNEL_READ(task->start_time) ^ (u64)KERNEL_READ(task->pid) << 40;
	const struct process_tables *tables;

	/* A runtime that the last walk found by itself is still in the tables. */
	if (!slot->walk.found_runtime && slot->last_task == id && slot->last_cgroups == cgroups &&
	    slot->last_epoch == epoch)
		return;
	slot->last_task = id;
	slot->last_cgroups = cgroups;
	slot->last_epoch = epoch;
	slot->process_start = task_process_start(task);
	slot->walk.pid = sample->pid = task_pid(control, task);
	sample->tid = task_tid(control, task);
	sample->inner_tid = task_inner_tid(task);
	sample->cgroup = task_cgroup_id(task);
	tables = bpf_map_lookup_elem(&processes, &sample->pid);
	if (tables)
		slot->walk.tables = *tables;
	else
		slot->walk.tables = (struct process_tables){ .generation = GENERATION_NO_TABLES };
}

/* Says who is sampled, and sets the walk at the task's leaf or stops it. */
INLINE void slot_begin(struct slot *slot, const struct control *control, struct task_struct *task)
{
	const struct pt_regs *regs = task_registers(task, slot->walk.scratch);
	struct sample_event *sample = &slot->sample;
	struct walk_state *at = &slot->walk.at;

	identify(slot, control, task);
	((u64 *)sample->comm)[0] = KERNEL_READ(((const u64 *)task->comm)[0]);
	((u64 *)sample->comm)[1] = KERNEL_READ(((const u64 *)task->comm)[1]);
	arch_load_registers(at, regs);
	at->known = REG_ALL;
	at->spilled = 0;
	at->tls = arch_thread_pointer(task);
	if (ARCH_SIGNS_ADDRESSES)
		at->unused_address_bits = control->unused_address_bits;
	at->inner_tid = sample->inner_tid;
	at->depth = at->hash = at->label = at->retried_pc = 0;
	at->stop = at->incomplete_reason = at->deferred = at->resume = at->entered = at->late = 0;
	at->switch_phase = SWITCH_NONE;
	at->gil = GIL_UNKNOWN;
	at->copied = at->lasting = 0;
	slot->walk.found = (struct found_mapping){ 0 };
	slot->walk.found_runtime = 0;
	at->exact = true;
	sample->image = (u32)walk_mix(slot->process_start, KERNEL_READ(task->self_exec_id)) | 1;
	if (!has_user_stack(task)) {
		at->stop = STOP_ROOT;
		sample->image = 0;
	} else if (!arch_is_64_bit(regs)) {
		at->stop = STOP_NOT_64_BIT;
	} else if (arch_is_child_of_clone(regs) && !task_is_leader(task)) {
		/* The rule for this code is the parent's, but a new thread has an empty stack. */
		walk_push(&slot->walk, OWNER_NATIVE, 0, at->pc, 0, 0);
		at->stop = STOP_ROOT;
	}
}

/* For a moment, a task in exec has the new program's memory and the old one's registers. */
INLINE bool is_between_programs(const struct walk *w)
{
	return !w->at.depth && w->found.is_gap &&
	       BPF_CORE_READ_BITFIELD_PROBED((struct task_struct *)bpf_get_current_task(),
					     in_execve);
}

/* The walk may have stopped in new code, short of a runtime that is new too. True if one is found.
 */
INLINE bool finds_runtime(struct walk *w)
{
	const struct control *control = the_control();

	if (!control || !control->knows_runtimes || w->tables.owners || !w->at.deferred ||
	    (w->at.stop != STOP_UNKNOWN_PROCESS && w->at.stop != STOP_UNKNOWN_CODE &&
	     w->at.stop != STOP_VM_NOT_READY))
		return false;
	seek_known_runtime(w);
	return w->found_runtime;
}

/* Walks on from where slot_begin() has set the walk. */
INLINE void slot_finish_walk(struct slot *slot)
{
	struct walk *w = &slot->walk;

	if (w->tables.generation & GENERATION_NO_TABLES && !w->at.stop) {
		w->tables.generation = GENERATION_NO_TABLES | slot->sample.image;
		slot->sample.flags |= SAMPLE_NO_TABLES;
	}
	walk_seed_hash(w, slot->sample.image);
	if (w->at.stop)
		return;
	walk_run(w);
	if (is_between_programs(w)) {
		w->at.stop = STOP_ROOT;
		w->at.deferred = false;
		slot->sample.flags &= ~SAMPLE_NO_TABLES;
		slot->sample.image = 0;
	}
	/* The code may be that runtime's own. */
	if (finds_runtime(w)) {
		w->at.stop = w->at.deferred = 0;
		walk_run(w);
	}
	copy_heaps(w, slot->sample.time);
}

/* Walks the current task's user stack. */
INLINE void slot_walk(struct slot *slot, const struct control *control, struct task_struct *task)
{
	slot_begin(slot, control, task);
	slot_finish_walk(slot);
}
