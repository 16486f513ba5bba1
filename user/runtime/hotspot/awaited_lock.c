#include "runtime/hotspot/awaited_lock.h"

#include "base/clock.h"
#include "runtime/common/jvm.h"

#define READ_TRIES 4
#define PAUSE_PATIENCE SECOND
#define LOCK_STACK_SIZE 8
/* In a monitor's owner field (objectMonitor.hpp). Threads' ids and addresses are all higher. */
#define OWNER_ANONYMOUS 1
#define OWNER_DEFLATING 2

#define THREAD_FIELD(name) "JavaThread::" name "|Thread::" name

/* The java.lang.Thread whose code a JavaThread is running, which may be a virtual one. */
static u64 current_object(const struct vm *vm, u64 thread)
{
	u64 virtual_at = vm_constant(vm, "JavaThread::_vthread");

	return virtual_at ? heap_root(vm, thread + virtual_at, true) : threads_object(vm, thread);
}

static bool is_blocked(struct fields *fields, u64 thread)
{
	u64 object = threads_object(fields->vm, thread);
	u64 holder = field_object(fields, object, FIELD_THREAD_HOLDER);

	return (field_number(fields, object, FIELD_THREAD_STATUS, 4) |
		field_number(fields, holder, FIELD_HOLDER_STATUS, 4)) &
	       HOTSPOT_STATUS_BLOCKED;
}

/* A thread that was notified stays in wait() until it has the monitor again. */
static u64 find_monitor(struct fields *fields, u64 thread)
{
	u64 pending = vm_pointer(fields->vm, thread, THREAD_FIELD("_current_pending_monitor"));
	u64 waiting = vm_pointer(fields->vm, thread, THREAD_FIELD("_current_waiting_monitor"));

	return pending ?: waiting && is_blocked(fields, thread) ? waiting : 0;
}

static u64 find_monitor_object(const struct vm *vm, u64 monitor)
{
	return heap_root(vm, monitor + vm_constant(vm, "ObjectMonitor::_object"),
			 vm_monitors_have_handles(vm));
}

static bool stack_holds(const struct vm *vm, u64 thread, u64 address)
{
	return vm_pointer(vm, thread, THREAD_FIELD("_stack_base")) - address - 1 <
	       vm_pointer(vm, thread, THREAD_FIELD("_stack_size"));
}

/* The objects that a thread has locked the light way. Its top is an offset in the JavaThread. */
static bool lock_stack_holds(const struct vm *vm, u64 thread, u64 object)
{
	u64 stack = thread + vm_constant(vm, "JavaThread::_lock_stack");
	u64 top = thread + vm_field(vm, stack, "LockStack::_top", 4);
	u64 slot = stack + vm_constant(vm, "LockStack::_base[0]");

	for (int i = 0; i < LOCK_STACK_SIZE && slot < top; i++, slot += 8) {
		if (forwarding_leads_to(&vm->forwarding, vm->reader, reader_u64(vm->reader, slot),
					object))
			return true;
	}
	return false;
}

struct monitor {
	u64 address, object;
	u64 owner;
	u64 stack_lock; /* where the owner may have locked it on its stack, or 0 */
	bool has_ids;	/* `owner` is a java.lang.Thread's id, as from JDK 24 on */
};

/* The java.lang.Thread on this JavaThread that owns the monitor, or 0. */
static u64 find_owner_on(struct fields *fields, const struct monitor *monitor, u64 thread)
{
	const struct vm *vm = fields->vm;
	u64 current, own;

	if (monitor->owner == thread ||
	    (monitor->stack_lock && stack_holds(vm, thread, monitor->stack_lock)) ||
	    (monitor->owner == OWNER_ANONYMOUS && lock_stack_holds(vm, thread, monitor->object)))
		return current_object(vm, thread);
	if (!monitor->has_ids || monitor->owner <= OWNER_DEFLATING)
		return 0;
	current = current_object(vm, thread);
	own = threads_object(vm, thread);
	if (field_number(fields, current, FIELD_THREAD_ID, 8) == monitor->owner)
		return current;
	return field_number(fields, own, FIELD_THREAD_ID, 8) == monitor->owner ? own : 0;
}

/* Many threads may wait for one monitor, so the thread that last had it is tried first. */
static u64 find_owner(struct threads *threads, struct fields *fields, const struct monitor *monitor)
{
	u64 last = (u64)hashmap_get(&threads->last_owners, monitor->address);
	u64 thread = last ? threads_find(threads, (pid_t)last) : 0;
	u64 owner = thread ? find_owner_on(fields, monitor, thread) : 0;

	if (owner)
		return owner;
	threads_refresh_list(threads);
	hashmap_for_each(entry, &threads->by_tid) {
		owner = find_owner_on(fields, monitor, entry->value);
		if (owner) {
			hashmap_put(&threads->last_owners, monitor->address)->value = entry->key;
			return owner;
		}
	}
	return 0;
}

