/* What a script costs the kernel's verifier. */
#pragma once

#include "types.h"

/*
 * Loads a script of one block, with the steps of all runtimes, and attaches nothing. Its probe
 * must need no file and no tracefs. Logs failures.
 */
int script_verified_instructions(const char *text, u32 *count);
