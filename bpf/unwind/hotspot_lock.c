// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* The monitor that a Java thread waits for, or the object on which it is parked, and its class. */
#include "unwind/hotspot_step.h"
#include "unwind/lock_wait.h"

/* Where a field of the VM's keeps its reference, which is never compressed. */
INLINE u64 root_slot(struct walk *w, u64 field, bool is_handle)
{
	return is_handle ? hotspot_word(w, field) : field;
}

/* These two give 0 for an object that the collector may have moved. */
INLINE u64 field_object(struct walk *w, const struct hotspot_tables *vm, u64 object, u64 offset)
{
	return object ? hotspot_read_reference(w, vm, object + offset) : 0;
}

INLINE u64 root_object(struct walk *w, const struct hotspot_tables *vm, u64 slot)
{
	if (vm->heap.references == HOTSPOT_COMPRESSED)
		return hotspot_word(w, slot);
	return hotspot_read_reference(w, vm, slot);
}

/* The VM's own threads have other things at these offsets, but no last Java frame. */
INLINE bool is_blocked_java_thread(struct walk *w, const struct hotspot_tables *vm, u64 thread)
{
	u64 last_java_sp = hotspot_word(w, thread + vm->thread_anchor);
	u64 height = hotspot_word(w, thread + vm->locks.stack_base) - last_java_sp;

	return height < hotspot_word(w, thread + vm->locks.stack_size) &&
	       (u32)hotspot_word(w, thread + vm->locks.state) == vm->locks.blocked_state;
}

/* A thread that was notified stays in wait() until it has the monitor again. */
INLINE u64 awaited_monitor(struct walk *w, const struct hotspot_tables *vm, u64 thread, u64 object)
{
	const struct hotspot_lock_offsets *at = &vm->locks;
	u64 monitor = hotspot_word(w, thread + at->pending_monitor);

	if (monitor)
		return monitor;
	monitor = hotspot_word(w, thread + at->waiting_monitor);
	if (at->holder)
		object = field_object(w, vm, object, at->holder);
	return object && hotspot_word(w, object + at->status) & HOTSPOT_STATUS_BLOCKED ? monitor
										       : 0;
}

/* A full collection changes references before it moves objects. Others leave the old copy whole. */
INLINE bool may_be_compacting(struct walk *w, const struct hotspot_lock_offsets *at)
{
	return (u8)hotspot_word(w, at->is_pausing) &&
	       (!at->full_began ||
		hotspot_word(w, at->full_began) > hotspot_word(w, at->full_ended));
}

/* The Symbol of the name of an object's class, or 0. */
STEP u64 hotspot_class_name_of(struct walk *w, u64 object)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	u64 mark, class;

	if (!vm || !object || may_be_compacting(w, &vm->locks))
		return 0;
	mark = hotspot_word(w, object);
	if (vm->objects.header == HEADER_COMPACT && (mark & MARK_FORWARDED) == MARK_FORWARDED)
		return 0;
	class = hotspot_decode_class(&vm->objects, mark, hotspot_word(w, object + sizeof(mark)));
	return hotspot_word(w, class + vm->method.class_name);
}

/*
 * ZGC leaves a monitor's reference outdated for much of each cycle. For as long as that reference
 * has the same bits, it is of the object that it led to before.
 */
INLINE u64 class_name_of_monitor(struct walk *w, const struct hotspot_tables *vm, u64 monitor)
{
	u64 slot = root_slot(w, monitor + vm->locks.monitor_object, vm->locks.monitor_has_handle);
	u64 name = hotspot_class_name_of(w, root_object(w, vm, slot)), *memo;

	if (!vm->heap.bad_colours)
		return name;
	memo = walk_memo(w, walk_mix(walk_mix(0, monitor), hotspot_word(w, slot)));
	return memo[0] = name ?: memo[0];
}

/* The class takes the place of the innermost frame, which is libc's futex call. */
INLINE int put_class(struct walk *w, const struct hotspot_tables *vm, u64 name)
{
	u64 header = hotspot_word(w, name);

	if (!header)
		return 0;
	w->frames[0].address = name;
	w->frames[0].data = 0;
	w->frames[0].identity = hotspot_fingerprint(name, header & vm->method.symbol_mask);
	w->frames[0].owner = OWNER_HOTSPOT;
	w->frames[0].kind = HOTSPOT_LOCK_CLASS;
	return 0;
}

STEP int hotspot_judge_wait(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	const struct hotspot_lock_offsets *at;
	u64 thread, object, monitor;

	if (!vm || !vm->thread_slot || !vm->locks.blocker || w->at.late)
		return 0;
	at = &vm->locks;
	thread = hotspot_thread(w);
	if (!is_blocked_java_thread(w, vm, thread))
		return 0;
	object =
		root_object(w, vm, root_slot(w, thread + at->thread_object, at->thread_has_handle));
	monitor = awaited_monitor(w, vm, thread, object);
	if (monitor) {
		w->frames[0].flags |= FRAME_AWAITS_LOCK;
		return put_class(w, vm, class_name_of_monitor(w, vm, monitor));
	}
	return put_class(w, vm, hotspot_class_name_of(w, field_object(w, vm, object, at->blocker)));
}
