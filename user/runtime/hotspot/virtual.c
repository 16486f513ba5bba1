#include "runtime/hotspot/virtual.h"

#include "runtime/hotspot/heap.h"
#include "runtime/hotspot/machine.h"
#include "runtime/hotspot/nmethods.h"

#define CHUNK_HEADER_BYTES 64

bool virtual_is_thaw_blob(const struct vm *vm, const struct blob *blob)
{
	char name[BLOB_NAME_SIZE];

	if (blob->is_nmethod)
		return false;
	blob_name(vm, blob, name);
	return starts_with(name, "StubRoutines") && strcasestr(name, "continuation");
}

static bool read_objects(const struct vm *vm, struct hotspot_continuations *at)
{
	u64 chunk = heap_find_class(vm, "jdk/internal/vm/StackChunk");

	at->thread_object = vm_constant(vm, "JavaThread::_threadObj");
	at->thread_virtual = vm_constant(vm, "JavaThread::_vthread");
	at->thread_id = heap_field_offset(vm, heap_find_class(vm, "java/lang/Thread"), "tid");
	at->tail =
		heap_field_offset(vm, heap_find_class(vm, "jdk/internal/vm/Continuation"), "tail");
	at->chunk_parent = heap_field_offset(vm, chunk, "parent");
	at->chunk_size = heap_field_offset(vm, chunk, "size");
	at->chunk_sp = heap_field_offset(vm, chunk, "sp");
	at->chunk_bottom = heap_field_offset(vm, chunk, "bottom");
	at->chunk_arguments = heap_field_offset(vm, chunk, "argsize");
	/* The frames follow the fields. The low bits of an instance's size are flags. */
	at->chunk_stack = vm_field(vm, chunk, "Klass::_layout_helper", 4) & ~7U;
	return at->thread_id && at->tail && at->chunk_parent && at->chunk_size && at->chunk_sp &&
	       (at->chunk_bottom || at->chunk_arguments) && at->chunk_stack <= CHUNK_HEADER_BYTES;
}

static bool is_enter(struct methods *methods, const struct blob *blob)
{
	const struct method *method =
		blob->is_nmethod && !blob->level ? nmethod_method(methods, blob) : NULL;

	return method && !strcmp(method->name, "jdk.internal.vm.Continuation.enterSpecial");
}

bool virtual_learn(struct vm *vm, struct methods *methods, const struct blob *blob)
{
	struct hotspot_continuations found = vm->tables.continuations;
	bool thaws = !found.barrier && virtual_is_thaw_blob(vm, blob);
	u64 address = blob->address + blob->code_start;
	u32 size = blob->code_end - blob->code_start;
	AUTO_FREE u8 *bytes = NULL;
	const u8 *code;

	if (!vm_has(vm, "JavaThread::_vthread") ||
	    (!thaws && (found.enter_blob || !is_enter(methods, blob))))
		return false;
	bytes = blob_bytes(vm, blob);
	if (!bytes || blob->code_start >= blob->code_end)
		return false;
	code = bytes + blob->code_start;
	if (thaws ? !machine_read_thaw_stubs(code, size, address, &found)
		  : !machine_read_enter(code, size, address, blob->frame_words, &found) ||
			    !read_objects(vm, &found))
		return false;
	if (!thaws)
		found.enter_blob = blob->address;
	vm->tables.continuations = found;
	return true;
}
