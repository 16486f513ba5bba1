#include "runtime/openj9/vm.h"

#include <errno.h>
#include <gelf.h>

#include "os/files.h"
#include "runtime/openj9/threads.h"

#define BLOB_LIMIT (16 << 20)
#define DATA_LIMIT (1 << 20)
#define RAS_MARK "J9VMRAS"
#define RAS_SEARCH (64 << 10)
#define FALLBACK "so its Java frames are named only by a perf map (-Xjit:perfTool)"

u64 j9_size(const struct j9 *vm, const char *type)
{
	u64 size = 0;

	ddr_size(&vm->ddr, type, &size);
	return size;
}

u64 j9_constant(const struct j9 *vm, const char *name)
{
	u64 value = 0;

	ddr_constant(&vm->ddr, name, &value);
	return value;
}

u64 j9_address(const struct j9 *vm, u64 base, const char *type, const char *field)
{
	u64 offset;

	return base && ddr_offset(&vm->ddr, type, field, &offset) ? base + offset : 0;
}

u64 j9_field(const struct j9 *vm, u64 base, const char *type, const char *field, size_t size)
{
	u64 address = j9_address(vm, base, type, field);

	return address ? reader_uint(vm->reader, address, size) : 0;
}

/* The blob is a file of its own under the process's root, so it is no part of the analysis. */
static int read_blob(struct j9 *vm, const char *library, char **why)
{
	const char *slash = strrchr(library, '/');
	AUTO_FREE char *path =
		xformat("%.*s/j9ddr.dat", slash ? (int)(slash - library) : 0, library);
	AUTO_FREE char *data = NULL;
	size_t size;
	int error = file_read_in_root(vm->process->root_fd, path, BLOB_LIMIT, &data, &size);

	if (!error)
		error = ddr_parse(&vm->ddr, data, size);
	if (error)
		*why = xformat("cannot read OpenJ9's %s (%s), " FALLBACK, path,
			       error == -EBADMSG      ? "it is damaged"
			       : error == -EOPNOTSUPP ? "its format is unknown"
						      : strerror(-error));
	return error;
}

struct field {
	const char *type, *name;
	size_t value;
};

#define X(name, type, field) { type, field, offsetof(struct openj9_offsets, name) },
static const struct field needed_fields[] = { OPENJ9_FIELDS(X) };
static const struct field virtual_fields[] = { OPENJ9_VIRTUAL_FIELDS(X) };
#undef X

/* The order of the slots that end every frame, which the step counts on. */
static const struct field frame_slots[] = {
	{ "J9SFStackFrame", "savedCP", 2 },
	{ "J9SFStackFrame", "savedPC", 1 },
	{ "J9SFSpecialFrame", "specialFrameFlags", 3 },
	{ "J9SFMethodFrame", "method", 4 },
	{ "J9SFMethodTypeFrame", "methodType", 6 },
	{ "J9SFJNICallInFrame", "exitAddress", 4 },
	{ "J9SFJ2IFrame", "specialFrameFlags", 3 },
	{ "J9SFJ2IFrame", "returnAddress", 1 },
	{ "J9SFJITResolveFrame", "savedJITException", 4 },
	{ "J9SFJITResolveFrame", "parmCount", 2 },
	{ "J9SFJITResolveFrame", "returnAddress", 1 },
};

/* Returns the name of the first that is missing, and then sets none. */
static const char *read_offsets(struct j9 *vm, const struct field *fields, size_t count)
{
	struct openj9_offsets at = vm->tables.at;

	for (const struct field *field = fields; field < fields + count; field++) {
		u64 offset, limit = UINT16_MAX;

		if (!strcmp(field->type, "J9JITExceptionTable"))
			limit = OPENJ9_BODY_BYTES;
		else if (!strcmp(field->type, "J9ROMMethod"))
			limit = OPENJ9_ROM_METHOD_BYTES;
		if (!ddr_offset(&vm->ddr, field->type, field->name, &offset) || offset >= limit)
			return field->name;
		*(u16 *)((char *)&at + field->value) = offset;
	}
	vm->tables.at = at;
	return NULL;
}

