#include "runtime/hotspot/threads.h"

#include "base/clock.h"
#include "os/procfs.h"
#include "runtime/common/jvm.h"
#include "runtime/hotspot/machine.h"

#define MAX_THREADS (1 << 18)
#define READ_TRIES 3
#define OS_THREAD "JavaThread::_osthread|Thread::_osthread"

pid_t threads_tid(const struct vm *vm, u64 thread)
{
	return (pid_t)vm_field(vm, vm_pointer(vm, thread, OS_THREAD), "OSThread::_thread_id", 4);
}

u64 threads_object(const struct vm *vm, u64 thread)
{
	return heap_root(vm, thread + vm_constant(vm, "JavaThread::_threadObj"),
			 vm_threads_have_handles(vm));
}

static void read_list(struct threads *threads)
{
	const struct vm *vm = threads->vm;
	u64 list = vm_static(vm, "ThreadsSMRSupport::_java_thread_list", 8);
	u64 count = list ? vm_field(vm, list, "ThreadsList::_length", 4) : MAX_THREADS;
	u64 array = vm_pointer(vm, list, "ThreadsList::_threads"), thread = 0;

	hashmap_deinit(&threads->by_tid);
	for (u64 i = 0; i < MIN(count, MAX_THREADS); i++) {
		if (list)
			thread = reader_u64(vm->reader, array + i * 8);
		else if (i)
			thread = vm_pointer(vm, thread, "JavaThread::_next");
		else
			thread = vm_static(vm, "Threads::_thread_list", 8);
		if (!thread)
			return;
		hashmap_put(&threads->by_tid, threads_tid(vm, thread))->value = thread;
	}
}

bool threads_refresh_list(struct threads *threads)
{
	u64 fingerprint =
		vm_static(threads->vm, "ThreadsSMRSupport::_java_thread_list|Threads::_thread_list",
			  8) ^
		vm_static(threads->vm, "Threads::_number_of_threads", 4) << 48;

	if (fingerprint == threads->list_fingerprint && clock_now() - threads->read_at <= SECOND)
		return false;
	threads->list_fingerprint = fingerprint;
	threads->read_at = clock_now();
	read_list(threads);
	return true;
}

u64 threads_find(struct threads *threads, pid_t tid)
{
	u64 thread = (u64)hashmap_get(&threads->by_tid, tid);

	if (thread && threads_tid(threads->vm, thread) == tid)
		return thread;
	/* The VM's own threads are never in the list, and must not cost a reading each. */
	return threads_refresh_list(threads) ? (u64)hashmap_get(&threads->by_tid, tid) : 0;
}

/* The name on the heap, or NULL. It is not sure if the collector may have moved a part of it. */
static char *read_name(struct threads *threads, u64 thread, bool *is_sure)
{
	const struct vm *vm = threads->vm;
	bool is_handle = vm_threads_have_handles(vm);
	u64 root = thread + vm_constant(vm, "JavaThread::_threadObj");

	for (int i = 0; i < READ_TRIES; i++) {
		struct collector_state before = collector_state(&threads->collector, vm);
		u64 object = threads_object(vm, thread), string;
		char *name;

		if (before.is_compacting || !object)
			return NULL;
		*is_sure = !before.is_pausing &&
			   !heap_is_outdated(vm, is_handle ? reader_u64(vm->reader, root) : root) &&
			   !heap_is_outdated(vm, object + threads->name_at);
		string = heap_reference(vm, object + threads->name_at);
		*is_sure &= !heap_is_outdated(vm, string + threads->string.value);
		name = heap_string(vm, &threads->string, string);
		if (!collector_has_moved_on(&threads->collector, vm, &before))
			return name;
		free(name);
	}
	return NULL;
}

/* A thread gives the kernel the start of its name. Only the first one keeps the launcher's. */
static bool kernel_confirms(const char *name, const char *kernel_name)
{
	return name && (!strncmp(name, kernel_name, COMM_SIZE - 1) || !strcmp(name, "main"));
}

char *threads_name(struct threads *threads, pid_t inner_tid, const char *kernel_name)
{
	const struct vm *vm = threads->vm;
	u64 thread = threads_find(threads, inner_tid);
	AUTO_FREE char *name = NULL;
	struct hashmap_entry *last;
	bool is_sure = false;

	if (!thread)
		return NULL;
	if (!threads->name_at) {
		u64 string = heap_find_class(vm, "java/lang/String");

		threads->string.value = heap_field_offset(vm, string, "value");
		threads->string.coder = heap_field_offset(vm, string, "coder");
		threads->name_at =
			heap_field_offset(vm, heap_find_class(vm, "java/lang/Thread"), "name");
	}
	if (!threads->name_at)
		return NULL;
	if (threads->names.count > 2 * threads->by_tid.count)
		hashmap_deinit_and_free(&threads->names);
	last = hashmap_put(&threads->names, inner_tid);
	name = read_name(threads, thread, &is_sure);
	/* ZGC leaves most references unmended between cycles, so a doubtful name must do. */
	if (name && (is_sure || (kernel_confirms(name, kernel_name) &&
				 !kernel_confirms(last->pointer, kernel_name)))) {
		free(last->pointer);
		last->pointer = xdup_string(name);
	}
	return last->pointer ? xdup_string(last->pointer) : NULL;
}

s16 threads_find_slot(struct threads *threads)
{
	const struct vm *vm = threads->vm;
	int tries = 0;

	read_list(threads);
	hashmap_for_each(entry, &threads->by_tid) {
		u64 self = vm_pointer(vm, vm_pointer(vm, entry->value, OS_THREAD),
				      "OSThread::_pthread_id");
		u16 slot = jvm_find_key_slot(vm->reader, self, entry->value);
		u64 thread_pointer = slot ? machine_thread_pointer(vm->reader, self) : 0;

		if (thread_pointer)
			return (s16)(self + slot - thread_pointer);
		if (++tries == 4)
			break;
	}
	return 0;
}

void threads_deinit(struct threads *threads)
{
	hashmap_deinit_and_free(&threads->names);
	hashmap_deinit(&threads->by_tid);
	hashmap_deinit(&threads->last_owners);
}
