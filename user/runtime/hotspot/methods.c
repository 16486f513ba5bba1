#include "runtime/hotspot/methods.h"

#include <stdint.h>

#include "runtime/common/jvm.h"

#define MAX_LINE_BYTES (1 << 18)
#define LINE_ESCAPE 0xff

/* The tables leave these flags out: of a Method in JDK 8, and of a ConstMethod from 21 on. */
#define OLD_METHOD_HIDDEN (1 << 3)
#define CONST_METHOD_HIDDEN (1 << 12)
#define CONST_METHOD_MOUNT_TRANSITION (1 << 18)

/* A class that is never unloaded, and so is read only once. A redefinition keeps its name. */
struct lasting_class {
	u32 fingerprint;
	char name[];
};

/* The chain from a Method to its class's name, and the fingerprints of it. */
struct lineage {
	u64 const_method, pool, class, class_name;
	u8 head[HOTSPOT_CONST_METHOD_BYTES]; /* of the ConstMethod */
	u32 name_index;
	u32 fingerprint, class_fingerprint;
	const struct lasting_class *lasting; /* or NULL */
};

static char *read_class_name(const struct vm *vm, const struct lineage *lineage)
{
	char *name = vm_symbol(vm, lineage->class_name);

	if (name)
		jvm_tidy_class_name(name);
	return name;
}

static char *read_file_name(const struct vm *vm, const struct lineage *lineage)
{
	u32 index = vm_field(vm, lineage->pool, "ConstantPool::_source_file_name_index", 2) |
		    vm_field(vm, lineage->class, "InstanceKlass::_source_file_name_index", 2);

	/* An intrinsic of method handles has a tiny pool of its own, and not that of its class. */
	if (index >= vm_field(vm, lineage->pool, "ConstantPool::_length", 4))
		return NULL;
	return vm_pool_symbol(vm, lineage->pool, index);
}

static bool is_lasting(const struct hotspot_method_offsets *at, u64 loader)
{
	for (size_t i = 0; loader && i < HOTSPOT_LASTING_LOADERS; i++) {
		if (loader == at->lasting_loaders[i])
			return true;
	}
	return false;
}

static bool read_class(struct methods *methods, struct lineage *lineage)
{
	const struct vm *vm = methods->vm;
	const struct hotspot_method_offsets *at = &vm->tables.method;
	AUTO_FREE char *name = NULL;
	struct lasting_class *lasting;
	u8 class[HOTSPOT_CLASS_BYTES];
	u64 header;

	if (reader_read(vm->reader, lineage->class, class, sizeof(class)))
		return false;
	lineage->class_name = uint_at(class, sizeof(class), at->class_name, 8);
	header = reader_u64(vm->reader, lineage->class_name);
	lineage->class_fingerprint =
		hotspot_fingerprint(lineage->class_name, header & at->symbol_mask);
	if (!header || !is_lasting(at, uint_at(class, sizeof(class), at->class_loader, 8)))
		return header != 0;

	name = read_class_name(vm, lineage);
	if (!name || vm->reader->failed)
		return false;
	lasting = xcalloc(1, sizeof(*lasting) + strlen(name) + 1);
	lasting->fingerprint = lineage->class_fingerprint;
	memcpy(lasting->name, name, strlen(name) + 1);
	lineage->lasting = code_cache_add(&methods->classes, lineage->class, 0, lasting,
					  sizeof(*lasting) + strlen(name));
	return true;
}

static bool read_lineage(struct methods *methods, u64 address, struct lineage *out)
{
	const struct vm *vm = methods->vm;
	const struct hotspot_method_offsets *at = &vm->tables.method;
	u64 sizes;

	vm->reader->failed = false;
	out->const_method = reader_u64(vm->reader, address + at->const_method);
	if (reader_read(vm->reader, out->const_method, out->head, sizeof(out->head)))
		return false;
	out->pool = uint_at(out->head, sizeof(out->head), at->pool, 8);
	sizes = uint_at(out->head, sizeof(out->head), at->code_size, 6);
	out->name_index = (u16)(sizes >> 16);
	out->fingerprint = hotspot_fingerprint(out->pool, sizes);
	out->class = reader_u64(vm->reader, out->pool + at->pool_holder);
	out->lasting = code_cache_find(&methods->classes, out->class, 0);
	if (!out->lasting)
		return read_class(methods, out);
	out->class_fingerprint = out->lasting->fingerprint;
	return true;
}

static u32 head_field(const struct vm *vm, const struct lineage *lineage, const char *names)
{
	return uint_at(lineage->head, sizeof(lineage->head), vm_constant(vm, names), 4);
}

static s32 read_signed(const struct vm *vm, struct cursor *stream)
{
	u32 number = vm_stream_number(vm, stream);

	return (s32)(number >> 1 ^ -(number & 1));
}

/* The table follows the bytecodes, as pairs of differences (compressedStream.cpp). */
static void read_lines(const struct vm *vm, const struct lineage *lineage, struct method *method)
{
	const struct hotspot_method_offsets *at = &vm->tables.method;
	u64 start = at->bytecodes + uint_at(lineage->head, sizeof(lineage->head), at->code_size, 2);
	u64 end = head_field(vm, lineage, "ConstMethod::_constMethod_size") * 8ULL;
	AUTO_FREE u8 *bytes =
		reader_copy(vm->reader, lineage->const_method + start, end - start, MAX_LINE_BYTES);
	struct cursor stream = cursor_over(bytes, end - start);
	struct line_entry entry = { 0 };

	for (u8 pair; (pair = cursor_u8(&stream));) {
		entry.bci += pair == LINE_ESCAPE ? read_signed(vm, &stream) : pair >> 3;
		entry.line += pair == LINE_ESCAPE ? read_signed(vm, &stream) : pair & 7;
		vec_push(&method->lines, entry);
	}
}