/* Returns the name of something that is missing or not as the step needs it. */
static const char *read_layouts(struct j9 *vm)
{
	static const struct field constants[] = {
#define X(name, value) { NULL, #name, value },
		OPENJ9_CONSTANTS(X)
#undef X
	};
	/* What the glue pushes is in no table: see getJit*ResolvePushes() in MethodMetaData.c. */
	static const struct field pushes[] = {
		{ NULL, "J9_STACK_FLAGS_JIT_STATIC_METHOD_RESOLVE", 1 },
		{ NULL, "J9_STACK_FLAGS_JIT_SPECIAL_METHOD_RESOLVE", 1 },
		{ NULL, "J9_STACK_FLAGS_JIT_DATA_RESOLVE", 35 },
		{ NULL, "J9_STACK_FLAGS_JIT_LOOKUP_RESOLVE", 6 },
		{ NULL, "J9_STACK_FLAGS_JIT_VIRTUAL_METHOD_RESOLVE", 6 },
		{ NULL, "J9_STACK_FLAGS_JIT_INTERFACE_METHOD_RESOLVE", 6 },
		{ NULL, "J9_STACK_FLAGS_JIT_RECOMPILATION_RESOLVE", 13 },
	};
	struct openj9_tables *tables = &vm->tables;
	u64 value;

	for (const struct field *slot = frame_slots; slot < frame_slots + ARRAY_SIZE(frame_slots);
	     slot++) {
		if (!ddr_offset(&vm->ddr, slot->type, slot->name, &value) ||
		    j9_size(vm, slot->type) - value != (slot->value + 1) * sizeof(u64))
			return slot->type;
	}
	if (!ddr_offset(&vm->ddr, "J9ConstantPool", "romConstantPool", &value) ||
	    value != OPENJ9_POOL_ROM_POOL)
		return "romConstantPool";
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++) {
		if (j9_constant(vm, constants[i].name) != constants[i].value)
			return constants[i].name;
	}
	for (size_t i = 0; i < ARRAY_SIZE(pushes); i++) {
		if (ddr_constant(&vm->ddr, pushes[i].name, &value))
			tables->resolve_pushes[(value >> OPENJ9_SUBTYPE_SHIFT) %
					       ARRAY_SIZE(tables->resolve_pushes)] =
				pushes[i].value;
	}
	tables->action_j2i = j9_constant(vm, "J9_BCLOOP_J2I_TRANSITION");
	tables->action_return = j9_constant(vm, "J9_BCLOOP_RETURN_FROM_JIT");
	tables->rom_method_size = j9_size(vm, "J9ROMMethod");
	read_offsets(vm, virtual_fields, ARRAY_SIZE(virtual_fields));
	return read_offsets(vm, needed_fields, ARRAY_SIZE(needed_fields));
}

/* The VM and its J9RAS point to each other, which also shows that the blob is this VM's. */
static bool is_vm(const struct j9 *vm, u64 address)
{
	u64 ras = j9_pointer(vm, address, "J9JavaVM", "j9ras");
	char mark[sizeof(RAS_MARK)];

	return ras && !reader_read(vm->reader, ras, mark, sizeof(mark)) &&
	       !memcmp(mark, RAS_MARK, sizeof(mark)) &&
	       j9_pointer(vm, ras, "J9RAS", "vm") == address;
}

struct j9_variables j9_find_variables(struct object *library)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(object_elf(library), i, &segment); i++) {
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_W)
			return (struct j9_variables){ segment.p_vaddr,
						      MIN(segment.p_memsz, DATA_LIMIT) };
	}
	return (struct j9_variables){ 0 };
}

/* The library's list of VMs has no exported symbol, so its variables are searched. */
static u64 find_vm(const struct j9 *vm)
{
	size_t count = vm->variables.size / sizeof(u64);
	u64 start = (vm->bias + vm->variables.start) & ~7ULL;
	AUTO_FREE u64 *words = reader_copy(vm->reader, start, count * sizeof(u64), DATA_LIMIT);

	while (words && count--) {
		u64 word = words[count];

		if (word > UINT16_MAX && !(word & 7) && word - vm->bias > start - vm->bias &&
		    is_vm(vm, word))
			return word;
	}
	return 0;
}

