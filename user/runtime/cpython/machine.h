/* What the CPython runtime has to recognise in machine code. Each architecture implements this. */
#pragma once

#include "cpython.h"

#define CPYTHON_TRAMPOLINE_BYTES 16

/* Whether code begins with a trampoline of `-X perf` that keeps no frame pointer, as in 3.12. */
bool cpython_is_trampoline(const u8 code[CPYTHON_TRAMPOLINE_BYTES]);
/* Whether code begins with the stub of the JIT's traces. If so, it describes that in `jit`. */
bool cpython_read_jit_stub(const u8 code[CPYTHON_STUB_LIMIT], struct cpython_jit *jit);
