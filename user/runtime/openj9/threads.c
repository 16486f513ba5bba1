#include "runtime/openj9/threads.h"

#include "runtime/common/jvm.h"

#define MAX_THREADS (1 << 18)
#define THREAD_NAME_SIZE 256
#define OMR_KEYS 124

/* The threads form a ring. Returns the first after 0, and 0 after the last. */
static u64 next_thread(const struct j9 *vm, u64 thread)
{
	u64 first = j9_global(vm, "mainThread");

	if (!thread)
		return first;
	thread = j9_pointer(vm, thread, "J9VMThread", "linkNext");
	return thread == first ? 0 : thread;
}

/* The offset in a J9Thread at which OMR keeps `value` for one of its own keys, or 0. */
static u64 find_omr_slot(const struct j9 *vm, u64 os_thread, u64 value)
{
	u64 keys = j9_address(vm, os_thread, "J9Thread", "tls"), words[OMR_KEYS];

	if (!value || reader_read(vm->reader, keys, words, sizeof(words)))
		return 0;
	for (size_t i = 0; i < OMR_KEYS; i++) {
		if (words[i] == value)
			return keys - os_thread + i * sizeof(u64);
	}
	return 0;
}

bool j9_find_thread_slots(struct j9 *vm)
{
	u64 thread = 0;

	for (int tries = 0; tries < 8 && (thread = next_thread(vm, thread)); tries++) {
		u64 os = j9_pointer(vm, thread, "J9VMThread", "osThread");
		u64 omr = j9_pointer(vm, thread, "J9VMThread", "omrVMThread");
		u64 pthread = j9_pointer(vm, os, "J9Thread", "handle");
		u64 os_slot = jvm_find_key_slot(vm->reader, pthread, os);
		u64 omr_slot = find_omr_slot(vm, os, omr);

		if (os_slot && omr_slot) {
			vm->tables.os_thread_slot = os_slot;
			vm->tables.omr_thread_slot = omr_slot;
			return true;
		}
	}
	return false;
}

char *j9_thread_name(const struct j9 *vm, pid_t inner_tid)
{
	char name[THREAD_NAME_SIZE];
	u64 thread = 0;

	for (int i = 0; i < MAX_THREADS && (thread = next_thread(vm, thread)); i++) {
		u64 os = j9_pointer(vm, thread, "J9VMThread", "osThread");

		if ((pid_t)j9_pointer(vm, os, "J9Thread", "tid") != inner_tid)
			continue;
		thread = j9_pointer(vm, thread, "J9VMThread", "omrVMThread");
		if (reader_string(vm->reader, j9_pointer(vm, thread, "OMR_VMThread", "threadName"),
				  name, sizeof(name)))
			break;
		return xdup_string(name);
	}
	return NULL;
}
