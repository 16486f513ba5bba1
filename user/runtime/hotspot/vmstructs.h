/* The tables in which a JVM describes its own data to debuggers: fields, types and constants. */
#pragma once

#include "base/hashmap.h"
#include "object/object.h"
#include "runtime/common/reader.h"

struct vmstructs {
	struct hashmap values; /* by the hash of a name */
	const char *missing;   /* the first name that vmstructs_need() did not find */
};

/* The variables that lead to those tables, at their addresses in the library. */
struct vmstructs_exports {
	struct vmstructs_table_exports {
		u64 entries, stride, name_at;
	} fields, types, constants;
	u64 field_name_at, field_is_static_at, field_offset_at, field_address_at;
	u64 type_size_at, constant_value_at;
};

/* False if the library lacks any of them. */
bool vmstructs_find_exports(struct object *library, struct vmstructs_exports *out);

/* -EAGAIN while the library's initialisers have not run. */
int vmstructs_init(struct vmstructs *tables, const struct vmstructs_exports *exports, u64 bias,
		   struct reader *reader);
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
u64 vmstructs_flag(const struct vmstructs *tables, struct reader *reader, const char *name,
		   size_t size, u64 fallback);
