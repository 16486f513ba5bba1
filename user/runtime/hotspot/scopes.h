/* Which methods are inlined at an instruction of compiled code, and at which of their bytecodes. */
#pragma once

#include "runtime/hotspot/vm.h"

#define MAX_SCOPES 128

/* Copies of an nmethod's parts. */
struct debug_info {
	const struct vm *vm;
	struct cursor pcs;    /* PcDescs, by rising offset in `text` */
	struct cursor scopes; /* each: the offset of its caller's, a method's index, and a bci */
	struct cursor text;
};

/* The outermost method comes first. */
struct scopes {
	u32 count;
	struct scope {
		u32 method;
		s32 bci;
	} at[MAX_SCOPES];
};

/* The PcDescs that have scopes. */
u32 scopes_count_places(const struct debug_info *info);

/* Those of the first PcDesc at or after `offset`. One describes the code that ends at it. */
void scopes_ending_at(const struct debug_info *info, u32 offset, struct scopes *out);

/*
 * For a running instruction, where only calls and polls have PcDescs. The next one in memory may be
 * on a path that is not taken, so this gives what is common to all that the code can reach first.
 */
void scopes_ahead_of(const struct debug_info *info, u32 offset, struct scopes *out);
