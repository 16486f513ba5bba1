#include "runtime/ruby/heap.h"

#include "base/cleanup.h"
#include "base/symbol.h"

/* From Ruby's public headers, where extensions compile them in. */
#define TYPE_MASK 0x1f
#define TYPE_CLASS 2
#define TYPE_MODULE 3
#define TYPE_STRING 5
#define TYPE_ARRAY 7
#define SPECIAL_CONSTANT_LIMIT 0xff
#define STRING_NOT_EMBEDDED 0x2000
#define ARRAY_EMBEDDED 0x2000
#define ARRAY_LENGTH_SHIFT 15

/* symbol.c keeps a string and a symbol for each id, in arrays of this many ids. */
#define IDS_PER_ARRAY 512
#define ID_SCOPE_BITS 4
#define VARIABLE_LIMIT 1024
#define DELETED_HASH (-1ULL)

/* Nil, false and the other special constants are no addresses. */
static u8 type_of(const struct ruby_heap *heap, u64 object)
{
	return object <= SPECIAL_CONSTANT_LIMIT || object & 7
		       ? 0
		       : reader_u8(heap->reader, object) & TYPE_MASK;
}

char *ruby_read_string(const struct ruby_heap *heap, u64 string)
{
	char text[SYMBOL_NAME_LIMIT];
	struct ruby_string head;
	size_t size;

	if (reader_read(heap->reader, string, &head, sizeof(head)) ||
	    (head.flags & TYPE_MASK) != TYPE_STRING)
		return NULL;
	if (head.flags & STRING_NOT_EMBEDDED) {
		size = MIN(head.length, sizeof(text));
		return reader_read(heap->reader, head.text, text, size) ? NULL : xdup(text, size);
	}
	if (reader_string(heap->reader, string + heap->at->string_embedded, text, 1024))
		return NULL;
	return xdup_string(text);
}

static u64 array_item(const struct ruby_heap *heap, u64 array, u64 index)
{
	struct {
		u64 flags, class, length, capacity, items;
	} head;

	if (array & 7 || reader_read(heap->reader, array, &head, sizeof(head)) ||
	    (head.flags & TYPE_MASK) != TYPE_ARRAY)
		return 0;
	if (head.flags & ARRAY_EMBEDDED) {
		head.length = (head.flags & heap->at->array_length_mask) >> ARRAY_LENGTH_SHIFT;
		head.items = array + 16;
	}
	return index < head.length ? reader_u64(heap->reader, head.items + index * 8) : 0;
}

char *ruby_read_path(const struct ruby_heap *heap, u64 path)
{
	return ruby_read_string(heap, array_item(heap, path, 0) ?: path);
}

char *ruby_read_id(const struct ruby_heap *heap, u64 id)
{
	u64 serial = id > heap->at->last_operator ? id >> ID_SCOPE_BITS : id;
	u64 ids = array_item(heap, reader_u64(heap->reader, heap->symbols), serial / IDS_PER_ARRAY);

	return ruby_read_string(heap, array_item(heap, ids, serial % IDS_PER_ARRAY * 2));
}

static bool id_is(const struct ruby_heap *heap, u64 id, const char *name)
{
	AUTO_FREE char *text = ruby_read_id(heap, id);

	return text && strcmp(text, name) == 0;
}

static u64 class_member(const struct ruby_heap *heap, u64 class, u32 offset)
{
	if (heap->at->class_extension)
		class = reader_u64(heap->reader, class + heap->at->class_extension);
	return reader_u64(heap->reader, class + offset);
}

u64 ruby_method_table(const struct ruby_heap *heap, u64 class)
{
	return class_member(heap, class, heap->at->class_methods);
}

static u64 variable_by_table(const struct ruby_heap *heap, u64 class, const char *name)
{
	u64 table = class_member(heap, class, heap->at->class_variables);
	u64 entries = table ? reader_u64(heap->reader, table + heap->at->table_entries) : 0;
	u64 count = table ? reader_u64(heap->reader, table + heap->at->table_bound) : 0;
	struct {
		u64 hash, id, value;
	} entry;

	for (u64 i = 0; i < MIN(count, VARIABLE_LIMIT); i++) {
		if (reader_read(heap->reader, entries + i * sizeof(entry), &entry, sizeof(entry)))
			break;
		if (entry.hash != DELETED_HASH && id_is(heap, entry.id, name))
			return entry.value;
	}
	return 0;
}

/* The upper half of a class's flags is its shape, and each shape adds a variable to its parent. */
static u64 variable_by_shape(const struct ruby_heap *heap, u64 class, const char *name)
{
	const struct ruby_release *at = heap->at;
	struct reader *reader = heap->reader;
	u64 shapes = reader_u64(reader, reader_u64(reader, heap->vm) + at->vm_shapes);
	u64 values = class_member(heap, class, at->class_variables);
	u64 number = reader_u32(reader, class + 4);

	for (int i = 0; number && i < VARIABLE_LIMIT; i++) {
		u64 shape = shapes + number * at->shape_size;
		u64 count = reader_u32(reader, shape + at->shape_count);

		if (!count)
			break;
		if (id_is(heap, reader_u64(reader, shape + at->shape_name), name))
			return reader_u64(reader, values + (count - 1) * 8);
		number = reader_u32(reader, shape + at->shape_parent);
	}
	return 0;
}

/* What is a member of a class since 3.3, and a hidden variable before. */
static u64 class_property(const struct ruby_heap *heap, u64 class, u32 offset, const char *name)
{
	if (offset)
		return class_member(heap, class, offset);
	return (heap->at->vm_shapes ? variable_by_shape : variable_by_table)(heap, class, name);
}

char *ruby_read_qualifier(const struct ruby_heap *heap, u64 owner)
{
	bool singleton = type_of(heap, owner) == TYPE_CLASS &&
			 reader_u64(heap->reader, owner) & heap->at->singleton_flag;
	AUTO_FREE char *path = NULL;

	if (singleton)
		owner = class_property(heap, owner, heap->at->class_attached, "__attached__");
	if (type_of(heap, owner) != TYPE_CLASS && type_of(heap, owner) != TYPE_MODULE)
		return NULL;
	path = ruby_read_string(heap,
				class_property(heap, owner, heap->at->class_path, "__classpath__"));
	/* A class within an anonymous one has an address in its path. */
	return path && path[0] != '#' ? xformat("%s%c", path, singleton ? '.' : '#') : NULL;
}
