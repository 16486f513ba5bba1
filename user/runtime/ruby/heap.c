#include "runtime/ruby/heap.h"

#include "base/cleanup.h"
#include "base/symbol.h"

#define RUBY_VARIABLE_LIMIT 1024
#define EMBEDDED_STRING_LIMIT 1024

static u64 ruby_uint(const struct ruby_heap *heap, u64 address, size_t size)
{
	return reader_uint(heap->reader, address, size);
}

static bool ruby_id_is(const struct ruby_heap *heap, u64 id, const char *name)
{
	AUTO_FREE char *text = ruby_read_id(heap, id);

	return text && strcmp(text, name) == 0;
}

#include "ruby_objects.h"

char *ruby_read_string(const struct ruby_heap *heap, u64 string)
{
	char text[SYMBOL_NAME_LIMIT];
	struct ruby_string head;
	size_t size;

	if (reader_read(heap->reader, string, &head, sizeof(head)) ||
	    (head.flags & RUBY_TYPE_MASK) != RUBY_TYPE_STRING)
		return NULL;
	if (head.flags & RUBY_STRING_NOT_EMBEDDED) {
		size = MIN(head.length, sizeof(text));
		return reader_read(heap->reader, head.text, text, size) ? NULL : xdup(text, size);
	}
	if (reader_string(heap->reader, string + heap->at->string_embedded, text,
			  EMBEDDED_STRING_LIMIT))
		return NULL;
	return xdup_string(text);
}

char *ruby_read_path(const struct ruby_heap *heap, u64 path)
{
	return ruby_read_string(heap, ruby_path_string(heap, path));
}

char *ruby_read_id(const struct ruby_heap *heap, u64 id)
{
	return ruby_read_string(heap, ruby_id_string(heap, id));
}

u64 ruby_method_table(const struct ruby_heap *heap, u64 class)
{
	return ruby_class_member(heap, class, heap->at->class_methods);
}

char *ruby_read_qualifier(const struct ruby_heap *heap, u64 owner)
{
	u64 object = ruby_attached_object(heap, owner);
	AUTO_FREE char *path = ruby_read_string(heap, ruby_class_path(heap, object));

	/* A class within an anonymous one has an address in its path. */
	return path && path[0] != '#' ? xformat("%s%c", path, object == owner ? '#' : '.') : NULL;
}
