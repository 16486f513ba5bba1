/* Whether the offsets of a release fit the Ruby that runs. */
#pragma once

#include "runtime/ruby/heap.h"

/* A class or module that every Ruby has. */
struct ruby_builtin {
	const char *qualifier; /* "Kernel#" */
	u64 variable;	       /* the address of rb_mKernel */
};

/*
 * Tries the offsets on the built-in methods of a live process, since a patch release or a vendor
 * may have moved one. NULL if they fit, or else what did not.
 */
const char *ruby_check_builtin(const struct ruby_heap *heap, const struct ruby_builtin *builtin);
