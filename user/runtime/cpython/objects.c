#include "runtime/cpython/objects.h"

#include "base/clock.h"

#define TYPE_LIMIT 4096 /* that are remembered */
#define BASE_LIMIT 32
#define KEY_LIMIT 65536
#define INTERPRETER_LIMIT 256
/* While a program imports, the search for a module takes one part in this many of the time. */
#define SEARCH_PARTS 50

#define TPFLAGS_INLINE_VALUES (1 << 2)
#define TPFLAGS_MANAGED_DICT (1 << 4)
#define DIGIT_BITS 30

/* Objects/dict-common.h of 3.9 and 3.10, and pycore_dict.h. Indices follow, and then entries. */
struct old_keys {
	u64 references, slot_count, lookup, usable, entry_count;
};

struct keys {
	u64 references;
	u8 log2_slot_count, log2_index_bytes, has_only_strings, unused[5];
	u64 usable, entry_count;
};

struct entry {
	u64 key, value;
};

typedef VEC(struct entry) entry_list;

static const struct {
	const char *name;
	enum cpython_class class;
} classes[] = {
	{ "int", CLASS_INT },
	{ "dict", CLASS_DICT },
	{ "set", CLASS_SET },
	{ "list", CLASS_LIST },
	{ "tuple", CLASS_TUPLE },
	{ "module", CLASS_MODULE },
	{ "function", CLASS_FUNCTION },
	{ "builtin_function_or_method", CLASS_BUILTIN_FUNCTION },
	{ "method", CLASS_METHOD },
	{ "functools.partial", CLASS_PARTIAL },
	{ "coroutine", CLASS_COROUTINE },
	{ "generator", CLASS_GENERATOR },
	{ "async_generator", CLASS_GENERATOR },
	{ "coroutine_wrapper", CLASS_AWAIT_WRAPPER },
	{ "async_generator_asend", CLASS_AWAIT_WRAPPER },
	{ "async_generator_athrow", CLASS_AWAIT_WRAPPER },
	{ "anext_awaitable", CLASS_AWAIT_WRAPPER },
	{ "_asyncio.FutureIter", CLASS_FUTURE_ITERATOR },
	{ "_asyncio.Future", CLASS_FUTURE },
	{ "_GatheringFuture", CLASS_GATHERING_FUTURE },
	{ "_asyncio.Task", CLASS_TASK },
	{ "_DummyThread", CLASS_DUMMY_THREAD },
};

void cpython_objects_deinit(struct cpython_objects *objects)
{
	hashmap_deinit(&objects->types);
}

/* What a type is by its own name, whatever its bases are. */
static enum cpython_class class_by_name(const struct cpython_objects *objects, u64 type)
{
	u64 text = cpython_peek(objects, type + objects->heap->layout->at.type_name);
	enum cpython_class class = CLASS_OTHER;
	char name[CPYTHON_TYPE_NAME_SIZE];

	reader_string(objects->heap->reader, text, name, sizeof(name));
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++) {
		if (strcmp(name, classes[i].name) == 0)
			class = classes[i].class;
	}
	/* Cython's have the same names, but no frame behind them. */
	if ((class == CLASS_COROUTINE || class == CLASS_GENERATOR) &&
	    !cpython_peek(objects, type + objects->release->heap.type_item_size))
		return CLASS_OTHER;
	return class;
}

struct cpython_type cpython_type_of(struct cpython_objects *objects, u64 object)
{
	const struct cpython_object_offsets *in = &objects->release->heap;
	u64 type =
		object ? cpython_peek(objects, object + objects->heap->layout->at.object_type) : 0;
	const struct hashmap_entry *known = hashmap_find(&objects->types, type);
	struct cpython_type found = { 0 };
	u64 base = type;

	if (known)
		return (struct cpython_type){ (u32)known->value, known->value >> 32 };
	for (int i = 0; base && !found.class && i < BASE_LIMIT; i++) {
		found.class = class_by_name(objects, base);
		found.base_size = cpython_peek(objects, base + in->type_size);
		base = cpython_peek(objects, base + in->type_base);
	}
	if (objects->types.count >= TYPE_LIMIT)
		hashmap_deinit(&objects->types);
	if (found.base_size)
		hashmap_put(&objects->types, type)->value =
			(u64)found.base_size << 32 | found.class;
	return found;
}

