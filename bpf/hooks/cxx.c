// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * Reads the argument of _Unwind_RaiseException(), through which every throw and rethrow passes. In
 * libstdc++'s unwind-cxx.h and libc++abi's cxa_exception.h alike, it lies in this block:
 *
 *   | type_info * | ... | _Unwind_Exception | the thrown object |
 *   -80                 0                   32
 */
#include "arch/calls.h"
#include "cxx_hooks.h"
#include "hooks/hook.h"

#define TYPE_BEFORE_HEADER 80
#define HEADER_SIZE 32
#define TYPE_INFO_NAME 8 /* after the pointer to its virtual functions */

STEP int cxx_hook(struct slot *slot, u64 key UNUSED)
{
	u64 header, class, vendor, type, name;

	if (!slot)
		return false;
	header = slot->walk.at.regs[CALL_ARGUMENT(0)];
	class = read_user_word(header);
	vendor = class & ~(u64)CXX_CLASS_DEPENDENT;
	/* Rust's panics and other languages' exceptions come this way too. */
	if (vendor != CXX_CLASS_GNU && vendor != CXX_CLASS_LLVM)
		return false;
	type = read_user_word(header - TYPE_BEFORE_HEADER);
	/* In that place, libstdc++ has the object that was thrown first. */
	if (class == (CXX_CLASS_GNU | CXX_CLASS_DEPENDENT))
		type = read_user_word(type - HEADER_SIZE - TYPE_BEFORE_HEADER);
	name = read_user_word(type + TYPE_INFO_NAME);
	if (!name)
		hook_leave_class_to_host(slot, type + TYPE_INFO_NAME, CXX_AT_POINTER_TO_NAME);
	else if (!hook_set_class_string(slot, name))
		hook_leave_class_to_host(slot, name, CXX_AT_NAME);
	slot->sample.weight = 1;
	return true;
}
