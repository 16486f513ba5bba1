/* Finds where a function returns to, for one whose own return instructions cannot all be found. */
#pragma once

#include "kernel/probe_peers.h"
#include "kernel/uprobes.h"

/*
 * Appends the instruction after each call of the function at `start`, and of every function that
 * tail-calls it, in all files that run with `file`. Returns NULL, or why there may be other
 * callers.
 */
const char *uprobe_find_callers(struct probe_peers *peers, struct probe_file *file, u64 start,
				uprobe_list *out);
