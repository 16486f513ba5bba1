/* The VM's ring of threads: their names, and the way from a thread to its J9VMThread. */
#pragma once

#include "runtime/openj9/vm.h"

/* Learns from any one thread how all get from their thread pointer to their J9VMThread. */
bool j9_find_thread_slots(struct j9 *vm);
/* The Java name of a thread, which the caller frees, or NULL. */
char *j9_thread_name(const struct j9 *vm, pid_t inner_tid);
