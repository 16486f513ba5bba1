/*
 * Plans a uretprobe that replaces no return address. The kernel's own does replace it, which kills
 * a program that throws through the call, moves or switches its stack, or reads that address.
 */
#pragma once

#include "kernel/probe_peers.h"
#include "kernel/uprobes.h"

/* Of the places at which the calls of one function can end. */
#define RETURN_POINT_LIMIT 4096

struct return_plan {
	struct uprobe entry;
	/* Both lists are empty for a function that never returns. */
	uprobe_list returns; /* its return instructions, and those of the functions that it
				tail-calls */
	uprobe_list
		callers; /* where it returns to; only if some of those instructions are unknown */
	u64 guard;	 /* the flags of call_guard.h that hold at all these places */
	size_t extent;	 /* larger than that of any function that this one tail-calls */
};

/*
 * Finds where the calls of the function at `start` end. If that cannot be done, it returns why, as
 * in "it ...", in a message that the caller frees. `plan` starts as zeros, and needs freeing either
 * way.
 */
char *return_plan_make(struct return_plan *plan, struct probe_peers *peers, struct probe_file *file,
		       u64 start);
void return_plan_deinit(struct return_plan *plan);

/* The program gets `site` in its cookie, and must ask the guard before it runs its block. */
int return_plan_attach(const struct return_plan *plan, struct uprobes *uprobes,
		       const struct bpf_program *program, u32 site);
