/* The x86-64 instructions that the CPython runtime looks for. */
#include "base/cursor.h"
#include "runtime/cpython/machine.h"

#define JMP 0xe9
#define JUMP_SIZE 5

/* Takes every `jmp` and `jcc` with a distance of 32 bits. */
void cpython_find_jumps(const u8 *code, size_t size, u64 address, address_list *out)
{
	for (size_t i = 0; i + JUMP_SIZE <= size; i++) {
		bool conditional = i && code[i - 1] == 0x0f && (code[i] & 0xf0) == 0x80;

		if (conditional || code[i] == JMP)
			vec_push(out, address + i + JUMP_SIZE + (s32)uint_at(code, size, i + 1, 4));
	}
}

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
