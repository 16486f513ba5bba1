/* The arm64 instructions that the V8 runtime looks for. */
#include "arch/arm64/encoding.h"
#include "base/cursor.h"
#include "object/constants.h"
#include "runtime/v8/machine.h"

#define BUILTIN_ALIGNMENT 32
#define INTERPRETER_ENTRY_SIZE 512
#define EXIT_SIZE A64_SIZE /* a `bl` */

#define IS_LOAD(word) (((word)&0xbfc00000) == 0xb9400000)	  /* ldr wt or xt, [xn, #N] */
#define IS_LDUR_FROM_X1(word) (((word)&0xffe00fe0) == 0xf8400020) /* ldur xt, [x1, #N] */
#define RELOAD_BYTECODE 0xf85e03b4 /* ldur x20, [x29, #V8_FP_BYTECODE] */

/* It is an `adrp`, and then an `add` or a load. In a library, that may load from the GOT. */
u64 v8_getter_variable(struct object *object, const u8 *code, size_t size, u64 address)
{
	size_t first = a64_marks_entry(a64_word(code, size, 0));
	u32 page = a64_word(code, size, first), use = a64_word(code, size, first + 1);
	u64 variable = a64_relative_address(page, address + first * A64_SIZE);

	if (!a64_is_adrp(page) || A64_RN(use) != A64_RD(page))
		return 0;
	if (a64_is_add_constant(use))
		return variable + a64_bits(use, 10, 12);
	if (!IS_LOAD(use))
		return 0;
	variable += a64_bits(use, 10, 12) << a64_bits(use, 30, 2);
	if (object_section_holds(object, ".got", variable) &&
	    object_read(object, variable, &variable, sizeof(variable)))
		return 0;
	return variable;
}

bool v8_is_builtin_start(const u8 *builtins, size_t offset)
{
	return offset % BUILTIN_ALIGNMENT == 0 &&
	       (!offset || a64_word(builtins, offset, offset / A64_SIZE - 1) == V8_PADDING);
}

/* Whether the code begins with a load from the tagged object in x1, at this offset. */
static bool loads_from_function(const u8 *code, size_t size, int offset)
{
	u32 word = a64_word(code, size, a64_marks_entry(a64_word(code, size, 0)));

	return IS_LDUR_FROM_X1(word) && a64_signed_bits(word, 12, 9) == offset - V8_TAG;
}

/* The interpreter's entry first loads the function's SharedFunctionInfo, and ends in a dispatch. */
const char *v8_check_interpreter(const struct v8_build *build, const u8 *builtins, size_t size)
{
	static const u32 pattern[] = { (u32)V8_DISPATCH, V8_DISPATCH >> 32, RELOAD_BYTECODE };
	const u8 *dispatch = memmem(builtins, size, pattern, sizeof(pattern));
	size_t end = dispatch ? (size_t)(dispatch - builtins) : 0;

	if (!dispatch)
		return "the interpreter's frame";
	for (size_t at = end; at && end - at < INTERPRETER_ENTRY_SIZE; at--) {
		if (v8_is_builtin_start(builtins, at) &&
		    loads_from_function(builtins + at, end - at, build->at.function_shared))
			return NULL;
	}
	return "JSFunction";
}

s64 v8_exit_number(s64 distance)
{
	return distance / EXIT_SIZE;
}

s64 v8_exit_of_branch(const u8 *code, s64 size, s64 offset)
{
	s64 target;

	if (offset % A64_SIZE)
		return -1;
	target = offset + v8_branch_distance(a64_word(code, size, offset / A64_SIZE)) - size;
	return target >= 0 ? target / EXIT_SIZE : -1;
}

/* A slot is `ldr x16, [pc + 8]; br x16` and an address (wasm/jump-table-assembler.cc). */
u64 v8_first_far_jump(const u8 *code, size_t size)
{
	static const u32 jump[] = { V8_FAR_JUMP_LOAD, V8_FAR_JUMP };
	const u8 *slot = memmem(code, size, jump, sizeof(jump));

	return slot ? uint_at(code, size, slot - code + sizeof(jump), sizeof(u64)) : 0;
}