struct low_search {
	const struct j9 *vm;
	u64 found;
};

/* Until a VM has started it is in no list, but its J9RAS is the first thing put below 4 GiB. */
static int search_low_memory(void *arg, const struct proc_mapping *mapping)
{
	struct low_search *search = arg;
	size_t size = MIN(mapping->end - mapping->start, RAS_SEARCH);
	AUTO_FREE char *bytes = reader_copy(search->vm->reader, mapping->start, size, RAS_SEARCH);
	const char *mark = bytes ? memmem(bytes, size, RAS_MARK, sizeof(RAS_MARK)) : NULL;
	u64 address;

	address = mark ? j9_pointer(search->vm, mapping->start + (mark - bytes), "J9RAS", "vm") : 0;
	if (is_vm(search->vm, address))
		search->found = address;
	return search->found || mapping->end >> 32;
}

static u64 find_starting_vm(const struct j9 *vm)
{
	struct low_search search = { .vm = vm };

	proc_each_mapping(vm->process->pid, search_low_memory, &search);
	return search.found;
}

/* The VM keeps the fields that it uses in a constant pool of its own. */
static u16 find_thread_id(const struct j9 *vm)
{
	u64 index = j9_constant(vm, "J9VMCONSTANTPOOL_JAVALANGTHREAD_TID");
	u64 entry = j9_address(vm, vm->tables.vm, "J9JavaVM", "jclConstantPool") +
		    index * j9_size(vm, "J9RAMFieldRef");
	u64 offset = j9_pointer(vm, entry, "J9RAMFieldRef", "valueOffset");
	bool compressed = j9_field(vm, vm->tables.vm, "J9JavaVM", "extendedRuntimeFlags2", 4) &
			  j9_constant(vm, "J9_EXTENDED_RUNTIME2_COMPRESS_OBJECT_REFERENCES");

	/* A VM that was built for compressed references alone never sets the flag. */
	compressed |= !j9_constant(vm, "OMR_GC_FULL_POINTERS");
	if (!index || !offset || offset > INT16_MAX)
		return 0;
	return offset + j9_size(vm, compressed ? "J9ObjectCompressed" : "J9ObjectFull");
}

void j9_read_late_fields(struct j9 *vm)
{
	struct openj9_tables *tables = &vm->tables;
	u64 jit = j9_global(vm, "jitConfig");

	tables->lasting_loaders[0] = j9_global(vm, "systemClassLoader");
	tables->lasting_loaders[1] = j9_global(vm, "extensionClassLoader");
	tables->lasting_loaders[2] = j9_global(vm, "applicationClassLoader");
	tables->thread_id = tables->thread_id ?: find_thread_id(vm);
	if (!jit || (tables->bodies && tables->i2j_returns[0]))
		return;
	tables->bodies = j9_pointer(vm, jit, "J9JITConfig", "translationArtifacts");
	reader_read(vm->reader, j9_pointer(vm, jit, "J9JITConfig", "i2jReturnTable"),
		    tables->i2j_returns, sizeof(tables->i2j_returns));
}

static int find_running_vm(struct j9 *vm, char **why)
{
	const char *lacking = read_layouts(vm);

	if (lacking) {
		*why = xformat("this OpenJ9 has no %s of the known kind, " FALLBACK, lacking);
		return -EOPNOTSUPP;
	}
	vm->tables.vm = find_vm(vm) ?: find_starting_vm(vm);
	vm->tables.call_in_pc = j9_global(vm, "callInReturnPC");
	vm->tables.interpreter = j9_global(vm, "cInterpreter");
	if (vm->tables.call_in_pc && vm->tables.interpreter && j9_global(vm, "bytecodeLoop") &&
	    j9_find_thread_slots(vm))
		return 0;
	*why = xdup_string(
		"OpenJ9 has not started, or its j9ddr.dat is another build's, " FALLBACK);
	return -EAGAIN;
}

int j9_init(struct j9 *vm, const char *library_path, char **why)
{
	int error = read_blob(vm, library_path, why) ?: find_running_vm(vm, why);

	if (error)
		j9_deinit(vm);
	return error;
}

void j9_deinit(struct j9 *vm)
{
	ddr_deinit(&vm->ddr);
}