static bool is_hidden(const struct vm *vm, u64 address, u32 const_flags)
{
	if (vm_has(vm, "ConstMethod::_flags._flags"))
		return const_flags & (CONST_METHOD_HIDDEN | CONST_METHOD_MOUNT_TRANSITION);
	if (vm_has(vm, "Method::_hidden"))
		return vm_field(vm, address, "Method::_flags", 2) &
		       vm_constant(vm, "Method::_hidden");
	return vm_field(vm, address + 1, "Method::_intrinsic_id", 1) & OLD_METHOD_HIDDEN;
}

static void method_destroy(void *code)
{
	struct method *method = code;

	free(method->name);
	free(method->file);
	vec_free(&method->lines);
	free(method);
}

static struct method *method_create(const struct vm *vm, u64 address, const struct lineage *lineage)
{
	const struct lasting_class *lasting = lineage->lasting;
	AUTO_FREE char *class = lasting ? xdup_string(lasting->name) : read_class_name(vm, lineage);
	AUTO_FREE char *name = vm_pool_symbol(vm, lineage->pool, lineage->name_index);
	u32 flags = head_field(vm, lineage, "ConstMethod::_flags._flags|ConstMethod::_flags");
	struct method *method;

	if (!class || !name)
		return NULL;
	method = xcalloc(1, sizeof(*method));
	method->name = xformat("%s.%s", class, name);
	method->file = read_file_name(vm, lineage);
	method->hidden = is_hidden(vm, address, flags);
	if (flags & vm_constant(vm, "ConstMethodFlags::_misc_has_linenumber_table|"
				    "ConstMethod::_has_linenumber_table"))
		read_lines(vm, lineage, method);
	return method;
}

static u64 identity_of(u32 fingerprint, u32 class_fingerprint)
{
	return (u64)class_fingerprint << 32 | fingerprint;
}

/* Whether its class, which may have gone while it was being read, is still there. */
static bool is_unchanged(struct methods *methods, u64 address, const struct lineage *before)
{
	struct lineage now;

	reader_forget_pages(methods->vm->reader);
	return read_lineage(methods, address, &now) && now.fingerprint == before->fingerprint &&
	       now.class_fingerprint == before->class_fingerprint;
}

/* It is kept under the fingerprints that frames give, which leave out a lasting class's. */
static const struct method *find_or_create(struct methods *methods, u64 address,
					   const struct lineage *lineage)
{
	u64 identity = identity_of(lineage->fingerprint,
				   lineage->lasting ? 0 : lineage->class_fingerprint);
	struct method *method = code_cache_find(&methods->known, address, identity);

	if (method)
		return method;
	method = method_create(methods->vm, address, lineage);
	if (!method)
		return NULL;
	if (methods->vm->reader->failed ||
	    (!lineage->lasting && !is_unchanged(methods, address, lineage))) {
		method_destroy(method);
		return NULL;
	}
	return code_cache_add(&methods->known, address, identity, method,
			      sizeof(*method) + strlen(method->name) + strlen(method->file ?: "") +
				      method->lines.capacity * sizeof(struct line_entry));
}

const struct method *methods_read(struct methods *methods, u64 address)
{
	struct lineage lineage;

	if (!read_lineage(methods, address, &lineage))
		return NULL;
	return find_or_create(methods, address, &lineage);
}

const struct method *methods_recall(struct methods *methods, u64 address, u32 fingerprint,
				    u32 class_fingerprint)
{
	const struct method *method = code_cache_find(&methods->known, address,
						      identity_of(fingerprint, class_fingerprint));
	struct lineage lineage;

	if (method)
		return method;
	if (!read_lineage(methods, address, &lineage) || lineage.fingerprint != fingerprint ||
	    (class_fingerprint && lineage.class_fingerprint != class_fingerprint))
		return NULL;
	return find_or_create(methods, address, &lineage);
}

static u32 line_at(const struct method *method, u32 bci)
{
	const struct line_entry *best = NULL;

	/* The entries are not sorted. */
	vec_for_each(entry, &method->lines) {
		if (entry->bci <= bci && (!best || entry->bci > best->bci))
			best = entry;
	}
	return best ? best->line : 0;
}

void method_describe(const struct method *method, s32 bci, struct symbol *symbol)
{
	symbol->name = method->name;
	symbol->file = method->file;
	symbol->line = line_at(method, MAX(bci, 0));
	symbol->first_line = line_at(method, 0);
	symbol->language = LANGUAGE_JAVA;
	symbol->flags |= method->hidden ? SYMBOL_HIDDEN : 0;
}

/* Compiled code points to these copies, so they have no limit at which they go by themselves. */
void methods_init(struct methods *methods, const struct vm *vm)
{
	*methods = (struct methods){ .vm = vm,
				     .known = { .destroy = method_destroy, .limit = SIZE_MAX },
				     .classes = { .destroy = free, .limit = SIZE_MAX } };
}

void methods_clear(struct methods *methods)
{
	code_cache_clear(&methods->known);
	code_cache_clear(&methods->classes);
}

size_t methods_memory(const struct methods *methods)
{
	return code_cache_memory(&methods->known) + code_cache_memory(&methods->classes);
}
