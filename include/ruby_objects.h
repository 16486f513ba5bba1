/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * The ways to the strings that name a Ruby frame. The kernel goes them to copy what it reads, and
 * the host to name the frame. Before it includes this, each defines:
 *
 *   struct ruby_heap         with `at`, its release; `vm`, the address of ruby_current_vm_ptr; and
 *                            `symbols`, that of ruby_global_symbols.ids
 *   RUBY_VARIABLE_LIMIT      how many variables of a class are looked at
 *   ruby_uint(heap, address, size)    an unsigned integer, or 0
 *   ruby_id_is(heap, id, name)
 */
#pragma once

#include "ruby.h"

/* From Ruby's public headers, where extensions compile them in. */
#define RUBY_TYPE_MASK 0x1f
#define RUBY_TYPE_CLASS 2
#define RUBY_TYPE_MODULE 3
#define RUBY_TYPE_STRING 5
#define RUBY_TYPE_ARRAY 7
#define RUBY_SPECIAL_CONSTANT_LIMIT 0xff
#define RUBY_STRING_NOT_EMBEDDED 0x2000
#define RUBY_ARRAY_EMBEDDED 0x2000
#define RUBY_ARRAY_LENGTH_SHIFT 15
#define RUBY_ARRAY_BODY 16 /* the items, or else their number */
#define RUBY_ARRAY_ITEMS 32

/* symbol.c keeps a string and a symbol for each id, in arrays of this many ids. */
#define RUBY_IDS_PER_ARRAY 512
#define RUBY_ID_SCOPE_BITS 4

/* An entry of an st_table is a hash, a key and a value. */
#define RUBY_TABLE_ENTRY_SIZE 24
#define RUBY_DELETED_HASH (-1ULL)

#define ruby_word(heap, address) ruby_uint(heap, address, sizeof(u64))

/* Nil, false and the other special constants are no addresses. */
INLINE u64 ruby_flags(const struct ruby_heap *heap, u64 object)
{
	return object <= RUBY_SPECIAL_CONSTANT_LIMIT || object & 7 ? 0 : ruby_word(heap, object);
}

INLINE u64 ruby_array_item(const struct ruby_heap *heap, u64 array, u64 index)
{
	u64 flags = ruby_flags(heap, array), items = array + RUBY_ARRAY_BODY;
	u64 length = (flags & heap->at->array_length_mask) >> RUBY_ARRAY_LENGTH_SHIFT;

	if ((flags & RUBY_TYPE_MASK) != RUBY_TYPE_ARRAY)
		return 0;
	if (!(flags & RUBY_ARRAY_EMBEDDED)) {
		length = ruby_word(heap, array + RUBY_ARRAY_BODY);
		items = ruby_word(heap, array + RUBY_ARRAY_ITEMS);
	}
	return index < length ? ruby_word(heap, items + index * sizeof(u64)) : 0;
}

/* A path is a string, or an array of it and its real path. */
INLINE u64 ruby_path_string(const struct ruby_heap *heap, u64 path)
{
	return ruby_array_item(heap, path, 0) ?: path;
}

INLINE u64 ruby_id_string(const struct ruby_heap *heap, u64 id)
{
	u64 serial = id > heap->at->last_operator ? id >> RUBY_ID_SCOPE_BITS : id;
	u64 ids =
		ruby_array_item(heap, ruby_word(heap, heap->symbols), serial / RUBY_IDS_PER_ARRAY);

	return ruby_array_item(heap, ids, serial % RUBY_IDS_PER_ARRAY * 2);
}

INLINE u64 ruby_class_member(const struct ruby_heap *heap, u64 class, u32 offset)
{
	if (heap->at->class_extension)
		class = ruby_word(heap, class + heap->at->class_extension);
	return ruby_word(heap, class + offset);
}

INLINE u64 ruby_variable_by_table(const struct ruby_heap *heap, u64 class, const char *name)
{
	u64 table = ruby_class_member(heap, class, heap->at->class_variables);
	u64 entry = table ? ruby_word(heap, table + heap->at->table_entries) : 0;
	u64 count = table ? ruby_word(heap, table + heap->at->table_bound) : 0;

	for (u64 i = 0; i < RUBY_VARIABLE_LIMIT && i < count; i++, entry += RUBY_TABLE_ENTRY_SIZE) {
		if (ruby_word(heap, entry) != RUBY_DELETED_HASH &&
		    ruby_id_is(heap, ruby_word(heap, entry + 8), name))
			return ruby_word(heap, entry + 16);
	}
	return 0;
}

/* The upper half of a class's flags is its shape, and each shape adds a variable to its parent. */
INLINE u64 ruby_variable_by_shape(const struct ruby_heap *heap, u64 class, const char *name)
{
	const struct ruby_release *at = heap->at;
	u64 shapes = ruby_word(heap, ruby_word(heap, heap->vm) + at->vm_shapes);
	u64 number = ruby_word(heap, class) >> 32;

	for (u64 i = 0; number && i < RUBY_VARIABLE_LIMIT; i++) {
		u64 shape = shapes + number * at->shape_size;
		u64 count = ruby_uint(heap, shape + at->shape_count, sizeof(u32));

		if (!count)
			break;
		if (ruby_id_is(heap, ruby_word(heap, shape + at->shape_name), name))
			return ruby_word(heap, ruby_class_member(heap, class, at->class_variables) +
						       (count - 1) * sizeof(u64));
		number = ruby_uint(heap, shape + at->shape_parent, sizeof(u32));
	}
	return 0;
}

/* What is a member of a class since 3.3, and a hidden variable before. */
INLINE u64 ruby_class_property(const struct ruby_heap *heap, u64 class, u32 offset,
			       const char *name)
{
	if (offset)
		return ruby_class_member(heap, class, offset);
	return heap->at->vm_shapes ? ruby_variable_by_shape(heap, class, name)
				   : ruby_variable_by_table(heap, class, name);
}

/* The object that a singleton class belongs to; for any other class, itself. */
INLINE u64 ruby_attached_object(const struct ruby_heap *heap, u64 class)
{
	u64 flags = ruby_flags(heap, class);

	if ((flags & RUBY_TYPE_MASK) != RUBY_TYPE_CLASS || !(flags & heap->at->singleton_flag))
		return class;
	return ruby_class_property(heap, class, heap->at->class_attached, "__attached__");
}

/* 0 unless the object is a class or a module. */
INLINE u64 ruby_class_path(const struct ruby_heap *heap, u64 object)
{
	u64 type = ruby_flags(heap, object) & RUBY_TYPE_MASK;

	if (type != RUBY_TYPE_CLASS && type != RUBY_TYPE_MODULE)
		return 0;
	return ruby_class_property(heap, object, heap->at->class_path, "__classpath__");
}
