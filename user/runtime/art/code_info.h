/*
 * Reads the CodeInfo that ART 11 keeps for each compiled method (runtime/stack_map.h): for each
 * call in the code, the bytecode that it stands for and the methods that are inlined there.
 */
#pragma once

#include <stdint.h>

#include "runtime/common/reader.h"

#define CODE_INLINING_LIMIT 64
#define NO_DEX_PC UINT32_MAX

/* One method at a place in compiled code. */
struct code_scope {
	u32 dex_pc; /* in units of 16 bits, or NO_DEX_PC */
	/* An inlined method is given by one of these. The index is in the outer method's dex file.
	 */
	u32 method_index;
	u64 method;
};

struct code_place {
	bool is_baseline;
	bool is_bare_stub; /* of a @CriticalNative method, which has no Java frame */
	u32 scope_count;
	struct code_scope scopes[CODE_INLINING_LIMIT]; /* the compiled method itself comes first */
};

/*
 * Describes the return address at `offset` in the code whose CodeInfo is at `address`. For 0, and
 * where there is no stack map, that is the method alone with no dex pc. False if it is no CodeInfo.
 */
bool code_info_read(struct reader *reader, u64 address, u32 offset, struct code_place *out);
