/* The types, containers and attributes of Python objects in a running process. */
#pragma once

#include "base/hashmap.h"
#include "base/vec.h"
#include "runtime/cpython/heap.h"
#include "runtime/cpython/layout.h"

/* What an object is an instance of. */
enum cpython_class {
	CLASS_OTHER,
	CLASS_INT,
	CLASS_DICT,
	CLASS_SET,
	CLASS_LIST,
	CLASS_TUPLE,
	CLASS_MODULE,
	CLASS_FUNCTION,
	CLASS_BUILTIN_FUNCTION,
	CLASS_METHOD,
	CLASS_PARTIAL,
	CLASS_COROUTINE,
	CLASS_GENERATOR,       /* also an asynchronous one */
	CLASS_AWAIT_WRAPPER,   /* passes an await on to its first member */
	CLASS_FUTURE_ITERATOR, /* what a coroutine holds while it awaits a future */
	CLASS_FUTURE,
	CLASS_GATHERING_FUTURE,
	CLASS_TASK,
	CLASS_DUMMY_THREAD, /* threading's stand-in for a thread that it has not started */
};

struct cpython_type {
	enum cpython_class class;
	u32 base_size; /* of an instance of the base class that gave `class` */
};

/* Set the first two members, and leave the others zero. */
struct cpython_objects {
	const struct cpython_heap *heap;
	const struct cpython_release *release;
	struct hashmap types;
};

void cpython_objects_deinit(struct cpython_objects *objects);

/* A word of the process, or 0. */
static inline u64 cpython_peek(const struct cpython_objects *objects, u64 address)
{
	return reader_u64(objects->heap->reader, address);
}

/* Where an object's own members begin, behind the header that all objects have. */
static inline u64 cpython_body(const struct cpython_objects *objects, u64 object)
{
	return object + objects->heap->layout->at.object_type + sizeof(u64);
}

/* One of those members, where they all are words. */
static inline u64 cpython_member(const struct cpython_objects *objects, u64 object, u32 index)
{
	return cpython_peek(objects, cpython_body(objects, object) + index * sizeof(u64));
}

struct cpython_type cpython_type_of(struct cpython_objects *objects, u64 object);

static inline enum cpython_class cpython_class_of(struct cpython_objects *objects, u64 object)
{
	return cpython_type_of(objects, object).class;
}

/* False unless the object is an int from 0 to 2^60. */
bool cpython_read_int(struct cpython_objects *objects, u64 object, u64 *out);

typedef VEC(u64) cpython_list;

static inline bool cpython_list_has(const cpython_list *list, u64 object)
{
	vec_for_each(item, list) {
		if (*item == object)
			return true;
	}
	return false;
}

/* Appends the last `limit` items of a tuple or a list, or those in the first slots of a set. */
void cpython_read_items(struct cpython_objects *objects, u64 container, size_t limit,
			cpython_list *out);

/* The hash table of a set. */
struct cpython_set {
	u64 table, slot_count;
};

struct cpython_set cpython_read_set(struct cpython_objects *objects, u64 set);
/* Appends the items in `count` slots from `first` on. */
void cpython_read_slots(struct cpython_objects *objects, struct cpython_set set, u64 first,
			u64 count, cpython_list *out);

/* Appends the values of a dict, up to `limit`. */
void cpython_read_values(struct cpython_objects *objects, u64 dict, size_t limit,
			 cpython_list *out);

/* A key or an attribute's name. Python interns those, so the string's address is remembered. */
struct cpython_name {
	const char *text;
	u64 string;
};

/* These give the value, or 0. A module's attributes are its variables. */
u64 cpython_dict_get(struct cpython_objects *objects, u64 dict, struct cpython_name *key);
u64 cpython_attribute(struct cpython_objects *objects, u64 object, struct cpython_name *name);

/* The PyInterpreterState of the main interpreter, or 0. */
u64 cpython_main_interpreter(const struct cpython_objects *objects);

/* A module that may not have been imported yet. Set its name, and leave the rest zero. */
struct cpython_import {
	struct cpython_name name;
	u64 module;
	u64 module_count; /* at the last search */
	u64 search_at;	  /* the earliest time of the next one */
};

/* The module in the main interpreter, or 0. To ask often costs little. */
u64 cpython_find_module(struct cpython_objects *objects, struct cpython_import *import);
