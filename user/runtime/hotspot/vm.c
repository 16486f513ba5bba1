#include "runtime/hotspot/vm.h"

#include <errno.h>

#include "hotspot_hooks.h"

#define SYMBOL_HEAD 128
#define OBJECT_CLASS                                                                               \
	"vmClasses::_klasses[static_cast<int>(vmClassID::Object_klass_knum)]|"                     \
	"SystemDictionary::_well_known_klasses[SystemDictionary::Object_klass_knum]"
#define CLASS_LOADER "Klass::_class_loader_data|InstanceKlass::_class_loader_data"
#define ROUTINE_LIST "_ZN12StubCodeDesc5_listE"
#define MAX_COUNTERS 1024
#define MAX_HEAP_SIZE (1ULL << 32)

/* What only the naming of frames uses. It is looked up when it is needed, but checked at once. */
static const char *const naming_needs[] = {
	"sizeof ConstantPool",
	"sizeof PcDesc",
	"CodeBlob::_size",
	"ConstMethod::_constMethod_size",
	"ConstMethod::_flags._flags|ConstMethod::_flags",
	"ConstantPool::_length",
	"HeapBlock::Header::_length",
	"PcDesc::_pc_offset",
	"PcDesc::_scope_decode_offset",
	"Symbol::_length",
	"Symbol::_body",
	"nmethod::_method|CompiledMethod::_method",
	"nmethod::_scopes_pcs_offset",
	"nmethod::_scopes_data_offset|CompiledMethod::_scopes_data_begin",
	"nmethod::_metadata_offset|CodeBlob::_mutable_data",
	"sizeof InterpreterCodelet",
	"InterpreterCodelet::_size",
	"InterpreterCodelet::_description",
};

u64 vm_field(const struct vm *vm, u64 object, const char *names, size_t size)
{
	u64 offset;

	if (!vmstructs_find(&vm->structs, names, &offset))
		return 0;
	return reader_uint(vm->reader, object + offset, size);
}

char *vm_symbol(const struct vm *vm, u64 symbol)
{
	u64 length_at = vm_constant(vm, "Symbol::_length"), body = vm_constant(vm, "Symbol::_body");
	u8 head[SYMBOL_HEAD];
	u64 size;

	/* One read serves most, but the last in its arena may have nothing behind it. */
	if (reader_read(vm->reader, symbol, head, sizeof(head))) {
		size = reader_u16(vm->reader, symbol + length_at);
	} else {
		size = uint_at(head, sizeof(head), length_at, 2);
		if (size && body < sizeof(head) && size <= sizeof(head) - body)
			return xdup(head + body, size);
	}
	if (!size)
		return NULL;
	return reader_copy(vm->reader, symbol + body, MIN(size, SYMBOL_NAME_LIMIT),
			   SYMBOL_NAME_LIMIT);
}

char *vm_pool_symbol(const struct vm *vm, u64 pool, u32 index)
{
	u64 slot = pool + vm_constant(vm, "sizeof ConstantPool") + index * 8ULL;

	/* Up to JDK 8 the lowest bit marks some entries. */
	return index ? vm_symbol(vm, reader_u64(vm->reader, slot) & ~1ULL) : NULL;
}

u32 vm_stream_number(const struct vm *vm, struct cursor *stream)
{
	u32 sum = 0;

	for (int i = 0; i < 5; i++) {
		u32 byte = cursor_u8(stream);

		sum += (byte - vm->zero_free_streams) << 6 * i;
		if (byte < 192)
			break;
	}
	return stream->failed ? 0 : sum;
}

u64 vm_find_counter(const struct vm *vm, const char *wanted)
{
	u64 counters = vm_static(vm, "PerfMemory::_prologue", 8);
	u64 entry = counters + vm_field(vm, counters, "PerfDataPrologue::entry_offset", 4);
	u64 count = vm_field(vm, counters, "PerfDataPrologue::num_entries", 4);
	char name[64];

	for (u64 i = 0; i < MIN(count, MAX_COUNTERS); i++) {
		u64 name_at = entry + vm_field(vm, entry, "PerfDataEntry::name_offset", 4);

		if (!reader_string(vm->reader, name_at, name, sizeof(name)) &&
		    !strcmp(name, wanted))
			return entry + vm_field(vm, entry, "PerfDataEntry::data_offset", 4);
		entry += vm_field(vm, entry, "PerfDataEntry::entry_length", 4);
	}
	return 0;
}

