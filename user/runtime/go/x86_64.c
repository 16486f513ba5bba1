/* The x86-64 instructions that the Go runtime looks for. */
#include "arch/x86_64/encoding.h"
#include "go.h"
#include "runtime/go/machine.h"

#define OPCODE_MOVE_CONSTANT 0xc7

struct go_variables go_find_variables(const struct go_code *code)
{
	struct go_variables found = { 0 };
	struct encoding encoding;

	for (size_t at = 0, count = 0; count < GO_VARIABLE_LIMIT &&
				       encoding_read(code->bytes + at, code->size - at, &encoding);
	     at += encoding.size) {
		u64 variable = encoding_pc_relative_operand(code->bytes + at, code->size - at,
							    code->address + at);

		if (variable && variable % 8 == 0)
			found.addresses[count++] = variable;
	}
	return found;
}

u32 go_find_stored_member(const struct go_code *code)
{
	struct instruction in;
	u32 member = 0;

	for (size_t at = 0; at < code->size; at += in.size) {
		in = instruction_decode(code->bytes + at, code->size - at, code->address + at);
		/* A write barrier stores to the first words of its buffer. */
		if (in.operation == OP_STORE && in.to != REG_SP && in.offset > GO_SAVED_SELF)
			member = in.offset;
	}
	return member;
}

/*
 * A program has `mov %fs:OFFSET, %rax`. A PIE first moves the offset to a register, and a library
 * loads it from the GOT.
 */
struct go_tls go_find_tls(const struct go_code *code)
{
	struct encoding encoding, before = { 0 };

	for (size_t at = 0; encoding_read(code->bytes + at, code->size - at, &encoding);
	     at += encoding.size, before = encoding) {
		if (!encoding.has_segment)
			continue;
		if (encoding.is_absolute)
			return (struct go_tls){ .offset = encoding.displacement };
		if (before.is_pc_relative)
			return (struct go_tls){ .slot = code->address + at + before.displacement };
		if (before.opcode == OPCODE_MOVE_CONSTANT)
			return (struct go_tls){ .offset = before.immediate };
		break;
	}
	return (struct go_tls){ 0 };
}
