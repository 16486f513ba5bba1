/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * A return address that a uretprobe has replaced, as a deferred walk gets it. Where calls use a
 * link register, the kernel does not know in which word the function has saved that. So it cannot
 * mend the copy of the stack, and adds this to the copy instead, at an address that no memory has.
 */
#pragma once

#include "types.h"

#define REAL_RETURN_ADDRESS(caller_sp) ((caller_sp) | 1ULL << 62)

struct real_return {
	u64 trampoline, address;
};
