#include "runtime/hotspot/rules.h"

#include "runtime/hotspot/stubs.h"
#include "runtime/hotspot/virtual.h"

/* A blob whose code is being followed. */
struct study {
	const struct vm *vm;
	const struct blob *blob;
	const u8 *bytes;
	struct blob_flow *flow;
};

static void follow_unmount(const struct study *s)
{
	u32 code = s->blob->code_start;
	struct unmount unmount;

	if (!machine_find_unmount(s->bytes + code, s->blob->code_end - code,
				  s->vm->tables.continuations.thread_entry, &unmount))
		return;
	if (unmount.shared)
		blob_flow_from(s->flow, code + unmount.shared, ENTRY_FP_FRAME);
	blob_flow_from_frame(s->flow, code + unmount.start, unmount.frame_words);
}

static void follow_nmethod(const struct study *s)
{
	const struct vm *vm = s->vm;
	const struct blob *blob = s->blob;
	u32 code = blob->code_start, end = blob->code_end;
	u32 stubs = blob_field(vm, blob, "nmethod::_stub_offset", 4);
	u32 handlers = blob_field(vm, blob, "nmethod::_exception_offset", 4);
	u32 complete = code + blob_field(vm, blob, "CodeBlob::_frame_complete_offset",
					 vm->tables.blob.short_fields ? 2 : 4);
	enum entry_kind whole = blob->level	    ? ENTRY_FRAME
				: blob->frame_words ? ENTRY_FP_FRAME
						    : ENTRY_CALLED;

	stubs = stubs > code && stubs < end ? stubs : end;
	handlers = handlers >= stubs && handlers < end ? handlers : end;
	/* Calls of interpreted methods go through here, with a return address on top. */
	blob_flow_limit(s->flow, stubs, handlers);
	blob_flow_fill(s->flow, ENTRY_TRAMPOLINE);

	blob_flow_limit(s->flow, code, end);
	if (!blob->level && vm->tables.continuations.thread_entry)
		follow_unmount(s);
	blob_flow_from(s->flow,
		       blob_place(vm, blob, "nmethod::_verified_entry_point",
				  "nmethod::_verified_entry_offset", 2, code),
		       ENTRY_CALLED);
	blob_flow_from(s->flow, code, ENTRY_CALLED);
	blob_flow_from(s->flow, blob_place(vm, blob, "nmethod::_osr_entry_point", "", 0, 0),
		       ENTRY_CALLED);
	/*
	 * The VM overwrites the entry of a method that must not be entered again. Only it jumps to
	 * exception handlers, and only tables lead to the cases of a switch.
	 */
	if (complete > code && complete < end)
		blob_flow_limit(s->flow, complete, end);
	blob_flow_from_gaps(s->flow, whole);
	blob_flow_limit(s->flow, code, end);
	blob_flow_fill(s->flow, ENTRY_LOST);
}

static void follow_interpreter(const struct study *s)
{
	AUTO_VEC part_list codelets = { 0 };

	stubs_read_codelets(s->vm, &codelets);
	vec_for_each(codelet, &codelets) {
		u32 start = codelet->start - s->blob->address;

		blob_flow_limit(s->flow, start, codelet->end - s->blob->address);
		if (strstr(codelet->name, "method entry point"))
			blob_flow_from(s->flow, start, ENTRY_METHOD);
		blob_flow_from_gaps(s->flow, ENTRY_INTERPRETER);
		/* A return address at a codelet's start is looked up in its header. */
		blob_flow_limit(s->flow, start - 1, start);
		blob_flow_fill(s->flow, ENTRY_INTERPRETER);
	}
}

static void follow_routines(const struct study *s)
{
	AUTO_VEC part_list routines = { 0 };

	/* Where the VM has symbols, they tell where the routines with no frame begin. */
	stubs_read_routines(s->vm, &routines);
	vec_for_each(routine, &routines) {
		if (routine->start - s->blob->address < s->blob->code_end)
			blob_flow_try_function(s->flow, routine->start - s->blob->address);
	}
	blob_flow_from_stubs(s->flow);
}

