#include "runtime/hotspot/heap.h"

#include "base/text.h"
#include <stdint.h>

#define MAX_CLASSES 65536
#define MAX_WELL_KNOWN 128
#define MAX_FIELD_BYTES (1 << 16)
#define MAX_STRING 1024
#define ARRAY_DATA 4	     /* in the VM's own arrays of small things, after their length */
#define HEADER_SIZE_SHIFT 16 /* in the layout helper of an array class (klass.hpp) */

#define WELL_KNOWN(name)                                                                           \
	"vmClasses::_klasses[static_cast<int>(vmClassID::" name "_klass_knum)]|"                   \
	"SystemDictionary::_well_known_klasses[SystemDictionary::" name "_klass_knum]"

char *heap_class_name(const struct vm *vm, u64 class)
{
	return vm_symbol(vm, vm_pointer(vm, class, "Klass::_name"));
}

bool heap_class_is_named(const struct vm *vm, u64 class, const char *name)
{
	AUTO_FREE char *text = heap_class_name(vm, class);

	return text && !strcmp(text, name);
}

u64 heap_find_class(const struct vm *vm, const char *name)
{
	static const char *const well_known[][2] = {
		{ "java/lang/ClassLoader", WELL_KNOWN("ClassLoader") },
		{ "java/lang/String", WELL_KNOWN("String") },
		{ "java/lang/Thread", WELL_KNOWN("Thread") },
	};
	u64 array = vm_constant(vm, WELL_KNOWN("Object"));

	for (size_t i = 0; i < ARRAY_SIZE(well_known); i++) {
		if (!strcmp(name, well_known[i][0]))
			return vm_static(vm, well_known[i][1], 8);
	}
	/* The tables name only some members of this array. */
	for (u64 i = 0; i < MAX_WELL_KNOWN; i++) {
		u64 class = reader_u64(vm->reader, array + i * sizeof(u64));

		if (class && heap_class_is_named(vm, class, name))
			return class;
	}
	return 0;
}

static bool is_named(const struct vm *vm, u64 pool, u32 index, const char *name)
{
	AUTO_FREE char *text = vm_pool_symbol(vm, pool, index);

	return text && !strcmp(text, name);
}

/* A field that the VM adds to a class has its name among the VM's own symbols. */
static bool is_injected_as(const struct vm *vm, u32 index, const char *name)
{
	u64 slot = vm_constant(vm, "Symbol::_vm_symbols[0]") + index * sizeof(u64);
	AUTO_FREE char *text = vm_symbol(vm, reader_u64(vm->reader, slot));

	return text && !strcmp(text, name);
}

/* From JDK 21 on (fieldInfo.inline.hpp): two counts, and for each field five numbers or more. */
static u32 find_in_stream(const struct vm *vm, struct cursor *stream, u64 pool, const char *name)
{
	u32 optional = 1U << (vm_constant(vm, "FieldInfo::FieldFlags::_ff_initialized") & 31) |
		       1U << (vm_constant(vm, "FieldInfo::FieldFlags::_ff_generic") & 31) |
		       1U << (vm_constant(vm, "FieldInfo::FieldFlags::_ff_contended") & 31);
	u32 declared = vm_stream_number(vm, stream);
	u32 count = declared + vm_stream_number(vm, stream);

	for (u32 i = 0; i < count && !stream->failed; i++) {
		enum {
			NAME,
			SIGNATURE,
			OFFSET,
			ACCESS,
			FLAGS,
			COUNT
		};
		u32 field[COUNT];

		for (int j = 0; j < COUNT; j++)
			field[j] = vm_stream_number(vm, stream);
		for (int j = __builtin_popcount(field[FLAGS] & optional); j > 0; j--)
			vm_stream_number(vm, stream);
		if (i < declared ? is_named(vm, pool, field[NAME], name)
				 : is_injected_as(vm, field[NAME], name))
			return field[OFFSET];
	}
	return 0;
}

/* Before that (fieldInfo.hpp): access, name, signature and value, and the offset over a tag. */
static u32 find_in_array(const struct vm *vm, struct cursor *array, u64 pool, u32 count,
			 const char *name)
{
	for (u32 i = 0; i < count && !array->failed; i++) {
		u16 index = cursor_u64(array) >> 16;
		u32 offset = cursor_u32(array) >> 2;

		if (is_named(vm, pool, index, name))
			return offset;
	}
	return 0;
}

