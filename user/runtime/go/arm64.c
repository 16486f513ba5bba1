/* The arm64 instructions that the Go runtime looks for. */
#include "runtime/go/machine.h"

struct go_variables go_find_variables(const struct go_code *code UNUSED)
{
	return (struct go_variables){ 0 };
}

u32 go_find_stored_member(const struct go_code *code UNUSED)
{
	return 0;
}

struct go_tls go_find_tls(const struct go_code *code UNUSED)
{
	return (struct go_tls){ 0 };
}

bool go_may_change(const u8 *code UNUSED, size_t size UNUSED, u64 address UNUSED,
		   u64 variable UNUSED)
{
	return true;
}

u64 go_constant_argument(const u8 *code UNUSED, size_t size UNUSED, u64 address UNUSED,
			 u64 return_address UNUSED, u32 index UNUSED)
{
	return 0;
}

u64 go_callee(const u8 *code UNUSED, size_t size UNUSED, u64 address UNUSED,
	      u64 return_address UNUSED)
{
	return 0;
}