bool vm_find_counters(struct vm *vm)
{
	struct hotspot_tables *tables = &vm->tables;
	u64 unloads = vm_find_counter(vm, "java.cls.unloadedClasses");
	u64 compiles =
		vm_flag(vm, "UseCompiler") ? vm_find_counter(vm, "sun.ci.totalCompiles") : unloads;

	if (!unloads || !compiles)
		return false;
	tables->unload_count = unloads;
	tables->compile_count = compiles;
	return true;
}

/* An offset at which the step finds eight bytes within the first `limit` of something. */
static u16 need_within(struct vm *vm, const char *names, u64 limit)
{
	u64 offset = vmstructs_need(&vm->structs, names);

	if (offset + 4 > limit && !vm->structs.missing)
		vm->structs.missing = names;
	return offset;
}

static void read_blob_offsets(struct vm *vm, struct hotspot_blob_offsets *at)
{
	u64 limit = HOTSPOT_BLOCK_BYTES - need_within(vm, "sizeof HeapBlock", 64);

	*at = (struct hotspot_blob_offsets){
		.block_size = vm_constant(vm, "sizeof HeapBlock"),
		.block_used = need_within(vm, "HeapBlock::Header::_used", 64),
		.name = need_within(vm, "CodeBlob::_name", limit),
		.header_size = need_within(vm, "CodeBlob::_header_size", limit),
		.frame_words = need_within(vm, "CodeBlob::_frame_size", limit),
		.frame_complete = need_within(vm, "CodeBlob::_frame_complete_offset", limit),
		.code_begin =
			need_within(vm, "CodeBlob::_code_begin|CodeBlob::_code_offset", limit),
		.compile_id = need_within(vm, "nmethod::_compile_id", limit),
		.level = need_within(vm, "nmethod::_comp_level", limit),
		.verified_entry = need_within(
			vm, "nmethod::_verified_entry_point|nmethod::_verified_entry_offset",
			limit),
		.stubs = need_within(vm, "nmethod::_stub_offset", limit),
		.original_pc = need_within(vm, "nmethod::_orig_pc_offset", limit),
		.deopt_handler = need_within(vm,
					     "CompiledMethod::_deopt_handler_begin|"
					     "nmethod::_deopt_handler_offset|"
					     "nmethod::_deoptimize_offset",
					     limit),
		.deopt_mh_handler = need_within(vm,
						"CompiledMethod::_deopt_mh_handler_begin|"
						"nmethod::_deopt_mh_handler_offset|"
						"nmethod::_deoptimize_mh_offset|"
						"nmethod::_deopt_handler_offset",
						limit),
		.nmethod_size = need_within(vm, "sizeof nmethod", 0xffff),
		.holds_addresses = vm_has(vm, "CodeBlob::_code_begin"),	       /* JDK 9 to 22 */
		.short_fields = vm_has(vm, "nmethod::_verified_entry_offset"), /* JDK 23 on */
	};
}

static void read_method_offsets(struct vm *vm, struct hotspot_method_offsets *at)
{
	/* The class's mirror came into interpreter frames with the segmented code cache, in 9. */
	s16 locals_slot =
		vm_has(vm, "CodeCache::_heaps") ? HOTSPOT_LOCALS_SLOT : HOTSPOT_JDK_8_LOCALS_SLOT;
	/* The count of references is a short of its own, or the low half of the first int. */
	u64 count_at = vm_constant(vm, "Symbol::_refcount") & 7;

	*at = (struct hotspot_method_offsets){
		.const_method = need_within(vm, "Method::_constMethod", 256),
		.pool = need_within(vm, "ConstMethod::_constants", HOTSPOT_CONST_METHOD_BYTES - 4),
		.code_size =
			need_within(vm, "ConstMethod::_code_size", HOTSPOT_CONST_METHOD_BYTES - 2),
		.bytecodes = need_within(vm, "sizeof ConstMethod", 256),
		.pool_holder = need_within(vm, "ConstantPool::_pool_holder", 256),
		.class_name = need_within(vm, "Klass::_name", HOTSPOT_CLASS_BYTES - 4),
		.class_loader = need_within(vm, CLASS_LOADER, HOTSPOT_CLASS_BYTES - 4),
		.locals_slot = locals_slot,
		.bcp_slot = (s16)(locals_slot - 1),
		.symbol_mask = ~(0xffffULL << count_at * 8),
	};
	need_within(vm, "ConstMethod::_name_index", at->code_size + 8);
}

