/* The x86-64 instructions that the CPython runtime looks for. */
#include <string.h>

#include "runtime/cpython/machine.h"

bool cpython_is_trampoline(const u8 code[CPYTHON_TRAMPOLINE_BYTES])
{
	static const u8 trampoline[] = {
		0x48, 0x83, 0xec, 0x08, /* sub rsp, 8 */
		0xff, 0xd1,		/* call rcx */
		0x48, 0x83, 0xc4, 0x08, /* add rsp, 8 */
		0xc3,			/* ret */
	};

	return memmem(code, CPYTHON_TRAMPOLINE_BYTES, trampoline, sizeof(trampoline));
}
