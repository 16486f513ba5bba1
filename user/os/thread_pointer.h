/* Finds a thread's thread pointer in its memory, where the kernel does not give the register. */
#pragma once

#include "os/memory.h"

/* `sp` is on the thread's stack. Gives 0 unless its libc is glibc or musl. */
u64 thread_pointer_find(const struct memory *memory, pid_t tid, pid_t inner_tid, u64 sp);