bool cpython_read_int(struct cpython_objects *objects, u64 object, u64 *out)
{
	u64 count, digits;

	if (cpython_class_of(objects, object) != CLASS_INT)
		return false;
	/* Since 3.12 three bits of sign and flags lie below the number of digits. */
	count = cpython_member(objects, object, 0) >> (objects->release->minor >= 12 ? 3 : 0);
	if (count > 2)
		return false;
	digits = count ? reader_uint(objects->heap->reader,
				     cpython_body(objects, object) + sizeof(u64),
				     count * sizeof(u32))
		       : 0;
	*out = digits >> 32 << DIGIT_BITS | (u32)digits;
	return true;
}

/* An array of words that the caller frees, or NULL. */
static u64 *copy_words(const struct cpython_objects *objects, u64 address, u64 count)
{
	return reader_copy(objects->heap->reader, address, count * sizeof(u64),
			   count * sizeof(u64));
}

struct cpython_set cpython_read_set(struct cpython_objects *objects, u64 set)
{
	const struct cpython_object_offsets *in = &objects->release->heap;
	u64 slot_count;

	if (cpython_class_of(objects, set) != CLASS_SET)
		return (struct cpython_set){ 0 };
	slot_count = cpython_peek(objects, set + in->set_mask) + 1;
	return (struct cpython_set){ cpython_peek(objects, set + in->set_table),
				     IS_POWER_OF_TWO(slot_count) ? slot_count : 0 };
}

void cpython_read_slots(struct cpython_objects *objects, struct cpython_set set, u64 first,
			u64 count, cpython_list *out)
{
	AUTO_FREE u64 *slots = NULL;

	count = MIN(count, set.slot_count - MIN(first, set.slot_count));
	slots = copy_words(objects, set.table + first * 2 * sizeof(u64), count * 2);
	/* A slot has an item and its hash, which is -1 once the item has been removed. */
	for (u64 i = 0; slots && i < count; i++) {
		if (slots[2 * i] && slots[2 * i + 1] != ~0ULL)
			vec_push(out, slots[2 * i]);
	}
}

void cpython_read_items(struct cpython_objects *objects, u64 container, size_t limit,
			cpython_list *out)
{
	const struct cpython_object_offsets *in = &objects->release->heap;
	enum cpython_class class = cpython_class_of(objects, container);
	AUTO_FREE u64 *items = NULL;
	u64 all, count, first;

	if (class == CLASS_SET)
		cpython_read_slots(objects, cpython_read_set(objects, container), 0, limit, out);
	if (class != CLASS_LIST && class != CLASS_TUPLE)
		return;
	first = class == CLASS_LIST ? cpython_peek(objects, container + in->list_items)
				    : container + in->tuple_items;
	all = cpython_peek(objects, container + objects->heap->layout->at.item_count);
	count = MIN(all, limit);
	items = copy_words(objects, first + (all - count) * sizeof(u64), count);
	if (items)
		memcpy(vec_extend(out, count), items, count * sizeof(u64));
}

/* The number of entries behind a dict's keys, where they begin, and the words of each. */
static u64 locate_entries(const struct cpython_objects *objects, u64 *address, u64 *words)
{
	struct old_keys old;
	struct keys keys;

	if (objects->release->minor >= 11) {
		if (reader_read(objects->heap->reader, *address, &keys, sizeof(keys)))
			return 0;
		*address += sizeof(keys) + (1ULL << keys.log2_index_bytes % 64);
		*words = keys.has_only_strings ? 2 : 3;
		return keys.entry_count;
	}
	if (reader_read(objects->heap->reader, *address, &old, sizeof(old)))
		return 0;
	*address += sizeof(old) + old.slot_count * (old.slot_count <= 0xff     ? 1
						    : old.slot_count <= 0xffff ? 2
									       : 4);
	*words = 3;
	return old.entry_count;
}

/*
 * Each entry ends with its key and its value. Keys that the instances of a class share have no
 * values; an instance has an array of them.
 */
static void read_entries(const struct cpython_objects *objects, u64 keys, size_t limit,
			 entry_list *out)
{
	u64 words = 0, count = locate_entries(objects, &keys, &words);
	AUTO_FREE u64 *entries = NULL;

	count = MIN(count, limit);
	entries = copy_words(objects, keys, count * words);
	for (u64 i = 1; entries && i <= count; i++)
		vec_push(out, { entries[i * words - 2], entries[i * words - 1] });
}

void cpython_read_values(struct cpython_objects *objects, u64 dict, size_t limit, cpython_list *out)
{
	AUTO_VEC entry_list entries = { 0 };

	read_entries(objects, cpython_peek(objects, dict + objects->release->heap.dict_keys), limit,
		     &entries);
	vec_for_each(entry, &entries) {
		if (entry->value)
			vec_push(out, entry->value);
	}
}