static char *name_by_id(u64 id)
{
	return xformat("virtual thread #%llu", (unsigned long long)id);
}

static void describe_owner(struct fields *fields, u64 owner, struct awaited_lock *out)
{
	u64 carrier = field_object(fields, owner, FIELD_VIRTUAL_CARRIER) ?: owner;
	u64 thread = field_number(fields, carrier, FIELD_THREAD_IN_VM, 8);

	out->owner = thread ? threads_tid(fields->vm, thread) : 0;
	out->owner_name = fields_text(fields, field_object(fields, owner, FIELD_THREAD_NAME));
	if (!out->owner_name && field_address(fields, owner, FIELD_VIRTUAL_STATE))
		out->owner_name = name_by_id(field_number(fields, owner, FIELD_THREAD_ID, 8));
}

static void describe_monitor(struct threads *threads, struct fields *fields, u64 address,
			     struct awaited_lock *out)
{
	const struct vm *vm = fields->vm;
	struct monitor monitor = { .address = address,
				   .object = find_monitor_object(vm, address),
				   .owner = vm_pointer(vm, address, "ObjectMonitor::_owner"),
				   .has_ids = vm_has(vm, "ObjectMonitor::_stack_locker|"
							 "JavaThread::_monitor_owner_id") };
	u64 owner;

	out->address = monitor.object;
	out->kind = "monitor";
	if (!monitor.owner)
		return;
	if (!monitor.has_ids)
		monitor.stack_lock = monitor.owner;
	else if (monitor.owner == OWNER_ANONYMOUS)
		monitor.stack_lock = vm_pointer(vm, address, "ObjectMonitor::_stack_locker");
	owner = find_owner(threads, fields, &monitor);
	if (owner)
		describe_owner(fields, owner, out);
	else if (monitor.has_ids && monitor.owner > OWNER_DEFLATING)
		out->owner_name = name_by_id(monitor.owner);
}

static char *name_class(const struct vm *vm, u64 class)
{
	char *name = class ? heap_class_name(vm, class) : NULL;

	if (name)
		jvm_tidy_class_name(name);
	return name;
}

/* A static synchronised method locks its class's mirror. */
static char *name_class_of(const struct vm *vm, u64 object)
{
	AUTO_FREE char *name = name_class(vm, heap_class_of(vm, object));
	AUTO_FREE char *mirrored = NULL;

	if (name && !strcmp(name, "java.lang.Class"))
		mirrored = name_class(
			vm,
			reader_u64(vm->reader,
				   object + vm_static(vm, "java_lang_Class::_klass_offset", 4)));
	return mirrored ? xformat("%s for %s", name, mirrored) : TAKE(name);
}

/* It leaves `out->address` at 0 if the thread waits for no lock. */
static void read_lock(struct threads *threads, struct fields *fields, u64 thread,
		      struct awaited_lock *out)
{
	u64 monitor = find_monitor(fields, thread);
	u64 blocker =
		field_object(fields, current_object(fields->vm, thread), FIELD_THREAD_BLOCKER);

	if (monitor) {
		describe_monitor(threads, fields, monitor, out);
	} else if (fields_is_lock(fields, blocker)) {
		out->address = blocker;
		out->kind = "lock";
		describe_owner(fields, field_object(fields, blocker, FIELD_LOCK_OWNER), out);
	}
	if (out->address)
		out->class_name = name_class_of(fields->vm, out->address);
	/* A thread that has had its turn meanwhile may seem to wait for itself, or for the next. */
	reader_forget_pages(fields->vm->reader);
	if (monitor != find_monitor(fields, thread) ||
	    blocker !=
		    field_object(fields, current_object(fields->vm, thread), FIELD_THREAD_BLOCKER))
		fields->vm->reader->failed = true;
}

bool awaited_lock_find(struct threads *threads, struct fields *fields, pid_t inner_tid,
		       struct awaited_lock *out)
{
	const struct vm *vm = fields->vm;
	u64 thread = threads_find(threads, inner_tid);
	struct collector_state before;

	READER_CACHE_PAGES(vm->reader);
	for (int i = 0; thread && i < READ_TRIES &&
			collector_await(&threads->collector, vm, PAUSE_PATIENCE, &before);
	     i++) {
		struct awaited_lock lock = { 0 };

		fields_refresh(fields);
		vm->reader->failed = false;
		read_lock(threads, fields, thread, &lock);
		if (!vm->reader->failed &&
		    !collector_has_moved_on(&threads->collector, vm, &before)) {
			if (lock.address) {
				*out = lock;
				return true;
			}
			thread = 0;
		}
		free(lock.class_name);
		free(lock.owner_name);
	}
	return false;
}
