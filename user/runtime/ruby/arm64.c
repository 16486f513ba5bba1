/* The arm64 instructions that the Ruby runtime looks for. */
#include "arch/instruction.h"
#include "runtime/ruby/machine.h"

void ruby_find_operands(const u8 *code, size_t size, u64 address, ruby_addresses *calls,
			ruby_addresses *variables UNUSED)
{
	struct instruction in;

	for (size_t at = 0; at < size; at += in.size) {
		in = instruction_decode(code + at, size - at, address + at);
		if ((in.operation == OP_CALL || in.operation == OP_JUMP) && in.target)
			vec_push(calls, in.target);
	}
}

struct ruby_getter ruby_read_getter(const u8 *code UNUSED, size_t size UNUSED, u64 address UNUSED)
{
	return (struct ruby_getter){ 0 };
}

bool ruby_is_yjit_start(const u8 code[RUBY_YJIT_START_BYTES] UNUSED)
{
	return false;
}
