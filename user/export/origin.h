/* Guesses, from names and paths, how near a frame is to the code that the user wrote. */
#pragma once

#include "profile/profile.h"

/* The innermost frame of the highest origin in a stack is the one that a user can act on. */
enum origin {
	ORIGIN_NONE,	       /* the kernel, or a marker */
	ORIGIN_SYSTEM,	       /* libc, or the standard library of C++, Go or Rust */
	ORIGIN_NATIVE_LIBRARY, /* another installed library, or a runtime */
	ORIGIN_NATIVE_PROGRAM,
	ORIGIN_STANDARD_LIBRARY, /* of a managed language */
	ORIGIN_PACKAGE,		 /* installed by a package manager, or a well-known framework */
	ORIGIN_PROGRAM,
};

enum origin frame_origin(const struct symbol *frame);
/*
 * The same for a frame of `profile`. Among allocations, a wrapper such as xmalloc() counts as part
 * of the system, since its caller is the one that wants the memory.
 */
enum origin frame_origin_in(const struct profile *profile, u32 frame);

static inline bool origin_is_own(enum origin origin)
{
	return origin == ORIGIN_PROGRAM || origin == ORIGIN_NATIVE_PROGRAM;
}
