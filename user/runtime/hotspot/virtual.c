#include "runtime/hotspot/virtual.h"

#include "runtime/hotspot/heap.h"
#include "runtime/hotspot/nmethods.h"
#include "runtime/hotspot/x86.h"

#define SUB_RSP_RBX "\x48\x2b\xe3"
#define CHUNK_HEADER_BYTES 64

bool virtual_is_thaw_blob(const struct vm *vm, const struct blob *blob)
{
	char name[BLOB_NAME_SIZE];

	if (blob->is_nmethod)
		return false;
	blob_name(vm, blob, name);
	return starts_with(name, "StubRoutines") && strcasestr(name, "continuation");
}

/* The return barrier begins with `mov rsp, [r15 + entry]`, and makes room with `sub rsp, rbx`. */
static bool read_thaw_stubs(const struct blob *blob, const u8 *code,
			    struct hotspot_continuations *at)
{
	struct x86_instruction now;

	for (u32 i = blob->code_start; i < blob->code_end; i++) {
		const u8 *room;

		if (code[i] != 0x49 || !x86_decode(code + i, blob->code_end - i, &now) ||
		    now.operation != X86_LOAD || now.reg != REG_SP || now.base != REG_15)
			continue;
		room = memmem(code + i, blob->code_end - i, SUB_RSP_RBX, strlen(SUB_RSP_RBX));
		at->thread_entry = now.value;
		at->barrier = blob->address + i;
		at->barrier_end = blob->address + (room ? (u64)(room - code) : i + 1);
		return true;
	}
	return false;
}

/* It builds a ContinuationEntry at rsp: the former one comes in rax, the continuation in rsi. */
static bool read_enter(const struct blob *blob, const u8 *code, struct hotspot_continuations *at)
{
	struct x86_instruction now;
	bool has_parent = false;
	u32 i = blob->code_start;

	while (x86_decode(code + i, blob->code_end - i, &now) && now.operation != X86_CALL) {
		bool stores = now.operation == X86_STORE && now.base == REG_SP;

		if (stores && now.reg == REG_AX && !has_parent) {
			at->entry_parent = now.value;
			has_parent = true;
		}
		if (stores && now.reg == REG_SI)
			at->entry_continuation = now.value;
		i += now.size;
	}
	if (!has_parent || !at->entry_continuation || blob->frame_words < 2)
		return false;
	/* Its last call before it returns is the one that frames are thawed for. */
	for (u32 last = 0; x86_decode(code + i, blob->code_end - i, &now); i += now.size) {
		if (now.operation == X86_CALL)
			last = i + now.size;
		if (now.operation == X86_RETURN) {
			at->entry_size = (blob->frame_words - 2) * sizeof(u64);
			at->enter_pc = blob->address + last;
			return true;
		}
	}
	return false;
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
	AUTO_FREE u8 *code = NULL;

	if (!vm_has(vm, "JavaThread::_vthread") ||
	    (!thaws && (found.enter_blob || !is_enter(methods, blob))))
		return false;
	code = blob_bytes(vm, blob);
	if (!code || !(thaws ? read_thaw_stubs(blob, code, &found)
			     : read_enter(blob, code, &found) && read_objects(vm, &found)))
		return false;
	if (!thaws)
		found.enter_blob = blob->address;
	vm->tables.continuations = found;
	return true;
}
