#include "runtime/v8/heap.h"

#include "base/text.h"

#define BYTES_LIMIT (8 << 20)
#define TYPES_LIMIT 256

#define PIECE_UNITS 8192
#define ROPE_DEPTH_LIMIT 64
#define ROPE_PARTS_LIMIT 4096

void v8_heap_deinit(struct v8_heap *heap)
{
	hashmap_deinit(&heap->types);
}

u64 v8_field(const struct v8_heap *heap, u64 object, s64 offset)
{
	return V8_IS_OBJECT(object) ? reader_u64(heap->reader, object - V8_TAG + offset) : 0;
}

u64 v8_element(const struct v8_heap *heap, u64 array, s64 index)
{
	if (index < 0 || index >= V8_SMI(v8_field(heap, array, heap->build->at.array_length)))
		return 0;
	return v8_field(heap, array, heap->build->at.array_data + index * 8) & ~(u64)V8_WEAK_BIT;
}

int v8_map_type(struct v8_heap *heap, u64 map)
{
	const struct hashmap_entry *known = hashmap_find(&heap->types, map);
	u16 type;

	if (known)
		return (int)known->value;
	if (!V8_IS_OBJECT(map) ||
	    reader_read(heap->reader, map - V8_TAG + heap->build->at.map_type, &type, sizeof(type)))
		return -1;
	if (heap->types.count < TYPES_LIMIT &&
	    (type < V8_FIRST_NONSTRING || type == heap->build->type.shared ||
	     type == heap->build->type.script || type == heap->build->type.scope_info ||
	     type == heap->build->type.bytecode || type == heap->build->type.code))
		hashmap_put(&heap->types, map)->value = type;
	return type;
}

int v8_type(struct v8_heap *heap, u64 object)
{
	u64 map = v8_field(heap, object, 0);

	/* The collector leaves the new address in the first word, and the others as they were. */
	if (map && !(map & V8_TAG))
		map = v8_field(heap, map + V8_TAG, 0);
	return v8_map_type(heap, map);
}

bool v8_is(struct v8_heap *heap, u64 object, int type)
{
	return type >= 0 && v8_type(heap, object) == type;
}

u32 v8_script_id(struct v8_heap *heap, u64 script)
{
	if (!v8_is(heap, script, heap->build->type.script))
		return 0;
	return V8_SMI(v8_field(heap, script, V8_SCRIPT_ID(heap->build)));
}

struct v8_bytes v8_read_bytes(const struct v8_heap *heap, u64 array, int offset)
{
	u64 length = v8_field(heap, array, heap->build->at.array_length);
	struct v8_bytes bytes = { .cursor.failed = true };
	size_t size = length >> 32;

	if (!V8_IS_OBJECT(array) || (u32)length || size > BYTES_LIMIT)
		return bytes;
	bytes.data = xcalloc(size + 1, 1);
	if (!size || reader_read(heap->reader, array - V8_TAG + offset, bytes.data, size) == 0)
		bytes.cursor = cursor_over(bytes.data, size);
	return bytes;
}

struct string_visit {
	struct v8_heap *heap;
	void (*visit)(void *arg, const u16 *units, size_t count);
	void *arg;
	u32 parts;
};

static u32 length_of(const struct v8_heap *heap, u64 string)
{
	if (!V8_IS_OBJECT(string))
		return 0;
	return reader_u32(heap->reader, string - V8_TAG + heap->build->at.string_length);
}

static bool visit_flat(const struct string_visit *v, u64 address, size_t width, u64 from, u64 to)
{
	AUTO_FREE u16 *units = xcalloc(MIN(to - from, PIECE_UNITS), sizeof(u16));

	for (size_t count; from < to; from += count) {
		count = MIN(to - from, PIECE_UNITS);
		if (reader_read(v->heap->reader, address + from * width, units, count * width)) {
			v->heap->reader->failed = true;
			return false;
		}
		for (size_t i = count; width == 1 && i--;)
			units[i] = ((const u8 *)units)[i];
		v->visit(v->arg, units, count);
	}
	return true;
}

// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it
static bool visit_part(struct string_visit *v, u64 string, u64 from, u64 to, int depth)
{
	struct v8_heap *heap = v->heap;
	const typeof(heap->build->at) *at = &heap->build->at;
	u32 type = v8_type(heap, string);
	size_t width = type & V8_STRING_ONE_BYTE ? 1 : 2;
	u64 first, split;

	if (from >= to)
		return type < V8_FIRST_NONSTRING;
	if (type >= V8_FIRST_NONSTRING || depth > ROPE_DEPTH_LIMIT || ++v->parts > ROPE_PARTS_LIMIT)
		return false;
	switch (type & V8_STRING_SHAPE) {
	case V8_SEQUENTIAL:
		return visit_flat(v, string - V8_TAG + at->string_chars, width, from, to);
	case V8_EXTERNAL:
		/* The resource's data is noted in the word after it. */
		return !(type & V8_STRING_UNCACHED) &&
		       visit_flat(v, v8_field(heap, string, at->string_resource + 8), width, from,
				  to);
	case V8_THIN:
		return visit_part(v, v8_field(heap, string, at->thin_actual), from, to, depth + 1);
	case V8_SLICED:
		split = v8_field(heap, string, at->sliced_offset) >> 32;
		return visit_part(v, v8_field(heap, string, at->sliced_parent), from + split,
				  to + split, depth + 1);
	case V8_CONS:
		first = v8_field(heap, string, at->cons_first);
		split = length_of(heap, first);
		return visit_part(v, first, from, MIN(to, split), depth + 1) &&
		       visit_part(v, v8_field(heap, string, at->cons_second),
				  MAX(from, split) - split, MAX(to, split) - split, depth + 1);
	default:
		return false;
	}
}

bool v8_visit_string(struct v8_heap *heap, u64 string, u32 limit,
		     void (*visit)(void *arg, const u16 *units, size_t count), void *arg)
{
	u32 length = length_of(heap, string);

	return visit_part(&(struct string_visit){ heap, visit, arg, 0 }, string, 0,
			  MIN(length, limit), 0);
}

typedef VEC(u16) unit_list;

static void collect(void *arg, const u16 *units, size_t count)
{
	memcpy(vec_extend((unit_list *)arg, count), units, count * sizeof(*units));
}

char *v8_read_string(struct v8_heap *heap, u64 string)
{
	AUTO_VEC unit_list units = { 0 };

	if (!v8_visit_string(heap, string, SYMBOL_NAME_LIMIT, collect, &units))
		return NULL;
	return text_from_units(units.items, units.count, sizeof(u16));
}
