/*
 * On arm64, libc's record of a thread ends where tpidr_el0 points:
 *
 *   record            glibc's struct pthread, or musl's
 *   thread pointer    two words; in glibc the first points to the table of thread-local blocks
 *   ...               the blocks
 */
#include "os/thread_record.h"

/* Offsets in glibc's struct pthread (nptl/descr.h), whose size changes between versions. */
#define GLIBC_TID 208
#define GLIBC_FIRST_KEYS 272	     /* specific_1stblock */
#define GLIBC_FIRST_KEYS_POINTER 784 /* specific[0] */
#define GLIBC_LEAST_SIZE 1056
#define GLIBC_SIZE_LIMIT 4096
#define GLIBC_MODULE_LIMIT 65536

/* And in musl's since 1.2.2 (pthread_impl.h), which begins with its own address. */
#define MUSL_PREVIOUS 8
#define MUSL_NEXT 16
#define MUSL_TID 32
#define MUSL_SIZE 200

#define CONTROL_BLOCK_SIZE 16 /* those two words */
#define BLOCK_ALIGNMENT_LIMIT (64 << 10)

/* An entry of glibc's table. The one before the first has the number of modules instead. */
struct table_entry {
	u64 block, allocation;
};

/* The block of module 1 is the first after the thread pointer, and has no allocation of its own. */
static bool is_glibc_thread_pointer(const struct memory *memory, u64 address)
{
	u64 table = memory_u64(memory, address);
	struct table_entry entries[3];

	return table &&
	       !memory_read(memory, table - sizeof(entries[0]), entries, sizeof(entries)) &&
	       entries[0].block - 1 < GLIBC_MODULE_LIMIT && !entries[2].allocation &&
	       entries[2].block - address - CONTROL_BLOCK_SIZE < BLOCK_ALIGNMENT_LIMIT;
}

static u64 end_of_glibc_record(const struct memory *memory, u64 record)
{
	for (u64 size = GLIBC_LEAST_SIZE; size < GLIBC_SIZE_LIMIT; size += CONTROL_BLOCK_SIZE) {
		if (is_glibc_thread_pointer(memory, record + size))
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
