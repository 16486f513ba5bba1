/*
 * On x86-64, fs_base points to libc's record of the thread. That begins with its own address, and
 * holds the thread's id.
 */
#include "os/thread_record.h"

/* Words of glibc's struct pthread (nptl/descr.h) and of musl's since 1.2.2 (pthread_impl.h). */
#define GLIBC_SELF 2
#define GLIBC_TID 90
#define MUSL_PREVIOUS 2
#define MUSL_NEXT 3
#define MUSL_TID 6

static bool is_the_record(const struct memory *memory, u64 address, pid_t inner_tid)
{
	if (memory_u64(memory, address + GLIBC_SELF * 8) == address &&
	    memory_u32(memory, address + GLIBC_TID * 8) == (u32)inner_tid)
		return true;
	return memory_u32(memory, address + MUSL_TID * 8) == (u32)inner_tid &&
	       memory_u64(memory, memory_u64(memory, address + MUSL_NEXT * 8) +
					  MUSL_PREVIOUS * 8) == address;
}

u64 thread_record_pointer(const struct memory *memory, u64 address, u64 word, pid_t inner_tid)
{
	return word == address && is_the_record(memory, address, inner_tid) ? address : 0;
}
