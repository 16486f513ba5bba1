// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
#include "send.h"

#include <bpf/bpf_core_read.h>

#include "unwind/labels.h"
#include "unwind/real_return.h"

INLINE bool send(void *record, u64 size)
{
	return bpf_ringbuf_output(&ring, record, size, BPF_RB_NO_WAKEUP) == 0;
}

STEP int env_may_defer(void)
{
	const struct control *control = the_control();

	return control && has_room_for_copy(control);
}

STEP int send_frames(struct slot *slot, u64 hash)
{
	struct frames_event *event;
	u64 depth;

	if (!slot)
		return false;
	event = (struct frames_event *)slot->walk.frames;
	depth = slot->sample.depth;
	OPAQUE(depth);
	if (depth < 1 || depth > WALK_MAX_FRAMES)
		return true;
	*event = (struct frames_event){
		.head = { EVENT_FRAMES, slot->sample.head.slot },
		.count = depth - 1,
		.hash = hash,
	};
	return send(event, depth * sizeof(struct frame));
}

/* An unreadable block is skipped: a large buffer on the stack may never have been touched. */
ENV_LOOP_BODY(send_page, w, index)
{
	struct slot *slot = slot_of(w);
	u64 address = slot->copy_from, size = READ_BLOCK_SIZE - address % READ_BLOCK_SIZE;

	if (size > slot->copy_to - address)
		size = slot->copy_to - address;
	OPAQUE(size);
	if (address >= slot->copy_to || size > READ_BLOCK_SIZE)
		return 1;
	slot->copy_from += size;
	slot->page.address = address;
	return env_read(w, address, slot->page.bytes, size) &&
	       !send(&slot->page, offsetof(struct page_event, bytes) + size);
}

INLINE bool send_return_note(struct slot *slot, u64 address)
{
	slot->page.address = REAL_RETURN_ADDRESS(arch_untagged(slot->page.address));
	*(struct real_return *)slot->page.bytes = (struct real_return){ slot->copy_to, address };
	return send(&slot->page, offsetof(struct page_event, bytes) + sizeof(struct real_return));
}

/* Only the kernel knows the return addresses that uretprobes replaced, so it mends the copy. */
ENV_LOOP_BODY(send_real_return, w, index)
{
	struct slot *slot = slot_of(w);
	const struct return_instance *instance = (void *)slot->copy_from;
	u64 *word = (u64 *)slot->page.bytes;

	if (!instance)
		return 1;
	slot->copy_from = (u64)BPF_CORE_READ(instance, next);
	slot->page.address = BPF_CORE_READ(instance, stack);
	if (!ARCH_ENTRY_HEIGHT)
		return !send_return_note(slot, BPF_CORE_READ(instance, orig_ret_vaddr));
	/* After a longjmp the place may hold something else than the trampoline. */
	if (!env_read(w, slot->page.address, word, sizeof(*word)) || *word != slot->copy_to)
		return 0;
	*word = BPF_CORE_READ(instance, orig_ret_vaddr);
	return !send(&slot->page, offsetof(struct page_event, bytes) + sizeof(*word));
}

INLINE void send_real_returns(struct slot *slot)
{
	const struct task_struct *task = current_task();

	slot->copy_from = (u64)BPF_CORE_READ(task, utask, return_instances);
	slot->copy_to = BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr);
	env_loop(&slot->walk, RETURN_INSTANCE_LIMIT, send_real_return);
}

/* The copy begins at sp, so registers that inner frames saved below it are read now. */
ENV_LOOP_BODY(read_spilled, w, index)
{
	walk_fetch_register(w, index);
	return 0;
}

STEP int send_unfinished(struct slot *slot)
{
	struct walk *w;

	if (!slot)
		return false;
	w = &slot->walk;
	if (w->at.spilled)
		env_loop(w, REG_COUNT, read_spilled);
	slot->state.head = (struct event_head){ EVENT_STATE, slot->sample.head.slot };
	bpf_probe_read_kernel(&slot->state.state, sizeof(w->at), &w->at);
	if (!send(&slot->state, sizeof(slot->state)) || !send_frames(slot, 0))
		return false;
	slot->sample.flags |= SAMPLE_DEFERRED;
	if (slot->sample.flags & SAMPLE_PARKED)
		return true;

	slot->page.head.type = EVENT_PAGE;
	slot->copy_from = (walk_sp(w) - ARCH_RED_ZONE) & ~7ULL;
	slot->copy_to = stack_top(w);
	env_loop(w, STACK_COPY_BLOCKS, send_page);
	/* Most stacks that are larger have one huge frame, and only its two ends matter. */
	if (slot->copy_from + STACK_TOP_BLOCKS * READ_BLOCK_SIZE < slot->copy_to)
		slot->copy_from = (slot->copy_to & ~7ULL) - STACK_TOP_BLOCKS * READ_BLOCK_SIZE;
	env_loop(w, STACK_TOP_BLOCKS + 1, send_page);
	send_real_returns(slot);
	return true;
}

