#include "runtime/hotspot/virtual.h"

#include "runtime/hotspot/heap.h"
#include "runtime/hotspot/machine.h"
#include "runtime/hotspot/nmethods.h"

bool virtual_is_thaw_blob(const struct vm *vm, const struct blob *blob)
{
	char name[BLOB_NAME_SIZE];

	if (blob->is_nmethod)
		return false;
	blob_name(vm, blob, name);
	return starts_with(name, "StubRoutines") && strcasestr(name, "continuation");
}

bool virtual_learn_classes(struct vm *vm)
{
	struct hotspot_continuations *at = &vm->tables.continuations;
	struct hotspot_continuation_fields fields;
	u64 thread, chunk;

	if (at->fields.thread_id || !at->stubs.barrier)
		return false;
	READER_CACHE_PAGES(vm->reader);

	thread = heap_find_class(vm, "java/lang/Thread");
	chunk = heap_find_class(vm, "jdk/internal/vm/StackChunk");
	fields = (struct hotspot_continuation_fields){
		.thread_id = heap_field_offset(vm, thread, "tid"),
		.thread_continuation = heap_field_offset(vm, thread, "cont"),
		.tail = heap_field_offset(vm, heap_find_class(vm, "jdk/internal/vm/Continuation"),
					  "tail"),
		.chunk_parent = heap_field_offset(vm, chunk, "parent"),
		.chunk_size = heap_field_offset(vm, chunk, "size"),
		.chunk_sp = heap_field_offset(vm, chunk, "sp"),
		.chunk_thaw_size = heap_field_offset(vm, chunk, "maxThawingSize")
					   ?: heap_field_offset(vm, chunk, "maxSize"),
		.chunk_bottom = heap_field_offset(vm, chunk, "bottom"),
		.chunk_arguments = heap_field_offset(vm, chunk, "argsize"),
		/* The frames follow the fields. The low bits of an instance's size are flags. */
		.chunk_stack = vm_field(vm, chunk, "Klass::_layout_helper", 4) & ~7U,
	};
	if (!fields.thread_id || !fields.tail || !fields.chunk_parent || !fields.chunk_size ||
	    !fields.chunk_sp || !(fields.chunk_bottom || fields.chunk_arguments) ||
	    !fields.chunk_thaw_size || fields.chunk_stack > HOTSPOT_CHUNK_HEADER_BYTES)
		return false;
	at->fields = fields;
	at->thread_object = vm_constant(vm, "JavaThread::_threadObj");
	at->thread_virtual = vm_constant(vm, "JavaThread::_vthread");
	return true;
}

static bool is_enter(struct methods *methods, const struct blob *blob)
{
	const struct method *method =
		blob->is_nmethod && !blob->level ? nmethod_method(methods, blob) : NULL;

	return method && !strcmp(method->name, "jdk.internal.vm.Continuation.enterSpecial");
}

bool virtual_learn_blob(struct vm *vm, struct methods *methods, const struct blob *blob)
{
	struct hotspot_continuations found = vm->tables.continuations;
	bool thaws = !found.stubs.barrier && virtual_is_thaw_blob(vm, blob);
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
		  : !machine_read_enter(code, size, address, blob->frame_words, &found))
		return false;
	if (!thaws)
		found.enter_blob = blob->address;
	vm->tables.continuations = found;
	return true;
}
