/* On arm64, the record of a thread ends where tpidr_el0 points, in glibc and in musl. */
#include "os/thread_record.h"

#include "arch/arm64/glibc_thread.h"

/* Offsets in musl's struct pthread since 1.2.2 (pthread_impl.h). It begins with its own address. */
#define MUSL_PREVIOUS 8
#define MUSL_NEXT 16
#define MUSL_TID 32
#define MUSL_SIZE 200

static u64 end_of_glibc_record(const struct memory *memory, u64 record)
{
	for (u64 size = GLIBC_LEAST_SIZE; size < GLIBC_SIZE_LIMIT; size += GLIBC_SIZE_STEP) {
		u64 table = memory_u64(memory, record + size);
		struct glibc_table_start start;

		if (table &&
		    !memory_read(memory, GLIBC_TABLE_START(table), &start, sizeof(start)) &&
		    glibc_table_fits(&start, record + size))
			return record + size;
	}
	return 0;
}

u64 thread_record_pointer(const struct memory *memory, u64 address, u64 word, pid_t inner_tid)
{
	u64 record = address - GLIBC_FIRST_KEYS_POINTER;

	if (word == record + GLIBC_FIRST_KEYS &&
	    memory_u32(memory, record + GLIBC_TID) == (u32)inner_tid)
		return end_of_glibc_record(memory, record);
	if (word == address && memory_u32(memory, address + MUSL_TID) == (u32)inner_tid &&
	    memory_u64(memory, memory_u64(memory, address + MUSL_NEXT) + MUSL_PREVIOUS) == address)
		return address + MUSL_SIZE;
	return 0;
}
