/* Recognises the record that glibc or musl keeps of a thread. Each architecture has its own file.
 */
#pragma once

#include "os/memory.h"

/*
 * `word` was read at `address`. If it is the word with which the record of this thread points to
 * itself, this gives the thread's thread pointer, and otherwise 0.
 */
u64 thread_record_pointer(const struct memory *memory, u64 address, u64 word, pid_t inner_tid);
