// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Recognises where a compiled method is in its frame's life, by the arm64 code around the pc. */
#include "unwind/hotspot_running.h"

#define INSTRUCTION_SIZE 4

#define RET 0xd65f03c0
#define PACIAZ 0xd503231f
#define AUTIAZ 0xd503239f
#define STR_XZR_AT_X9 0xf900013f
#define CMP_SP_X8 0xeb2863ff
#define PUSH_RECORD 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */
/* These have an operand in the bits that the mask after them leaves out. */
#define SUB_X9_SP 0xd10003e9
#define SUB_SP_SP 0xd10003ff
#define SUM_MASK 0xff8003ff
#define STORE_RECORD 0xa9007bfd /* stp x29, x30, [sp, #N] */
#define PAIR_MASK 0xffc07fff
#define BL 0x94000000
#define BL_MASK 0xfc000000

/* The instructions around the pc, in `w->scratch`. */
#define LOOK_BACK 1
#define LOOK_AHEAD 4

ASSERT_SHORT_LOOP(LOOK_AHEAD);

INLINE u32 instruction_at(const struct walk *w, s64 distance)
{
	return hotspot_scratch(w, (LOOK_BACK + distance) * INSTRUCTION_SIZE);
}

/* Code whose caller's x29 and return address are in their registers, `words` below its caller. */
INLINE bool set_partial_frame(struct hotspot_site *site, s16 words)
{
	site->rule = (struct hotspot_rule){
		.how[HOTSPOT_RETURN_ADDRESS] = HOTSPOT_IS | REG_LR,
		.how[HOTSPOT_CALLER_SP] = HOTSPOT_IS | REG_SP,
		.words[HOTSPOT_CALLER_SP] = words,
		.how[HOTSPOT_CALLER_FP] = HOTSPOT_IS | REG_FP,
	};
	site->flags = SITE_EXACT | SITE_UNRULED | HOTSPOT_ROW_PARTIAL;
	return true;
}

INLINE bool match_prologue(struct walk *w, struct hotspot_site *site)
{
	u32 code = instruction_at(w, 0);

	if ((code & PAIR_MASK) == STORE_RECORD)
		return set_partial_frame(site, site->rule.words[HOTSPOT_CALLER_SP]);
	/* A large frame pushes its record first, and makes room afterwards. */
	if ((code & SUM_MASK) == SUB_SP_SP)
		return (instruction_at(w, 1) & PAIR_MASK) == STORE_RECORD &&
		       set_partial_frame(site, 0);
	return ((code & SUM_MASK) == SUB_X9_SP || code == STR_XZR_AT_X9 || code == PACIAZ ||
		code == PUSH_RECORD) &&
	       set_partial_frame(site, 0);
}

/* Whether the frame is gone, and the method is about to check for a safepoint and return. */
INLINE bool is_leaving(const struct walk *w)
{
	/* From `autiaz; ldr x8, [x28, #N]; cmp sp, x8; b.hi poll; ret`. */
	for (s64 to_return = 1; to_return <= LOOK_AHEAD; to_return++) {
		if (instruction_at(w, to_return) == RET &&
		    instruction_at(w, to_return - 2) == CMP_SP_X8)
			return to_return < LOOK_AHEAD || instruction_at(w, 0) == AUTIAZ;
	}
	return instruction_at(w, 0) == RET;
}

/* Code in a method's body can push. So its frame counts as whole if a call of it is on record. */
INLINE bool is_called_directly(struct walk *w, const struct hotspot_site *site,
			       const struct hotspot_landmarks *at)
{
	u64 pc, target;
	u32 call;

	if (!hotspot_read_return(w, walk_sp(w) + site->rule.words[HOTSPOT_RETURN_ADDRESS] * 8LL,
				 &pc))
		return false;
	call = hotspot_word(w, pc - INSTRUCTION_SIZE);
	/* Its low 26 bits are a signed number of instructions. */
	target = pc - INSTRUCTION_SIZE + ((s64)((u64)call << 38) >> 36);
	return (call & BL_MASK) == BL && target - at->start <= at->entry - at->start;
}

/*
 * For a running method with no layout yet, the common shapes, which C1 and C2 share:
 *
 *   entry:  nop; sub x9, sp, #N; str xzr, [x9]; sub sp, sp, #N; stp x29, x30, [sp, #N]
 *   exit:   ldp x29, x30, [sp, #N]; add sp, sp, #N; ldr x8, [x28, #N]; cmp sp, x8; b.hi poll; ret
 *
 * False if only the host can tell. The blob's header is in `w->scratch`.
 */
STEP int hotspot_match_running(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	struct hotspot_landmarks at;
	struct hotspot_site *site;

	if (!vm)
		return false;
	site = hotspot_site_of(w);
	if (!hotspot_read_landmarks(w, vm, &at) ||
	    !env_read(w, w->at.pc - LOOK_BACK * INSTRUCTION_SIZE, w->scratch,
		      (LOOK_BACK + 1 + LOOK_AHEAD) * INSTRUCTION_SIZE))
		return false;
	if (w->at.pc <= at.entry)
		return set_partial_frame(site, 0);
	if (w->at.pc < at.complete)
		return match_prologue(w, site);
	if (is_leaving(w))
		return set_partial_frame(site, 0);
	return hotspot_cannot_ask_host(w) || is_called_directly(w, site, &at);
}
