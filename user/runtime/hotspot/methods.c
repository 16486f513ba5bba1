#include "runtime/hotspot/methods.h"

#include <xxhash.h>

#include "runtime/jvm.h"

#define MAX_LINE_BYTES (1 << 18)
#define LINE_ESCAPE 0xff

/* The tables leave these flags out: of a Method in JDK 8, and of a ConstMethod from 21 on. */
#define OLD_METHOD_HIDDEN (1 << 3)
#define CONST_METHOD_HIDDEN (1 << 12)
#define CONST_METHOD_MOUNT_TRANSITION (1 << 18)

/* The chain from a Method to its class's name, and the prints of it. */
struct lineage {
	u64 const_method, pool, class, class_name;
	u32 name_index;
	u32 print, class_print;
};

static bool read_lineage(const struct vm *vm, u64 address, struct lineage *out)
{
	const struct hotspot_method_offsets *at = &vm->tables.method;
	u64 const_method = memory_u64(vm->memory, address + at->const_method);
	u64 pool = memory_u64(vm->memory, const_method + at->pool);
	u64 sizes = memory_uint(vm->memory, const_method + at->code_size, 6);
	u64 class = memory_u64(vm->memory, pool + at->pool_holder);
	u64 name = memory_u64(vm->memory, class + at->class_name);
	u64 header = memory_u64(vm->memory, name);

	*out = (struct lineage){
		.const_method = const_method,
		.pool = pool,
		.class = class,
		.class_name = name,
		.name_index = (u16)(sizes >> 16),
		.print = hotspot_print(pool, sizes),
		.class_print = hotspot_print(name, header & at->symbol_mask),
	};
	return header != 0;
}

static s32 read_signed(const struct vm *vm, struct cursor *stream)
{
	u32 number = vm_stream_number(vm, stream);

	return (s32)(number >> 1 ^ -(number & 1));
}

/* The table follows the bytecodes, as pairs of differences (compressedStream.cpp). */
static void read_lines(const struct vm *vm, u64 const_method, struct method *method)
{
	const struct hotspot_method_offsets *at = &vm->tables.method;
	u64 start = at->bytecodes + memory_u16(vm->memory, const_method + at->code_size);
	u64 end = vm_field(vm, const_method, "ConstMethod::_constMethod_size", 4) * 8;
	AUTO_FREE u8 *bytes =
		memory_copy(vm->memory, const_method + start, end - start, MAX_LINE_BYTES);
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

static void method_destroy(struct method *method)
{
	free(method->name);
	free(method->file);
	vec_free(&method->lines);
	free(method);
}

static struct method *method_create(const struct vm *vm, u64 address, const struct lineage *lineage)
{
	AUTO_FREE char *class = vm_symbol(vm, lineage->class_name);
	AUTO_FREE char *name = vm_pool_symbol(vm, lineage->pool, lineage->name_index);
	u32 flags = vm_field(vm, lineage->const_method,
			     "ConstMethod::_flags._flags|ConstMethod::_flags", 4);
	u32 file = vm_field(vm, lineage->pool, "ConstantPool::_source_file_name_index", 2) |
		   vm_field(vm, lineage->class, "InstanceKlass::_source_file_name_index", 2);
	struct method *method;

	if (!class || !name)
		return NULL;
	jvm_tidy_class_name(class);
	method = xcalloc(1, sizeof(*method));
	method->name = xformat("%s.%s", class, name);
	method->file = vm_pool_symbol(vm, lineage->pool, file);
	method->hidden = is_hidden(vm, address, flags);
	if (flags & vm_constant(vm, "ConstMethodFlags::_misc_has_linenumber_table|"
				    "ConstMethod::_has_linenumber_table"))
		read_lines(vm, lineage->const_method, method);
	return method;
}

static u64 key_of(u64 address, u32 print, u32 class_print)
{
	u64 parts[] = { address, (u64)class_print << 32 | print };

	return XXH3_64bits(parts, sizeof(parts));
}

static const struct method *find_or_create(struct methods *methods, u64 address,
					   const struct lineage *lineage)
{
	u64 key = key_of(address, lineage->print, lineage->class_print);
	struct method *method = hashmap_get(&methods->known, key);
	struct lineage after;

	if (method)
		return method;
	method = method_create(methods->vm, address, lineage);
	if (!method)
		return NULL;
	/* Its class may have gone while it was being read. */
	if (!read_lineage(methods->vm, address, &after) || after.print != lineage->print ||
	    after.class_print != lineage->class_print) {
		method_destroy(method);
		return NULL;
	}
	hashmap_put(&methods->known, key)->pointer = method;
	return method;
}

const struct method *methods_read(struct methods *methods, u64 address)
{
	struct lineage lineage;

	if (!read_lineage(methods->vm, address, &lineage))
		return NULL;
	return find_or_create(methods, address, &lineage);
}

const struct method *methods_recall(struct methods *methods, u64 address, u32 print,
				    u32 class_print)
{
	u64 key = key_of(address, print, class_print);
	const struct method *method = hashmap_get(&methods->known, key);
	struct lineage lineage;

	if (method)
		return method;
	if (!read_lineage(methods->vm, address, &lineage) || lineage.print != print ||
	    (class_print && lineage.class_print != class_print))
		return NULL;
	/* It is kept under the prints that frames give, which leave out a lasting class's. */
	if (!class_print) {
		struct method *created = method_create(methods->vm, address, &lineage);

		if (created)
			hashmap_put(&methods->known, key)->pointer = created;
		return created;
	}
	return find_or_create(methods, address, &lineage);
}

void method_describe(const struct method *method, s32 bci, struct symbol *symbol)
{
	const struct line_entry *best = NULL;

	/* The entries are not sorted. */
	vec_for_each(entry, &method->lines) {
		if (entry->bci <= (u32)MAX(bci, 0) && (!best || entry->bci > best->bci))
			best = entry;
	}
	symbol->name = method->name;
	symbol->file = method->file;
	symbol->line = best ? best->line : 0;
	symbol->language = LANGUAGE_JAVA;
	symbol->flags |= method->hidden ? SYMBOL_HIDDEN : 0;
}

void methods_deinit(struct methods *methods)
{
	hashmap_for_each(entry, &methods->known)
		method_destroy(entry->pointer);
	hashmap_deinit(&methods->known);
}
