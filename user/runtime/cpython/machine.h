/* What the CPython runtime has to recognise in machine code. Each architecture implements this. */
#pragma once

#include "types.h"

#define CPYTHON_TRAMPOLINE_BYTES 16

/* Whether code begins with a trampoline of `-X perf` that keeps no frame pointer, as in 3.12. */
bool cpython_is_trampoline(const u8 code[CPYTHON_TRAMPOLINE_BYTES]);
