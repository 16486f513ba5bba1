/* For --jvm-debug-info: turns DebugNonSafepoints on in a running JVM, and off again. */
#pragma once

#include "runtime/hotspot/vm.h"

/* Gives a descriptor for debug_flag_restore(). It is -1 if the flag was on, or after a warning. */
int debug_flag_turn_on(const struct vm *vm);
/* Turns it off, and closes the descriptor. It does nothing for -1. */
void debug_flag_restore(const struct vm *vm, int fd);
