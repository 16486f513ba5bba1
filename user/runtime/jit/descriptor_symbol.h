/* Finds GDB's JIT descriptor in a file, once however many processes map that. */
#pragma once

#include "target/file_cache.h"

#define JIT_DESCRIPTOR_SYMBOL "__jit_debug_descriptor"

/*
 * The descriptor's address in a file that has an object, or 0. Only processes with JIT memory ask,
 * so most files are never searched.
 */
u64 descriptor_symbol_find(struct shared_file *file);
