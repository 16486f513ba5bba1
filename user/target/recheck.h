/*
 * Compares a process's known mappings with those in /proc, where records cannot tell: the kernel
 * has none for unmapping, and drops others when their ring is full.
 */
#pragma once

#include "target/process.h"

/* Whether it holds a file that it may unmap, such as a library from dlopen(), or a copy of one. */
bool process_may_unload(const struct process *process);
/* Retires the mappings of such files that are gone. True if there were any. */
bool process_drop_unloaded(struct process *process);

struct record_gap {
	u64 since;
	u64 until;	   /* 0 for up to now */
	bool same_program; /* it is certain that no exec was among the lost records */
};

/*
 * Reads the mappings anew after records were lost. During the gap, only code that cannot have been
 * unloaded counts as known. Returns the gap's end.
 */
u64 process_recover(struct process *process, struct record_gap gap);
