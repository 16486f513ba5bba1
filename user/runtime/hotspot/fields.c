#include "runtime/hotspot/fields.h"

#define MAX_SUPERCLASSES 64
#define MAX_KNOWN 4096

static const struct {
	const char *class, *name;
} declarations[] = {
#define X(field, class, name) { class, name },
	JAVA_FIELDS(X)
#undef X
};

void fields_deinit(struct fields *fields)
{
	hashmap_deinit(&fields->known);
}

void fields_refresh(struct fields *fields)
{
	u32 count = reader_u32(fields->vm->reader, fields->vm->tables.unload_count);

	if (count != fields->unload_count)
		hashmap_deinit(&fields->known);
	fields->unload_count = count;
}

static u32 find_offset(const struct vm *vm, u64 class, enum java_field field)
{
	bool is_subclass = false;
	u32 offset = 0;

	for (int i = 0; class && !offset && i < MAX_SUPERCLASSES; i++) {
		is_subclass =
			is_subclass || heap_class_is_named(vm, class, declarations[field].class);
		if (is_subclass)
			offset = heap_field_offset(vm, class, declarations[field].name);
		class = vm_pointer(vm, class, "Klass::_super");
	}
	return offset;
}

u64 field_address(struct fields *fields, u64 object, enum java_field field)
{
	struct reader *reader = fields->vm->reader;
	u64 class = object ? heap_class_of(fields->vm, object) : 0;
	u64 key = class * FIELD_COUNT + field;
	const struct hashmap_entry *entry = hashmap_find(&fields->known, key);
	u32 offset = entry ? entry->value : find_offset(fields->vm, class, field);

	if (!entry && !reader->failed) {
		if (fields->known.count >= MAX_KNOWN)
			hashmap_deinit(&fields->known);
		hashmap_put(&fields->known, key)->value = offset;
	}
	return offset ? object + offset : 0;
}

u64 field_number(struct fields *fields, u64 object, enum java_field field, size_t size)
{
	u64 address = field_address(fields, object, field);

	return address ? reader_uint(fields->vm->reader, address, size) : 0;
}

u64 field_object(struct fields *fields, u64 object, enum java_field field)
{
	u64 address = field_address(fields, object, field);

	return address ? heap_reference(fields->vm, address) : 0;
}

char *fields_text(struct fields *fields, u64 string)
{
	u64 value = field_address(fields, string, FIELD_STRING_VALUE);
	u64 coder = field_address(fields, string, FIELD_STRING_CODER) ?: string;

	if (!value)
		return NULL;
	return heap_string(fields->vm, &(struct string_fields){ value - string, coder - string },
			   string);
}

/* Latches and semaphores are built on the same class as locks, but never have an owner. */
bool fields_is_lock(struct fields *fields, u64 blocker)
{
	return field_address(fields, blocker, FIELD_MUTEX_OWNER) ||
	       field_address(fields, blocker, FIELD_READ_WRITE_OWNER) ||
	       field_address(fields, blocker, FIELD_STAMPED_STATE) ||
	       field_object(fields, blocker, FIELD_LOCK_OWNER);
}
