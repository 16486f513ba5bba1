// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Finds the constants of a futex call in arm64 code. */
#include "unwind/lock_wait.h"

#define SETUP_INSTRUCTIONS 16 /* before a call, in which its arguments are set */
#define IS_64_BITS_WIDE (1U << 31)
/* mov wREG, #CONSTANT */
#define MOVE_CONSTANT(reg, constant) (0x52800000 | (constant) << 5 | (reg))

ASSERT_SHORT_LOOP(SETUP_INSTRUCTIONS);

STEP int is_set_before(struct walk *w, u64 pc, u64 reg, u64 constant)
{
	const u64 size = SETUP_INSTRUCTIONS * sizeof(u32);

	if (!w || !env_read(w, pc - size, w->scratch, size))
		return false;
	for (u64 i = 0; i < SETUP_INSTRUCTIONS; i++) {
		if ((((const u32 *)w->scratch)[i] & ~IS_64_BITS_WIDE) ==
		    MOVE_CONSTANT(reg, constant))
			return true;
	}
	return false;
}

/* The call is an instruction of the lock's own code, or else that code calls libc's syscall(). */
STEP int futex_value_is_constant(struct walk *w, u64 value)
{
	if (!w)
		return false;
	if (is_set_before(w, w->frames[0].address, SYSCALL_ARGUMENT(2), value))
		return true;
	return w->at.depth > 1 && is_set_before(w, w->frames[1].address, CALL_ARGUMENT(3), value) &&
	       is_set_before(w, w->frames[1].address, CALL_ARGUMENT(0), SYSCALL_FUTEX);
}
