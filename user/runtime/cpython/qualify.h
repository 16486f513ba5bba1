/*
 * Qualified names for 3.9 and 3.10, whose code objects know only their own. Functions know more,
 * but a frame does not lead to its function; so that is looked for in the frame's module.
 */
#pragma once

#include "base/hashmap.h"
#include "runtime/cpython/objects.h"

/* All zero is empty. */
struct cpython_qualifier {
	struct hashmap names;	 /* by a code object's address and hash */
	struct hashmap searched; /* for a module's globals, their version at the last search */
	size_t name_bytes;
};

void cpython_qualifier_deinit(struct cpython_qualifier *qualifier);
size_t cpython_qualifier_memory(const struct cpython_qualifier *qualifier);

/* Replaces the name in `code`, which is that of `frame`, if its function can be found. */
void cpython_qualify(struct cpython_qualifier *qualifier, struct cpython_objects *objects,
		     const struct frame *frame, struct cpython_code *code);
