// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * The native frame of YJIT's code on arm64. All of that code runs in the one frame that its entry
 * made:
 *
 *   x29 + 8   return address in the interpreter
 *   x29       caller's x29
 *   ...       x19, x20 and x21; in a stub, all the others that are in use
 */
#include "unwind/ruby_step.h"

#define YJIT_FRAME_LIMIT 1024
#define MOV_FP_SP 0x910003fd /* mov x29, sp */

/* The return address in the record that x29 points to, or 0 if that is too far to be YJIT's. */
INLINE u64 recorded_return(struct walk *w, u64 *record)
{
	u64 pc;

	if (!walk_register(w, REG_FP, record) || *record - walk_sp(w) >= YJIT_FRAME_LIMIT ||
	    !walk_stack(w, frame_return_slot(*record), &pc))
		return 0;
	return walk_plain_address(w, pc);
}

STEP int ruby_leave_yjit(struct walk *w)
{
	const struct ruby_layout *layout = w ? ruby_layout_of(w) : NULL;
	u64 record = 0, link, pc;

	if (!layout)
		return 0;
	pc = recorded_return(w, &record);
	/*
	 * Any call from YJIT's code leaves an address of its own in the link register. So if that
	 * leads to the interpreter and x29's record does not, this is an entry or an exit.
	 */
	if (w->at.exact && walk_register(w, REG_LR, &link) && link != pc &&
	    ruby_in_interpreter(w, layout, link)) {
		bool has_pushed = (u32)walk_read_word(w, w->at.pc) == MOV_FP_SP;

		return walk_return(w, link, walk_sp(w) + has_pushed * FRAME_RECORD_SIZE);
	}
	if (!ruby_in_interpreter(w, layout, pc))
		return walk_stop(w, STOP_VM_STUB);
	env_note(w, record, "saved x29");
	env_note(w, frame_return_slot(record), "return address");
	walk_forget_registers(w, 1U << REG_X(19) | 1U << REG_X(20) | 1U << REG_X(21));
	walk_spill_register(w, REG_FP, record);
	return walk_return(w, pc, record + FRAME_RECORD_SIZE);
}
