/* Decodes a deoptimisation point's translation: the interpreter frames that the code stands for. */
#pragma once

#include "base/cursor.h"
#include "runtime/v8/build.h"

struct v8_translated {
	s64 bytecode_offset;
	s64 literal; /* the index of its SharedFunctionInfo among the code's literals */
};

/* The frames of the translation at the cursor, outermost first; 0 if it is damaged or too deep. */
size_t v8_translate(const struct v8_build *build, struct cursor bytes, struct v8_translated *out,
		    size_t limit);
