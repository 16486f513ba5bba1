/*
 * Plans a uretprobe that replaces no return address. The kernel's own does replace it, which kills a
 * program that throws through the call, moves or switches its stack, or reads that address.
 */
#pragma once

#include "kernel/probe_peers.h"
#include "kernel/uprobes.h"

/* Of the places at which the calls of one function can end. */
#define RETURN_POINT_LIMIT 4096

struct return_plan {
	struct uprobe entry;
	struct uprobe *ends; /* none for a function that never returns */
	size_t end_count;
	u64 guard;     /* the flags of call_guard.h for those ends */
	size_t extent; /* larger than that of any function that this one tail-calls */
};

/*
 * Finds where the calls of the function at `start` end: at its return instructions and those of the
 * functions that it tail-calls, or else in its callers. The caller frees `out->ends`. If there is no
 * such plan, it returns why, as in "it ...", in a message that the caller frees.
 */
char *uprobe_plan_returns(struct probe_peers *peers, struct probe_file *file, u64 start,
			  struct return_plan *out);