static void read_name_offsets(const struct vm *vm, struct hotspot_name_offsets *at)
{
	*at = (struct hotspot_name_offsets){
		.symbol_length = vm_constant(vm, "Symbol::_length"),
		.symbol_body = vm_constant(vm, "Symbol::_body"),
		.pool_size = vm_constant(vm, "sizeof ConstantPool"),
		.const_method_words = vm_constant(vm, "ConstMethod::_constMethod_size"),
		.pool_file = vm_constant(vm, "ConstantPool::_source_file_name_index"),
		.class_file = vm_constant(vm, "InstanceKlass::_source_file_name_index"),
		.method = vm_constant(vm, "nmethod::_method|CompiledMethod::_method"),
		.blob_size = vm_constant(vm, "CodeBlob::_size"),
		.reference_maps = vm_constant(vm, "CodeBlob::_oop_maps"),
		.metadata = vm_constant(vm, "nmethod::_metadata_offset"),
		.mutable_data = vm_constant(vm, "CodeBlob::_mutable_data"),
		.mutable_size = vm_constant(vm, "CodeBlob::_mutable_data_size"),
		.immutable_data = vm_constant(vm, "nmethod::_immutable_data"),
		.immutable_size = vm_constant(vm, "nmethod::_immutable_data_size"),
	};
	if (at->mutable_data) { /* JDK 25 */
		at->metadata = vm_constant(vm, "CodeBlob::_relocation_size");
	} else if (at->immutable_data) { /* JDK 23 and 24 */
		at->metadata_more = at->metadata;
		at->metadata = vm_constant(vm, "CodeBlob::_data_offset");
	}
}

static void read_unpacking_offsets(const struct vm *vm, struct hotspot_unpacking *at)
{
	u64 size = vm_constant(vm, "sizeof vframeArrayElement");

	if (!size || !vm_has(vm, "vframeArrayElement::_method"))
		return;
	/* The array is declared with one element, at its end. */
	*at = (struct hotspot_unpacking){
		.thread_array = vm_constant(vm, "JavaThread::_vframe_array_head"),
		.array_count = vm_constant(vm, "vframeArray::_frames"),
		.array_elements = vm_constant(vm, "sizeof vframeArray") - size,
		.element_size = size,
		.element_method = vm_constant(vm, "vframeArrayElement::_method"),
		.element_bci = vm_constant(vm, "vframeArrayElement::_bci"),
	};
}

static void read_heap_format(const struct vm *vm, struct hotspot_heap_format *heap)
{
	u64 zgc = vm_static(vm, "ZGlobalsForVMStructs::_instance_p", 8);
	u64 mask = vm_pointer(vm, zgc, "ZGlobalsForVMStructs::_ZPointerLoadBadMask");

	if (vm_flag(vm, "UseCompressedOops")) {
		heap->references = HOTSPOT_COMPRESSED;
		heap->base = vm_static(vm,
				       "CompressedOops::_base|CompressedOops::_narrow_oop._base|"
				       "Universe::_narrow_oop._base",
				       8);
		heap->shift = vm_static(vm,
					"CompressedOops::_shift|CompressedOops::_narrow_oop._shift|"
					"Universe::_narrow_oop._shift",
					4);
	} else if (vm_flag(vm, "UseZGC") && mask &&
		   vmstructs_flag(&vm->structs, vm->reader, "ZGenerational", 1, true)) {
		heap->references = HOTSPOT_COLOURED;
		heap->bad_colours = mask;
	} else if (vm_flag(vm, "UseZGC")) {
		/* This ZGC maps the heap once for each colour. JDK 21 calls it X. */
		zgc = vm_static(vm, "XGlobalsForVMStructs::_instance_p", 8) ?: zgc;
		heap->bad_colours = vm_pointer(vm, zgc,
					       "XGlobalsForVMStructs::_XAddressBadMask|"
					       "ZGlobalsForVMStructs::_ZAddressBadMask");
	}
}

