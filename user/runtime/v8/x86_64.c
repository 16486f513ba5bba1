/* The x86-64 instructions that the V8 runtime looks for. */
#include "arch/x86_64/encoding.h"
#include "base/cursor.h"
#include "runtime/v8/machine.h"

#define INT3 0xcc
#define BUILTIN_ALIGNMENT 32
#define INTERPRETER_ENTRY_SIZE 512
#define EXIT_SIZE 4
#define BRANCH_SIZE 6

/* It is `mov eax, ADDRESS`, or a `lea` or `mov` relative to rip. */
u64 v8_getter_variable(struct object *object UNUSED, const u8 *code, size_t size, u64 address)
{
	struct instruction in;

	for (size_t at = 0; at < size; at += in.size) {
		u64 variable = encoding_pc_relative_operand(code + at, size - at, address + at);

		in = instruction_decode(code + at, size - at, address + at);
		if (in.writes == 1U << REG_AX && (variable || in.target))
			return variable ?: in.target;
	}
	return 0;
}

bool v8_is_builtin_start(const u8 *builtins, size_t offset)
{
	return offset % BUILTIN_ALIGNMENT == 0 && (!offset || builtins[offset - 1] == INT3);
}

/* Whether the code loads a whole register from the tagged object in rdi, at this offset. */
static bool loads_from_function(const u8 *code, size_t size, int offset)
{
	struct instruction in;

	for (size_t at = 0; at < size; at += in.size) {
		in = instruction_decode(code + at, size - at, at);
		if (in.operation == OP_LOAD && in.from == REG_DI)
			return in.offset == offset - V8_TAG;
	}
	return false;
}

/* The interpreter's entry first loads the function's SharedFunctionInfo, and ends in a dispatch. */
const char *v8_check_interpreter(const struct v8_build *build, const u8 *builtins, size_t size)
{
	/* After the dispatch: mov r12, [rbp + V8_FP_BYTECODE] */
	static const u8 reload[] = { 0x4c, 0x8b, 0x65, (u8)V8_FP_BYTECODE };
	const u64 pattern = V8_DISPATCH;
	const u8 *dispatch = memmem(builtins, size, &pattern, V8_DISPATCH_SIZE);
	size_t end = dispatch ? (size_t)(dispatch - builtins) : size;

	if (size - end < V8_DISPATCH_SIZE + sizeof(reload) ||
	    memcmp(builtins + end + V8_DISPATCH_SIZE, reload, sizeof(reload)) != 0)
		return "the interpreter's frame";
	for (size_t at = end; at && end - at < INTERPRETER_ENTRY_SIZE; at--) {
		if (v8_is_builtin_start(builtins, at) &&
		    loads_from_function(builtins + at, MIN(end - at, 64),
					build->at.function_shared))
			return NULL;
	}
	return "JSFunction";
}

s64 v8_exit_number(s64 distance)
{
	return distance / EXIT_SIZE;
}

/* The branch is a `jcc` with a distance of 32 bits. Its opcode rules out most offsets quickly. */
s64 v8_exit_of_branch(const u8 *code, s64 size, s64 offset)
{
	s64 target;

	if (offset + BRANCH_SIZE > size || code[offset] != 0x0f || code[offset + 1] >> 4 != 8)
		return -1;
	target = (s64)instruction_decode(code + offset, BRANCH_SIZE, offset).target - size;
	return target >= 0 && target % EXIT_SIZE == 0 ? target / EXIT_SIZE : -1;
}

/* A slot is `jmp [rip + 2]`, two bytes of nop and an address (wasm/jump-table-assembler.cc). */
u64 v8_first_far_jump(const u8 *code, size_t size)
{
	static const u8 jump[] = { 0xff, 0x25, 0x02, 0x00, 0x00, 0x00, 0x66, 0x90 };
	const u8 *slot = memmem(code, size, jump, sizeof(jump));

	return slot ? uint_at(code, size, slot - code + sizeof(jump), sizeof(u64)) : 0;
}
