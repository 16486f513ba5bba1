/* Reads classes and objects of the Java heap. Objects move, so nothing here is kept for long. */
#pragma once

#include "runtime/hotspot/vm.h"

/* One of the classes that the VM loads as it starts, by a name like java/lang/Thread; or 0. */
u64 heap_find_class(const struct vm *vm, const char *name);
/* The offset of a field that the class itself declares, or 0. */
u32 heap_field_offset(const struct vm *vm, u64 class, const char *name);

/* The object that holds a class's static fields. */
u64 heap_mirror(const struct vm *vm, u64 class);
/* The VM's name of a class, which the caller frees, or NULL. */
char *heap_class_name(const struct vm *vm, u64 class);
bool heap_class_is_named(const struct vm *vm, u64 class, const char *name);

u64 heap_class_of(const struct vm *vm, u64 object);
size_t heap_reference_size(const struct vm *vm);

struct heap_array {
	u64 elements;
	u32 length;
};

struct heap_array heap_array(const struct vm *vm, u64 array, size_t element_size);

/* The object that a field of an object refers to, wherever a concurrent collector has moved it. */
u64 heap_reference(const struct vm *vm, u64 field);
/* The object that a field of the VM's refers to, through a handle if `is_handle`. */
u64 heap_root(const struct vm *vm, u64 field, bool is_handle);

/* Whether a collector may have moved the object without mending this reference to it yet. */
bool heap_is_outdated(const struct vm *vm, u64 field);

/* The offsets in a String. */
struct string_fields {
	u32 value, coder; /* JDK 8 has no coder */
};

/* A String as UTF-8, which the caller frees; NULL if it is empty or unreadable. */
char *heap_string(const struct vm *vm, const struct string_fields *fields, u64 string);

/*
 * Adds to the VM's tables the application's class loader and its parent, whose classes are never
 * unloaded. False until the VM has made them.
 */
bool heap_find_lasting_loaders(struct vm *vm);