static void read_object_format(const struct vm *vm, struct object_format *objects)
{
	objects->header = vm_flag(vm, "UseCompactObjectHeaders")      ? HEADER_COMPACT
			  : vm_flag(vm, "UseCompressedClassPointers") ? HEADER_COMPRESSED
								      : HEADER_WHOLE;
	objects->class_base = vm_static(vm, HOTSPOT_CLASS_ENCODING("_base"), 8);
	objects->class_shift = vm_static(vm, HOTSPOT_CLASS_ENCODING("_shift"), 4) & 31;
}

static bool add_code_heap(struct vm *vm, u64 address)
{
	struct hotspot_tables *tables = &vm->tables;
	u64 space = address + vm_constant(vm, "CodeHeap::_memory");
	u64 map = address + vm_constant(vm, "CodeHeap::_segmap");
	struct code_heap heap = { address, vm_pointer(vm, space, "VirtualSpace::_low_boundary"),
				  vm_pointer(vm, space, "VirtualSpace::_high_boundary") };

	if (!heap.start || heap.end <= heap.start || heap.end - heap.start > MAX_HEAP_SIZE)
		return false;
	for (size_t i = 0; i < vm->heap_count; i++) {
		if (heap.start < vm->heaps[i].end && vm->heaps[i].start < heap.end)
			return false;
	}
	tables->heaps[vm->heap_count] = (struct hotspot_heap){
		heap.start, vm_pointer(vm, map, "VirtualSpace::_low"),
		/* The next segment and the free list follow this field (heap.hpp). */
		address + vm_constant(vm, "CodeHeap::_log2_segment_size") + 8
	};
	tables->blob.segment_shift = vm_field(vm, address, "CodeHeap::_log2_segment_size", 4) & 15;
	tables->code_start = vm->heap_count ? MIN(tables->code_start, heap.start) : heap.start;
	tables->code_end = MAX(tables->code_end, heap.end);
	vm->heaps[vm->heap_count++] = heap;
	return true;
}

static bool read_code_heaps(struct vm *vm)
{
	u64 list = vm_static(vm, "CodeCache::_heaps", 8);
	u64 count = vm_field(vm, list, "GrowableArrayBase::_len|GenericGrowableArray::_len", 4);
	u64 items = vm_pointer(vm, list, "GrowableArray<int>::_data");

	if (!list)
		return add_code_heap(vm, vm_static(vm, "CodeCache::_heap", 8));
	for (u64 i = 0; i < count; i++) {
		if (i == HOTSPOT_MAX_HEAPS ||
		    !add_code_heap(vm, reader_u64(vm->reader, items + i * 8)))
			return false;
	}
	return count;
}

static void read_offsets(struct vm *vm)
{
	static const char *const needs[] = {
		"CodeCache::_heaps|CodeCache::_heap",
		"CodeHeap::_memory",
		"CodeHeap::_segmap",
		"CodeHeap::_log2_segment_size",
		"VirtualSpace::_low_boundary",
		"VirtualSpace::_high_boundary",
		"AbstractInterpreter::_code",
		"StubRoutines::_call_stub_return_address",
		"StubQueue::_stub_buffer",
		"StubQueue::_queue_end",
	};

	for (size_t i = 0; i < ARRAY_SIZE(needs); i++)
		vmstructs_need(&vm->structs, needs[i]);
	for (size_t i = 0; i < ARRAY_SIZE(naming_needs); i++)
		vmstructs_need(&vm->structs, naming_needs[i]);
	read_blob_offsets(vm, &vm->tables.blob);
	read_method_offsets(vm, &vm->tables.method);
	read_name_offsets(vm, &vm->tables.names);
	read_unpacking_offsets(vm, &vm->tables.unpacking);
	vm->tables.thread_anchor = need_within(vm, "JavaThread::_anchor", 0xffff);
	vm->tables.wrapper_anchor = need_within(vm, "JavaCallWrapper::_anchor", 0xffff);
	vm->pc_desc = (struct pc_desc_format){
		.size = vm_constant(vm, "sizeof PcDesc"),
		.offset_at = vm_constant(vm, "PcDesc::_pc_offset"),
		.scope_at = vm_constant(vm, "PcDesc::_scope_decode_offset"),
	};
	/* This field got its name in the release that changed the streams. */
	vm->zero_free_streams = vm_has(vm, "GrowableArrayBase::_capacity");
}

