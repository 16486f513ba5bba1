/* Finds out what this kernel's uprobes can do, by trying them on code of our own. */
#pragma once

#include "types.h"

/* Whether a probed vector instruction is accepted and run. False if that cannot be tried. */
bool uprobe_trial_of_vectors(void);

/* Nanoseconds for one hit, by what the kernel does with the probed instruction. */
struct trap_times {
	u64 emulated, stepped;
};

/* Measures them, which takes some tenths of a second. A failure gives 0. */
struct trap_times uprobe_trial_of_traps(void);