static bool deoptimises(const char *name)
{
	return !strcmp(name, "DeoptimizationBlob") || !strcmp(name, "UncommonTrapBlob");
}

/* Before this, the stub replaces its caller's frame in a loop, which no flow can follow. */
static void follow_unpacking(const struct study *s)
{
	u32 code = s->blob->code_start;
	u32 entry = machine_find_unpack_entry(s->bytes + code, s->blob->code_end - code);

	if (entry)
		blob_flow_from(s->flow, code + entry, ENTRY_CALLED);
}

static void follow_stub(const struct study *s, const char *name)
{
	u32 code = s->blob->code_start;

	if (!strcmp(name, "vtable chunks") || !strcmp(name, "InlineCacheBuffer") ||
	    !strcmp(name, "native signature handlers")) {
		/* These fill up as the program runs, with code that has no frame. */
		blob_flow_fill(s->flow, ENTRY_CALLED);
	} else if (starts_with(name, "StubRoutines")) {
		follow_routines(s);
	} else if (!strcmp(name, "MethodHandles adapters")) {
		blob_flow_from_gaps(s->flow, ENTRY_METHOD);
	} else if (!strcmp(name, "ExceptionBlob")) {
		blob_flow_from(s->flow, code, ENTRY_THROWN);
	} else if (strstr(name, "forward_exception")) {
		/* C1's other stubs jump here with their frames in place. */
		blob_flow_from(s->flow, code, ENTRY_FP_FRAME);
	} else if (!strcmp(name, "SafepointBlob")) {
		blob_flow_from(s->flow, code,
			       machine_safepoint_entry(s->bytes + code, s->blob->code_end - code));
	} else {
		if (deoptimises(name))
			follow_unpacking(s);
		blob_flow_from(s->flow, code, ENTRY_CALLED);
		/* Its later entries differ in ways that its code does not show. */
		if (strcmp(name, "DeoptimizationBlob") != 0)
			blob_flow_from_stubs(s->flow);
		blob_flow_fill(s->flow, ENTRY_LOST);
	}
}

enum hotspot_kind rules_of_blob(const struct vm *vm, const struct blob *blob, const u8 *bytes,
				row_list *rows)
{
	struct blob_traits traits = {
		.frame_words = blob->frame_words,
		.thread_saved_pc = vm_constant(vm, "JavaThread::_saved_exception_pc"),
		.caller_sp_register = NO_REGISTER,
		.is_nmethod = blob->is_nmethod,
	};
	struct study study = { vm, blob, bytes, NULL };
	enum hotspot_kind kind = HOTSPOT_STUB;
	char name[BLOB_NAME_SIZE] = "";

	if (!blob->is_nmethod)
		blob_name(vm, blob, name);
	if (virtual_is_thaw_blob(vm, blob))
		return HOTSPOT_THAW;
	/* An i2c adapter realigns the stack, as does enterSpecial; their callers count from fp. */
	traits.sp_is_optional =
		strstr(name, "adapters") || blob->address == vm->tables.continuations.enter_blob;
	traits.caller_is_aligned = ends_with(name, "Blob");
	if (!strcmp(name, "Interpreter"))
		traits.caller_sp_register = machine_caller_sp_register(bytes, blob->code_end);
	study.flow = blob_flow_create(bytes, blob->code_end, &traits);
	blob_flow_limit(study.flow, blob->code_start, blob->code_end);
	if (blob->is_nmethod) {
		kind = blob->level ? HOTSPOT_COMPILED : HOTSPOT_WRAPPER;
		follow_nmethod(&study);
	} else if (!strcmp(name, "Interpreter")) {
		kind = HOTSPOT_INTERPRETED;
		follow_interpreter(&study);
	} else {
		kind = deoptimises(name) ? HOTSPOT_UNPACK : HOTSPOT_STUB;
		follow_stub(&study, name);
	}
	blob_flow_rows(study.flow, rows);
	blob_flow_destroy(study.flow);
	return kind;
}