static bool has_text(const struct cpython_objects *objects, u64 string, const char *wanted)
{
	const struct cpython_offsets *at = &objects->heap->layout->at;
	AUTO_FREE char *text = NULL;

	if (string && cpython_peek(objects, string + at->string_length) == strlen(wanted))
		text = cpython_read_string(objects->heap, string);
	return text && strcmp(text, wanted) == 0;
}

static const struct entry *find_entry(const struct cpython_objects *objects,
				      const entry_list *entries, struct cpython_name *name)
{
	vec_for_each(entry, entries) {
		if (name->string && entry->key == name->string)
			return entry;
	}
	vec_for_each(entry, entries) {
		if (has_text(objects, entry->key, name->text)) {
			name->string = entry->key;
			return entry;
		}
	}
	return NULL;
}

/* `values` is 0 unless the keys are shared. */
static u64 look_up(const struct cpython_objects *objects, u64 keys, u64 values,
		   struct cpython_name *name)
{
	AUTO_VEC entry_list entries = { 0 };
	const struct entry *entry;

	read_entries(objects, keys, KEY_LIMIT, &entries);
	entry = find_entry(objects, &entries, name);
	if (!entry || !values)
		return entry ? entry->value : 0;
	return cpython_peek(objects, values + objects->release->heap.values_items +
					     (entry - entries.items) * sizeof(u64));
}

u64 cpython_dict_get(struct cpython_objects *objects, u64 dict, struct cpython_name *key)
{
	const struct cpython_object_offsets *in = &objects->release->heap;

	if (cpython_class_of(objects, dict) != CLASS_DICT)
		return 0;
	return look_up(objects, cpython_peek(objects, dict + in->dict_keys),
		       cpython_peek(objects, dict + in->dict_values), key);
}

u64 cpython_attribute(struct cpython_objects *objects, u64 object, struct cpython_name *name)
{
	const struct cpython_object_offsets *in = &objects->release->heap;
	u64 type, flags, dict, values = 0;

	if (!object)
		return 0;
	type = cpython_peek(objects, object + objects->heap->layout->at.object_type);
	flags = cpython_peek(objects, type + in->type_flags);
	if (!in->managed_dict || !(flags & TPFLAGS_MANAGED_DICT)) {
		s64 offset = (s64)cpython_peek(objects, type + in->type_dict_offset);

		dict = offset > 0 ? cpython_peek(objects, object + offset) : 0;
		return cpython_dict_get(objects, dict, name);
	}
	/* Until its dict is asked for, an instance has only values. See pycore_object.h. */
	dict = cpython_peek(objects, object - in->managed_dict);
	if (objects->release->minor == 11)
		values = cpython_peek(objects, object - in->managed_dict - sizeof(u64));
	else if (objects->release->minor == 12)
		values = dict & 1 ? dict + 1 : 0;
	else if (!dict && flags & TPFLAGS_INLINE_VALUES)
		values = object + cpython_peek(objects, type + in->type_size);
	if (!values)
		return cpython_dict_get(objects, dict, name);
	return look_up(objects, cpython_peek(objects, type + in->type_shared_keys), values, name);
}

/* The list has the newest first. */
u64 cpython_main_interpreter(const struct cpython_objects *objects)
{
	const struct cpython_layout *layout = objects->heap->layout;
	u64 next = cpython_peek(objects, layout->runtime + layout->at.runtime_interpreters);
	u64 last = 0;

	for (int i = 0; next && i < INTERPRETER_LIMIT; i++) {
		last = next;
		next = cpython_peek(objects, last + layout->at.interpreter_next);
	}
	return next ? 0 : last;
}

u64 cpython_find_module(struct cpython_objects *objects, struct cpython_import *import)
{
	u64 now = clock_now(), interpreter, modules, count;

	if (import->module || now < import->search_at)
		return import->module;
	interpreter = cpython_main_interpreter(objects);
	modules =
		cpython_peek(objects, interpreter + objects->heap->layout->at.interpreter_modules);
	count = cpython_peek(objects, modules + objects->release->heap.dict_count);
	if (count == import->module_count)
		return 0;
	import->module_count = count;
	import->module = cpython_dict_get(objects, modules, &import->name);
	if (cpython_class_of(objects, import->module) != CLASS_MODULE)
		import->module = 0;
	import->search_at = now + MIN((clock_now() - now) * SEARCH_PARTS, SECOND / 10);
	return import->module;
}
