// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0
/*
 * OpenJ9's interpreter notes its frame and its method with two stores, at each call and return.
 * Between them, the method is paired with another's frame. Its name then differs from the one that
 * the frame's caller has invoked.
 */
#include "unwind/openj9_step.h"

/* The bytecodes from invokevirtual to invokeinterface have an index in the constant pool. */
#define FIRST_INVOKE 182
#define INVOKE_COUNT 4
/* A J9ROMMethodRef is the index of its class, and then a link to its name and signature. */
#define METHOD_REF_SIZE 8
#define METHOD_REF_NAME 4

/* The first six characters of names, as little-endian numbers. These call any method directly. */
#define LINK_TO 0x6f546b6e696cULL
#define INVOKE 0x656b6f766e69ULL /* invokeBasic */

/* Links in a ROM class are relative to their own address. */
INLINE u64 follow(struct walk *w, u64 link)
{
	return link + (s32)openj9_word(w, link);
}

/* A J9UTF8's length, and up to six of its characters above that; 0 if it cannot be read. */
STEP u64 openj9_name_start(struct walk *w, u64 name_and_signature)
{
	u64 name, word;

	if (!w)
		return 0;
	name = follow(w, name_and_signature);
	word = name == name_and_signature ? 0 : openj9_word(w, name);
	return (u16)word < 6 ? word & ((1ULL << 8 * (2 + (word & 7))) - 1) : word;
}

STEP int openj9_contradicts_caller(struct walk *w, u64 bytecodes, u64 bp)
{
	const struct openj9_tables *vm = w ? openj9_tables_of(w) : NULL;
	u64 code, pool, reference, invoked, running;

	if (!vm)
		return false;
	code = openj9_word(w, openj9_slot(w, FRAME_PC(bp)));
	if ((u8)(code - FIRST_INVOKE) >= INVOKE_COUNT)
		return false;
	pool = openj9_word(w, openj9_slot(w, FRAME_LITERALS(bp)) + vm->at.method_pool);
	reference = openj9_word(w, (pool & ~OPENJ9_POOL_TAGS) + OPENJ9_POOL_ROM_POOL) +
		    (u16)(code >> 8) * METHOD_REF_SIZE;
	invoked = openj9_name_start(w, follow(w, reference + METHOD_REF_NAME));
	running = openj9_name_start(w, bytecodes - vm->rom_method_size);
	return invoked && running && invoked != running && invoked >> 16 != LINK_TO &&
	       invoked >> 16 != INVOKE;
}
