/* Finds out what this kernel's uprobes can do, by trying them on code of our own. */
#pragma once

#include "types.h"

/* Whether a probed vector instruction is accepted and run. False if that cannot be tried. */
bool uprobe_trial_of_vectors(void);
