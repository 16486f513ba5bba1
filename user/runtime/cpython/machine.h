/* What the CPython runtime has to recognise in machine code. Each architecture implements this. */
#pragma once

#include "base/vec.h"

typedef VEC(u64) address_list;

/*
 * Appends the targets of the long jumps in `size` bytes of code that lie at `address`. Some may be
 * false: bytes that only look like a jump mostly point outside the file, and seldom to one place.
 */
void cpython_find_jumps(const u8 *code, size_t size, u64 address, address_list *out);

#define CPYTHON_TRAMPOLINE_BYTES 16

/* Whether code begins with a trampoline of `-X perf` that keeps no frame pointer, as in 3.12. */
bool cpython_is_trampoline(const u8 code[CPYTHON_TRAMPOLINE_BYTES]);
