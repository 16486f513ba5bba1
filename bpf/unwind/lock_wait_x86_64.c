// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Finds the constants of a futex call in x86-64 code. */
#include "unwind/lock_wait.h"

#define SETUP_BYTES 48 /* before a call, in which its arguments are set */
#define MOVE_BYTES 5   /* of `mov $CONSTANT, %REGISTER` */
#define MOVE_TO_EDX 0xba
#define MOVE_TO_ECX 0xb9
#define MOVE_TO_EDI 0xbf

ASSERT_SHORT_LOOP(SETUP_BYTES);

STEP int is_set_before(struct walk *w, u64 pc, u64 opcode, u64 constant)
{
	u64 last_bytes = 0;

	if (!w || !env_read(w, pc - SETUP_BYTES, w->scratch, SETUP_BYTES))
		return false;
	for (u64 i = 0; i < SETUP_BYTES; i++) {
		last_bytes = last_bytes >> 8 | (u64)((const u8 *)w->scratch)[i]
						       << 8 * (MOVE_BYTES - 1);
		if (last_bytes == (constant << 8 | opcode))
			return true;
	}
	return false;
}

/* The call is an instruction of the lock's own code, or else that code calls libc's syscall(). */
STEP int futex_value_is_constant(struct walk *w, u64 value)
{
	if (!w)
		return false;
	if (is_set_before(w, w->frames[0].address, MOVE_TO_EDX, value))
		return true;
	return w->at.depth > 1 && is_set_before(w, w->frames[1].address, MOVE_TO_ECX, value) &&
	       is_set_before(w, w->frames[1].address, MOVE_TO_EDI, SYSCALL_FUTEX);
}
