/* The tables in which a JVM describes its own data to debuggers: fields, types and constants. */
#pragma once

#include "base/hashmap.h"
#include "object/object.h"
#include "os/memory.h"

struct vmstructs {
	struct hashmap values; /* by the hash of a name */
	const char *missing;   /* the first name that vmstructs_need() did not find */
};

/* -EAGAIN while the library's initialisers have not run, -ENOENT if it has no such tables. */
int vmstructs_init(struct vmstructs *tables, struct object *library, u64 bias,
		   const struct memory *memory);
void vmstructs_deinit(struct vmstructs *tables);

/*
 * `Type::field` gives an offset, or for a static field its address; `sizeof Type` a size; and a
 * constant's name its value. Of several names with `|` between them, the first that is there
 * counts.
 */
bool vmstructs_find(const struct vmstructs *tables, const char *names, u64 *value);
bool vmstructs_has(const struct vmstructs *tables, const char *names);
/* 0 if it is not there. */
u64 vmstructs_get(const struct vmstructs *tables, const char *names);
/* The same, and sets `missing`, which borrows `names`. */
u64 vmstructs_need(struct vmstructs *tables, const char *names);

/* The value of a -XX flag of `size` bytes, or `fallback` if this VM has no such flag. */
u64 vmstructs_flag(const struct vmstructs *tables, const struct memory *memory, const char *name,
		   size_t size, u64 fallback);