STEP int send_described(struct slot *slot)
{
	struct control *control = the_control();
	u64 filled = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA), kernel_depth;
	struct sample_event *sample;
	bool wake;

	if (!slot || !control)
		return false;
	sample = &slot->sample;
	/* A new process may soon be gone, and its files with it. */
	wake = filled > control->ring_size / 8 || sample->flags & SAMPLE_NO_TABLES;
	if (control->ring_limit && filled > control->ring_limit)
		return false;
	if (slot->walk.at.deferred && has_room_for_copy(control)) {
		if (!send_unfinished(slot))
			return false;
		wake = true;
	} else if (sample->depth > 1 && *seen_entry(control, sample->hash) != sample->hash) {
		if (!send_frames(slot, sample->hash))
			return false;
		*seen_entry(control, sample->hash) = sample->hash;
		wake |= control->wake_for_stacks;
	}
	kernel_depth = sample->kernel_depth;
	OPAQUE(kernel_depth);
	return kernel_depth <= KERNEL_MAX_FRAMES &&
	       !bpf_ringbuf_output(&ring, sample,
				   offsetof(struct sample_event, kernel) +
					   kernel_depth * sizeof(u64),
				   wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* False if the ring is full. The memory of a thread that was found asleep is out of reach here. */
INLINE bool send_labels(struct slot *slot)
{
	u64 size = slot->sample.flags & SAMPLE_PARKED ? 0 : walk_read_labels(&slot->walk);
	struct labels_event *event = (struct labels_event *)slot->page.bytes;

	if (!size)
		return true;
	event->head = (struct event_head){ EVENT_LABELS, slot->sample.head.slot };
	event->time = slot->sample.time;
	bpf_probe_read_kernel(&event->labels, SAMPLE_LABELS_SIZE, slot->walk.labels);
	return send(event, offsetof(struct labels_event, labels) + 1 + event->labels.packed[0]);
}

/* False if the ring is full. */
INLINE bool send_class(struct slot *slot)
{
	u64 size = slot->sample.source ? slot->class_size : 0;

	OPAQUE(size);
	if (!size || size > CLASS_NAME_SIZE)
		return true;
	slot->class.head = (struct event_head){ EVENT_CLASS, slot->sample.head.slot };
	slot->class.time = slot->sample.time;
	return send(&slot->class, offsetof(struct class_event, name) + size);
}

STEP int send_sample(struct slot *slot)
{
	struct control *control = the_control();

	if (!slot || !control)
		return 0;
	describe_walk(&slot->walk, &slot->sample);
	__sync_fetch_and_add(&control->taken, 1);
	if (!send_class(slot) || !send_labels(slot) || !send_described(slot)) {
		__sync_fetch_and_add(&control->lost_ring, 1);
		count_loss(control, slot->sample.event);
	} else if (slot->sample.flags & SAMPLE_OFF_CPU) {
		set_bit(waiting_word(control, slot->sample.tid), 1ULL << slot->sample.tid % 64);
	}
	return 0;
}

STEP int send_resume(u32 tid, u64 ago)
{
	struct resume_event event = { .head.type = EVENT_RESUME, .tid = tid };
	struct control *control = the_control();

	if (!control || !is_waiting(control, tid))
		return 0;
	event.time = bpf_ktime_get_ns() - ago;
	if (!send(&event, sizeof(event)))
		__sync_fetch_and_add(&control->lost_resumes, 1);
	/* This comes last: to the reader, a clear bit says that the record is there or is lost. */
	clear_bit(waiting_word(control, tid), 1ULL << tid % 64);
	return 0;
}

STEP u64 send_key(struct slot *slot)
{
	struct control *control = the_control();
	const u64 *leaf;
	u64 key;

	if (!slot || !control)
		return 0;
	describe_walk(&slot->walk, &slot->sample);
	/* A walk that nobody will finish gets no key of its own: those fill a script's maps. */
	if (slot->walk.at.deferred && !has_room_for_copy(control))
		slot->walk.at.deferred = false;
	leaf = (const u64 *)&slot->sample.leaf;
	key = walk_mix(walk_mix(slot->sample.hash, slot->sample.pid), slot->sample.depth);
	if (slot->walk.at.deferred)
		key = walk_mix(key, unique_number(&control->keys, slot->walk.slot));
	else if (slot->sample.depth)
		key = walk_mix(walk_mix(walk_mix(key, leaf[0]), leaf[1]), leaf[2]);
	key |= NEVER_ZERO;
	if (*seen_entry(control, key) == key)
		return key;

	slot->sample.flags |= SAMPLE_KEY;
	slot->sample.key = key;
	if (!send_described(slot)) {
		__sync_fetch_and_add(&control->lost_ring, 1);
		return 0;
	}
	if (!slot->walk.at.deferred)
		*seen_entry(control, key) = key;
	return key;
}
