/* The names of allocators' functions, and what each does with its arguments. */
#pragma once

#include "allocator_place.h"

/* The sets of functions that an allocator can have, as bits. */
enum allocator_interface {
	INTERFACE_C = 1 << 0,
	INTERFACE_MAPPINGS = 1 << 1,
	INTERFACE_OPERATORS = 1 << 2,
	INTERFACE_JEMALLOC = 1 << 3,
	INTERFACE_TCMALLOC = 1 << 4,
	INTERFACE_MIMALLOC = 1 << 5,
	INTERFACE_TEXTS = 1 << 6,
};

/* `name` is without the allocator's prefix. False if none of these interfaces has it. */
bool allocator_name_signature(const char *name, u32 interfaces, struct allocator_signature *out);