/* The VM makes all its code heaps before it puts anything into one. */
static bool has_code(struct vm *vm)
{
	bool found = false;

	if (!read_code_heaps(vm))
		return false;
	for (size_t i = 0; i < vm->heap_count; i++)
		found |= reader_u64(vm->reader, vm->tables.heaps[i].usage) != 0;
	return found;
}

/* The VM loads its first class after it has set up its heap and the call stub. */
bool vm_read_state(struct vm *vm)
{
	/* A class from the shared archive is there before it has a loader. */
	u64 boot_loader = vm_pointer(vm, vm_static(vm, OBJECT_CLASS, 8), CLASS_LOADER);

	if (!boot_loader)
		return false;
	vm->tables.method.lasting_loaders[0] = boot_loader;
	vm->tables.call_stub_return = vm_static(vm, "StubRoutines::_call_stub_return_address", 8);
	read_heap_format(vm, &vm->tables.heap);
	read_object_format(vm, &vm->tables.objects);
	forwarding_init(&vm->forwarding, vm);
	vm->tables.collection_count = vm_static(vm, "Universe::_collectedHeap", 8) +
				      vm_constant(vm, "CollectedHeap::_total_collections");
	/* Any collection may unload; with these collectors only a full one, the next field. */
	vm->tables.unload_count =
		vm->tables.collection_count +
		(vm_flag(vm, "UseSerialGC") || vm_flag(vm, "UseParallelGC") ? 4 : 0);
	vm_find_counters(vm);
	/* Samples of a process whose start was seen may be as old as it is. */
	if (!vm->process->born_at)
		vm->tables.settled_unload_count = reader_u32(vm->reader, vm->tables.unload_count);
	return true;
}

int vm_read_library(struct object *object, struct vm_library *out, char **why)
{
	struct object_symbol list;

	if (!vmstructs_find_exports(object, &out->exports)) {
		*why = xdup_string(
			"this JVM does not describe its data as HotSpot does, so only its native frames are shown");
		return -ENOENT;
	}
	out->routine_list = object_find_symbol(object, ROUTINE_LIST, &list) ? list.address : 0;
	return 0;
}

int vm_init(struct vm *vm, char **why)
{
	int error = vmstructs_init(&vm->structs, &vm->library->exports, vm->bias, vm->reader);

	if (!error)
		read_offsets(vm);
	/* The VM's initialisers may be filling the tables in right now. */
	if (!error && vm->structs.missing && vm_static(vm, "Threads::_number_of_threads", 4)) {
		*why = xformat(
			"this JVM's tables have no usable %s, so only its native frames are shown",
			vm->structs.missing);
		error = -EOPNOTSUPP;
	} else if (error || vm->structs.missing || !has_code(vm)) {
		*why = xdup_string(
			"the JVM has not started yet, so only its native frames are shown");
		error = -EAGAIN;
	}
	if (error) {
		vm_deinit(vm);
		return error;
	}
	vm->describes_all_code = vm_flag(vm, "DebugNonSafepoints");
	vm->flag_table = vm_static(vm, "JVMFlag::flags|Flag::flags", 8);
	vm->inlines = vm_flag(vm, "Inline");
	return 0;
}

void vm_deinit(struct vm *vm)
{
	vmstructs_deinit(&vm->structs);
}
