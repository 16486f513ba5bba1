/* The input is a JVM's whole memory. Its first bytes are the offsets that its tables give. */
#include <xxhash.h>

#include "runtime/hotspot/nmethods.h"
#include "runtime/hotspot/scopes.h"
#include "runtime/hotspot/threads.h"

static const char *const names[] = {
	"sizeof ConstantPool",
	"sizeof OopHandle",
	"CodeBlob::_code_offset",
	"CodeBlob::_data_offset",
	"CodeBlob::_mutable_data",
	"ConstMethod::_constMethod_size",
	"ConstMethod::_flags",
	"ConstMethod::_has_linenumber_table",
	"HeapBlock::Header::_length",
	"InstanceKlass::_constants",
	"InstanceKlass::_fieldinfo_stream",
	"InstanceKlass::_fields",
	"InstanceKlass::_java_fields_count",
	"Symbol::_body",
	"Symbol::_length",
	"nmethod::_dependencies_offset",
	"nmethod::_immutable_data",
	"nmethod::_method",
	"nmethod::_scopes_data_offset",
	"nmethod::_scopes_pcs_offset",
};

/* Addresses wrap around, so that most pointers lead somewhere. */
static int read_input(void *arg, u64 address, void *out, size_t size)
{
	const struct cursor *input = arg;

	if (size > 4096)
		return -1;
	for (size_t i = 0; i < size; i++)
		((u8 *)out)[i] = input->data[(address + i) % input->size];
	return 0;
}

static void read_vm(const struct vm *vm, struct cursor *input)
{
	struct methods methods;
	struct nmethods nmethods;
	struct debug_info info = { vm, *input, *input, *input };
	struct frame frame = { .address = cursor_u16(input), .data = cursor_u8(input) };
	struct symbol_list symbols = { 0 };
	struct scopes scopes;
	struct blob blob;

	READER_CACHE_PAGES(vm->reader);
	methods_init(&methods, vm);
	nmethods_init(&nmethods, &methods);
	frame.flags = cursor_u8(input) & FRAME_EXACT;
	if (blob_read(vm, frame.data, &blob))
		frame.identity = blob.identity;
	nmethods_symbolize(&nmethods, &frame, &symbols);
	methods_read(&methods, frame.data);
	scopes_ahead_of(&info, frame.address, &scopes);
	heap_field_offset(vm, frame.data, "name");
	free(heap_string(vm, &(struct string_fields){ 4, frame.flags }, frame.data));
	symbol_list_deinit(&symbols);
	code_cache_clear(&nmethods.known);
	methods_clear(&methods);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	struct memory memory = { .fd = -1, .source = read_input, .arg = &input };
	struct reader reader = { .memory = &memory };
	struct vm vm = { .reader = &reader, .zero_free_streams = cursor_u8(&input) & 1 };

	vm.tables.blob =
		(struct hotspot_blob_offsets){ .block_size = 8, .level = 2, .nmethod_size = 1 };
	vm.tables.method = (struct hotspot_method_offsets){ .pool = 8,
							    .code_size = 16,
							    .bytecodes = 24,
							    .class_loader = 8,
							    .lasting_loaders = { 1 } };
	vm.pc_desc.size = cursor_u8(&input);
	vm.pc_desc.scope_at = cursor_u8(&input);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		u8 offset = cursor_u8(&input);

		if (offset != 0xff)
			hashmap_put(&vm.structs.values, XXH3_64bits(names[i], strlen(names[i])))
				->value = offset;
	}
	if (!input.failed)
		read_vm(&vm, &input);
	vm_deinit(&vm);
	return 0;
}
