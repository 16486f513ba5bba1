/* The x86-64 instructions that the Ruby runtime looks for. */
#include <string.h>

#include "arch/x86_64/encoding.h"
#include "runtime/ruby/machine.h"

#define OPCODE_MOVZB 0xb6

void ruby_find_operands(const u8 *code, size_t size, u64 address, ruby_addresses *calls,
			ruby_addresses *variables)
{
	struct instruction in;

	for (size_t at = 0; at < size; at += in.size) {
		u64 variable = encoding_pc_relative_operand(code + at, size - at, address + at);

		in = instruction_decode(code + at, size - at, address + at);
		if (variable && variable % 8 == 0)
			vec_push(variables, variable);
		if ((in.operation == OP_CALL || in.operation == OP_JUMP) && in.target)
			vec_push(calls, in.target);
	}
}

struct ruby_getter ruby_read_getter(const u8 *code, size_t size, u64 address)
{
	struct ruby_getter getter = { 0 };
	struct encoding encoding;

	for (size_t at = 0; encoding_read(code + at, size - at, &encoding); at += encoding.size) {
		struct instruction in = instruction_decode(code + at, size - at, address + at);

		if (in.operation == OP_RETURN)
			return getter;
		if (!instruction_falls_through(&in))
			break;
		if (!getter.variable)
			getter.variable =
				encoding_pc_relative_operand(code + at, size - at, address + at);
		if (in.operation == OP_LOAD && in.from != REG_SP && in.from != REG_FP)
			getter.word = in.offset;
		if (encoding.map == MAP_0F && encoding.opcode == OPCODE_MOVZB &&
		    encoding.base != NO_REGISTER)
			getter.byte = encoding.displacement;
	}
	return (struct ruby_getter){ 0 };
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
