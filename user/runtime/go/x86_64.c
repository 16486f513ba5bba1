/* The x86-64 instructions that the Go runtime looks for. */
#include <string.h>

#include "arch/x86_64/encoding.h"
#include "go.h"
#include "go_hooks.h"
#include "runtime/go/jumps.h"
#include "runtime/go/machine.h"

#define OPCODE_EXCHANGE 0x87
#define OPCODE_STORE 0x89
#define OPCODE_LOAD_ADDRESS 0x8d
#define OPCODE_MOVE_CONSTANT 0xc7
#define DIRECT_CALL_SIZE 5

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

/* A program is too large to decode. This looks for an opcode, an operand byte and a displacement.
 */
bool go_may_change(const u8 *code, size_t size, u64 address, u64 variable)
{
	for (size_t at = 0; at + 6 <= size; at++) {
		u8 opcode = code[at];
		s32 displacement;
		u64 named;

		memcpy(&displacement, code + at + 2, sizeof(displacement));
		named = address + at + 6 + displacement;
		if (named == variable && (opcode == OPCODE_STORE || opcode == OPCODE_EXCHANGE ||
					  opcode == OPCODE_LOAD_ADDRESS))
			return true;
		if (named + sizeof(u32) == variable && opcode == OPCODE_MOVE_CONSTANT)
			return true;
	}
	return false;
}

static bool overwrites(const struct instruction *in, const struct encoding *encoding, u8 reg)
{
	return in->operation == OP_CALL || !instruction_falls_through(in) ||
	       encoding_written_registers(encoding) >> reg & 1;
}

u64 go_constant_argument(const u8 *code, size_t size, u64 address, u64 return_address, u32 index)
{
	u64 constant = 0, loaded_at = 0;
	struct encoding encoding;

	for (size_t at = 0; address + at + DIRECT_CALL_SIZE < return_address; at += encoding.size) {
		struct instruction in = instruction_decode(code + at, size - at, address + at);

		if (!encoding_read(code + at, size - at, &encoding))
			return 0;
		if (!overwrites(&in, &encoding, GO_ARGUMENT(index)))
			continue;
		loaded_at = in.address;
		constant = encoding.map == MAP_PLAIN && encoding.opcode == OPCODE_LOAD_ADDRESS
				   ? encoding_pc_relative_operand(code + at, size - at, in.address)
				   : 0;
	}
	return jumps_between(code, size, address, loaded_at, return_address) ? 0 : constant;
}

u64 go_callee(const u8 *code, size_t size, u64 address, u64 return_address)
{
	u64 at = return_address - DIRECT_CALL_SIZE - address;
	struct instruction in;

	if (at >= size)
		return 0;
	in = instruction_decode(code + at, size - at, address + at);
	return in.operation == OP_CALL && in.size == DIRECT_CALL_SIZE ? in.target : 0;
}

void go_set_link(struct registers *registers UNUSED, u64 link UNUSED)
{
}
