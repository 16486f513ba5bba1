/* What an ELF file tells the dynamic linker: whether it is a program, and what it needs. */
#pragma once

#include "base/vec.h"
#include "object/object.h"

/* Names are kept as hashes, since they are only compared. */
struct linkage {
	bool is_program;
	u64 name; /* by which other files need it */
	VEC(u64) needs;
};

void object_read_linkage(struct object *object, struct linkage *out);
bool linkage_needs(const struct linkage *linkage, const char *name);
void linkage_deinit(struct linkage *linkage);
