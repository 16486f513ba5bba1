#include "runtime/hotspot/lock_class.h"

#include "runtime/common/jvm.h"
#include "runtime/hotspot/collector.h"
#include "runtime/hotspot/heap.h"

#define thread_offset(vm, name) vm_constant(vm, "JavaThread::" name "|Thread::" name)

bool lock_class_learn(struct vm *vm)
{
	struct collector collector = { 0 };
	struct hotspot_lock_offsets at;
	u64 thread, holder;

	if (vm->tables.locks.blocker)
		return false;
	READER_CACHE_PAGES(vm->reader);

	thread = heap_find_class(vm, "java/lang/Thread");
	at = (struct hotspot_lock_offsets){
		.is_pausing = collector_pause_flag(vm),
		.state = thread_offset(vm, "_thread_state"),
		.stack_base = thread_offset(vm, "_stack_base"),
		.stack_size = thread_offset(vm, "_stack_size"),
		.pending_monitor = thread_offset(vm, "_current_pending_monitor"),
		.waiting_monitor = thread_offset(vm, "_current_waiting_monitor"),
		.thread_object = vm_constant(vm, "JavaThread::_vthread|JavaThread::_threadObj"),
		.monitor_object = vm_constant(vm, "ObjectMonitor::_object"),
		.blocker = heap_field_offset(vm, thread, "parkBlocker"),
		.holder = heap_field_offset(vm, thread, "holder"),
		.blocked_state = vm_constant(vm, "_thread_blocked"),
		.thread_has_handle = vm_threads_have_handles(vm),
		.monitor_has_handle = vm_monitors_have_handles(vm),
	};
	holder = at.holder ? heap_find_class(vm, "java/lang/Thread$FieldHolder") : thread;
	at.status = heap_field_offset(vm, holder, "threadStatus");
	if (!at.blocker || !at.status || !at.pending_monitor || !at.waiting_monitor)
		return false;
	if (collector_find_counters(&collector, vm)) {
		at.full_began = collector.full_began;
		at.full_ended = collector.full_ended;
	}
	vm->tables.locks = at;
	return true;
}

static u32 fingerprint_of(const struct vm *vm, u64 symbol)
{
	return hotspot_fingerprint(symbol,
				   reader_u64(vm->reader, symbol) & vm->tables.method.symbol_mask);
}

struct frame lock_class_frame(const struct vm *vm, u64 object)
{
	u64 name = reader_u64(vm->reader, heap_class_of(vm, object) + vm->tables.method.class_name);

	return (struct frame){ .address = name,
			       .identity = fingerprint_of(vm, name),
			       .owner = OWNER_HOTSPOT,
			       .kind = HOTSPOT_LOCK_CLASS };
}

bool lock_class_symbolize(const struct vm *vm, const struct frame *frame, struct symbol_list *out)
{
	AUTO_FREE char *name = vm_symbol(vm, frame->address);

	if (!name || fingerprint_of(vm, frame->address) != frame->identity)
		return false;
	jvm_tidy_class_name(name);
	/* It is no function, so nothing hides it and no table lists it as Java code. */
	symbol_list_add(out, &(struct symbol){ .name = name, .language = LANGUAGE_NONE });
	return true;
}
