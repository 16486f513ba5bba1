/* What the CPython runtime has to recognise in machine code. Each architecture implements this. */
#pragma once

#include "cpython.h"
#include "runtime/common/reader.h"

#define CPYTHON_TRAMPOLINE_BYTES 16

/* Whether `id` looks like a value of pthread_self(). */
bool cpython_is_thread_id(struct reader *reader, u64 id);

/* Whether code begins with a trampoline of `-X perf` that cpython_leave_trampoline() knows. */
bool cpython_is_trampoline(const u8 code[CPYTHON_TRAMPOLINE_BYTES]);
/* Whether code begins with the stub of the JIT's traces. If so, it describes that in `jit`. */
bool cpython_read_jit_stub(const u8 code[CPYTHON_STUB_LIMIT], struct cpython_jit *jit);
