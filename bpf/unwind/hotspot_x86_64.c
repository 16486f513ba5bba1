// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/* Recognises where a compiled method is in its frame's life, by the x86-64 code around the pc. */
#include "unwind/hotspot_running.h"

/* The first bytes of instructions, read as little-endian numbers. */
#define PUSH_RBP 0x55
#define POP_RBP 0x5d
#define RET 0xc3
#define CALL 0xe8
#define JA 0x870f
#define SUB_RSP_8_BITS 0xec8348
#define SUB_RSP_32_BITS 0xec8148
#define CMP_RSP_THREAD 0x3b49

/* Code that has nothing on the stack but its return address, and the caller's rbp if `pushed`. */
INLINE bool set_partial_frame(struct hotspot_site *site, bool pushed)
{
	hotspot_set_frame(site, pushed ? 2 : 1);
	if (!pushed) {
		site->rule.how[HOTSPOT_CALLER_FP] = HOTSPOT_IS | REG_FP;
		site->rule.words[HOTSPOT_CALLER_FP] = 0;
	}
	site->flags = SITE_EXACT | SITE_UNRULED | HOTSPOT_ROW_PARTIAL;
	return true;
}

/* After the xor that byte is 0, and only a 0 gets its top bit set by subtracting 1. */
INLINE bool has_byte(u64 word, u8 byte)
{
	word ^= byte * 0x0101010101010101ULL;
	return (word - 0x0101010101010101ULL) & ~word & 0x8080808080808080ULL;
}

/* Code in a method's body can push. So its frame counts as whole if a call of it is on record. */
INLINE bool is_called_directly(struct walk *w, const struct hotspot_site *site, u64 start,
			       u64 entry)
{
	u64 pc, call;

	if (!walk_stack(w, walk_sp(w) + site->rule.words[HOTSPOT_RETURN_ADDRESS] * 8LL, &pc))
		return false;
	call = hotspot_word(w, pc - 8);
	return (u8)(call >> 24) == CALL && pc + ((s64)call >> 32) - start <= entry - start;
}

/*
 * For a running method with no layout yet, the common shapes, which C1 and C2 share:
 *
 *   entry:  mov [rsp-N], eax; push rbp; sub rsp, N
 *   exit:   add rsp, N; pop rbp; cmp rsp, [r15+N]; ja poll; ret
 *
 * False if only the host can tell. The blob's header is in `w->scratch`.
 */
STEP int hotspot_match_running(struct walk *w)
{
	const struct hotspot_tables *vm = w ? hotspot_tables_of(w) : NULL;
	struct hotspot_site *site;
	struct hotspot_landmarks at;
	u64 before, code;

	if (!vm)
		return false;
	site = hotspot_site_of(w);
	if (!hotspot_read_landmarks(w, vm, &at))
		return false;
	before = hotspot_word(w, w->at.pc - 8);
	code = hotspot_word(w, w->at.pc);

	if (w->at.pc <= at.entry || (u8)code == RET)
		return set_partial_frame(site, false);
	if (w->at.pc < at.complete) {
		if ((u8)code == PUSH_RBP)
			return set_partial_frame(site, false);
		code &= 0xffffff;
		return before >> 56 == PUSH_RBP &&
		       (code == SUB_RSP_8_BITS || code == SUB_RSP_32_BITS) &&
		       set_partial_frame(site, true);
	}
	if ((u8)code == POP_RBP)
		return set_partial_frame(site, true);
	if (((u16)code == CMP_RSP_THREAD && before >> 56 == POP_RBP) ||
	    ((u16)code == JA && (u8)(code >> 48) == RET && has_byte(before, POP_RBP)))
		return set_partial_frame(site, false);
	if (hotspot_cannot_ask_host(w))
		return true;
	/* Other ways out leave a return address on top: a rethrow, an older or a taken poll. */
	if (!walk_stack(w, walk_sp(w), &code) || hotspot_is_code(vm, code))
		return false;
	return is_called_directly(w, site, at.start, at.entry);
}
