/* The arm64 instructions that the V8 runtime looks for. None is recognised yet. */
#include "runtime/v8/machine.h"

u64 v8_getter_variable(const u8 *code UNUSED, size_t size UNUSED, u64 address UNUSED)
{
	return 0;
}

bool v8_is_builtin_start(const u8 *builtins UNUSED, size_t offset)
{
	return !offset;
}

const char *v8_check_interpreter(const struct v8_build *build UNUSED, const u8 *builtins UNUSED,
				 size_t size UNUSED)
{
	return "the interpreter's frame";
}

s64 v8_exit_number(s64 distance)
{
	return distance / 4;
}

s64 v8_exit_of_branch(const u8 *code UNUSED, s64 size UNUSED, s64 offset UNUSED)
{
	return -1;
}

u64 v8_first_far_jump(const u8 *code UNUSED, size_t size UNUSED)
{
	return 0;
}
