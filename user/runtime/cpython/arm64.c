/* The arm64 instructions that the CPython runtime looks for. */
#include "runtime/cpython/machine.h"

/* Every trampoline keeps a frame pointer here. */
bool cpython_is_trampoline(const u8 code[CPYTHON_TRAMPOLINE_BYTES] UNUSED)
{
	return false;
}

bool cpython_read_jit_stub(const u8 code[CPYTHON_STUB_LIMIT] UNUSED, struct cpython_jit *jit UNUSED)
{
	return false;
}
