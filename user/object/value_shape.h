/* What calling conventions ask of a type: the numbers that it is made of, and how C++ copies it. */
#pragma once

#include "object/debug_type.h"

#define SHAPE_SCALAR_LIMIT 32

struct scalar {
	u32 offset, size;
	bool is_float;
};

struct value_shape {
	/* The first ones, in the order of the source. A complex number is two. */
	struct scalar scalars[SHAPE_SCALAR_LIMIT];
	u32 count;
	bool has_more;
	u32 alignment;
	bool is_packed;		/* a number lies at an offset that is no multiple of its size */
	bool has_long_array;	/* of more than one element */
	bool is_copied_by_code; /* a C++ class that is not trivial for the purpose of calls */
	bool is_uncertain;	/* none of the above can be relied on, but for the last */
};

struct value_shape value_shape_of(const struct debug_type *type);