u32 heap_field_offset(const struct vm *vm, u64 class, const char *name)
{
	bool is_stream = vm_has(vm, "InstanceKlass::_fieldinfo_stream");
	u64 array =
		vm_pointer(vm, class, "InstanceKlass::_fieldinfo_stream|InstanceKlass::_fields");
	u64 size = (u64)reader_u32(vm->reader, array) * (is_stream ? 1 : 2);
	u64 pool = vm_pointer(vm, class, "InstanceKlass::_constants");
	AUTO_FREE u8 *bytes = reader_copy(vm->reader, array + ARRAY_DATA, size, MAX_FIELD_BYTES);
	struct cursor fields = cursor_over(bytes, size);

	if (is_stream)
		return find_in_stream(vm, &fields, pool, name);
	return find_in_array(vm, &fields, pool,
			     vm_field(vm, class, "InstanceKlass::_java_fields_count", 2), name);
}

u64 heap_mirror(const struct vm *vm, u64 class)
{
	return heap_root(vm, class + vm_constant(vm, "Klass::_java_mirror"),
			 vm_has(vm, "sizeof OopHandle"));
}

u64 heap_class_of(const struct vm *vm, u64 object)
{
	return hotspot_decode_class(&vm->tables.objects, reader_u64(vm->reader, object),
				    reader_u64(vm->reader, object + 8));
}

size_t heap_reference_size(const struct vm *vm)
{
	return vm->tables.heap.references == HOTSPOT_COMPRESSED ? 4 : 8;
}

struct heap_array heap_array(const struct vm *vm, u64 array, size_t element_size)
{
	u64 start =
		(vm->tables.objects.header + 4 + element_size - 1) / element_size * element_size;

	/* After a whole class pointer, some releases pad the header. The class has its size. */
	if (vm->tables.objects.header == HEADER_WHOLE)
		start = (u8)(vm_field(vm, heap_class_of(vm, array), "Klass::_layout_helper", 4) >>
			     HEADER_SIZE_SHIFT);
	return (struct heap_array){ array + start,
				    reader_u32(vm->reader, array + vm->tables.objects.header) };
}

u64 heap_reference(const struct vm *vm, u64 field)
{
	u64 stored = reader_uint(vm->reader, field, heap_reference_size(vm));

	return forwarding_follow(&vm->forwarding, vm->reader, stored,
				 hotspot_decode_reference(&vm->tables.heap, stored));
}

bool heap_is_outdated(const struct vm *vm, u64 field)
{
	u64 mask = vm->tables.heap.bad_colours;

	return mask && reader_u64(vm->reader, field) & reader_u64(vm->reader, mask);
}

u64 heap_root(const struct vm *vm, u64 field, bool is_handle)
{
	u64 stored = reader_u64(vm->reader, is_handle ? reader_u64(vm->reader, field) : field);
	bool is_coloured = vm->tables.heap.references == HOTSPOT_COLOURED;

	return forwarding_follow(&vm->forwarding, vm->reader, stored,
				 is_coloured ? hotspot_uncolour(stored) : stored);
}

char *heap_string(const struct vm *vm, const struct string_fields *fields, u64 string)
{
	struct heap_array array = heap_array(vm, heap_reference(vm, string + fields->value), 1);
	u64 size = MIN((u64)array.length * (fields->coder ? 1 : 2), MAX_STRING);
	size_t width = !fields->coder || reader_u8(vm->reader, string + fields->coder) ? 2 : 1;
	AUTO_FREE u8 *bytes =
		size >= width ? reader_copy(vm->reader, array.elements, size, MAX_STRING) : NULL;

	return bytes ? text_from_units(bytes, size / width, width) : NULL;
}

/* Hidden classes have data of their own with the same loader; the loader's own is the oldest. */
static u64 find_loader_data(const struct vm *vm, u64 loader, bool is_handle)
{
	u64 data = vm_static(vm, "ClassLoaderDataGraph::_head", 8), found = 0;
	u64 loader_at = vm_constant(vm, "ClassLoaderData::_class_loader");

	for (int i = 0; loader && data && i < MAX_CLASSES; i++) {
		if (heap_root(vm, data + loader_at, is_handle) == loader)
			found = data;
		data = vm_pointer(vm, data, "ClassLoaderData::_next");
	}
	return found;
}

bool heap_find_lasting_loaders(struct vm *vm)
{
	bool is_handle = vm_has(vm, "sizeof OopHandle");
	u64 class = heap_find_class(vm, "java/lang/ClassLoader");
	u64 mirror = heap_mirror(vm, class);
	u32 system_at = heap_field_offset(vm, class, "scl");
	u64 loader = system_at ? heap_reference(vm, mirror + system_at) : 0;
	u64 *lasting = vm->tables.method.lasting_loaders;

	lasting[1] = find_loader_data(vm, loader, is_handle);
	if (!lasting[1])
		return false;
	loader = heap_reference(vm, loader + heap_field_offset(vm, class, "parent"));
	lasting[2] = find_loader_data(vm, loader, is_handle);
	return true;
}
