/* The x86-64 instructions that the Ruby runtime looks for. */
#include "base/cursor.h"
#include "runtime/ruby/machine.h"

#define CALL 0xe8
#define JMP 0xe9
#define MODRM_MASK 0xc7
#define MODRM_RIP 0x05

/* Takes all that looks like an operand of 32 bits relative to rip. */
void ruby_find_operands(const u8 *code, size_t size, u64 address, ruby_addresses *calls,
			ruby_addresses *variables)
{
	for (size_t i = 0; i + 5 <= size; i++) {
		u64 target = address + i + 5 + (s32)uint_at(code, size, i + 1, 4);

		if ((code[i] & MODRM_MASK) == MODRM_RIP && target % 8 == 0)
			vec_push(variables, target);
		if (code[i] == CALL || code[i] == JMP)
			vec_push(calls, target);
	}
}

/* It begins with an entry, which saves r13, r12 and rbx, or in 3.1 with the matching exit. */
bool ruby_is_yjit_start(const u8 code[RUBY_YJIT_START_BYTES])
{
	static const char *const starts[] = {
		"\x41\x55\x41\x54\x53",
		"\x55\x48\x89\xe5\x55\x41\x55\x41\x54\x53", /* --yjit-perf */
		"\x5b\x41\x5c\x41\x5d\xc3",
	};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		if (memcmp(code, starts[i], strlen(starts[i])) == 0)
			return true;
	}
	return false;
}
