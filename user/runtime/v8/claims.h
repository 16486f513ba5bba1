/*
 * Finds which code of a process is V8's: its builtins, the pages of its heap that hold code, and
 * WebAssembly. Other anonymous code is left to whoever made it.
 */
#pragma once

#include "runtime/common/reader.h"
#include "runtime/v8/builtins.h"
#include "runtime/v8/wasm_code.h"
#include "target/process.h"

/* What is known of one anonymous mapping. */
struct v8_region {
	u64 start, end;
	u64 own_start, own_end; /* V8's part of it; equal if it has none */
	bool is_wasm;
	u32 looks_left; /* 0 once that is settled */
};

/* Set the first group of members, and leave the others zero. */
struct v8_claims {
	struct process *process;
	struct reader *reader;
	const struct shared_file *file; /* that holds V8 */
	const struct v8_builtins *builtins;
	struct wasm_engine *wasm;

	/* For short calls, an isolate maps or copies the builtins next to its own code. */
	VEC(u64) copies;
	range_list builtin_ranges;
	VEC(struct v8_region) regions; /* by address */
	wasm_space_list wasm_spaces;
	u32 mappings_seen;
	u32 wasm_looks_left; /* a space is listed only some time after it is mapped */
	bool unsettled;	     /* some region needs another look */
};

void v8_claims_deinit(struct v8_claims *claims);
size_t v8_claims_memory(const struct v8_claims *claims);

/*
 * Looks at new and unsettled mappings, and claims V8's code again if that has changed. `pc` is
 * where a walk was deferred, or 0.
 */
void v8_claims_update(struct v8_claims *claims, u64 pc);
/* The offset of an address in any copy of the builtins, or -1. */
s64 v8_builtin_offset(const struct v8_claims *claims, u64 address);
