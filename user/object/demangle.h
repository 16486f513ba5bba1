/* From a linker's name to the one in the source. */
#pragma once

#include <stdbool.h>

/*
 * A C++ or Rust name without parameters or hash, or else the name itself; and in either case
 * without the suffixes of a compiler's clones, such as ".cold" or ".isra.0". The caller frees it.
 */
char *demangle(const char *name);
/* The same with the parameters of a C++ function. */
char *demangle_signature(const char *name);
/* Whether it has such a suffix. */
bool is_clone_name(const char *name);
