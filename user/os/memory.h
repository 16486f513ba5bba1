/* Reads another process's memory, or a captured copy of it. It never writes. */
#pragma once

#include <sys/types.h>

#include "types.h"

struct memory {
	/* Stays with one address space, so a later exec or a reused pid reads nothing. */
	int fd;
	/* When set, it serves all reads: tests and replays use it. */
	int (*source)(void *arg, u64 address, void *out, size_t size);
	/* When set, it serves a read from a copy that holds all of it, and fails for any other. */
	int (*copies)(void *arg, u64 address, void *out, size_t size);
	/* When set, it sees every read that succeeds. */
	void (*observer)(void *arg, u64 address, const void *bytes, size_t size);
	void *arg;
};

/* On failure `memory` is still valid, and all reads fail. */
int memory_init(struct memory *memory, pid_t pid);
void memory_deinit(struct memory *memory);

/* All of `size` bytes, or a negative errno: -ESRCH once the process is gone. */
int memory_read(const struct memory *memory, u64 address, void *out, size_t size);
/* Whether the process has exited or called exec. */
bool memory_is_gone(const struct memory *memory);
/* An unsigned integer of 1 to 8 bytes; 0 where it cannot be read. */
u64 memory_uint(const struct memory *memory, u64 address, size_t size);
/* A copy with a NUL after it, which the caller frees; NULL if it is unreadable or over `limit`. */
void *memory_copy(const struct memory *memory, u64 address, u64 size, u64 limit);
/* A NUL-terminated string, cut to fit `size`; "" on failure. */
int memory_read_string(const struct memory *memory, u64 address, char *out, size_t size);

#define memory_u8(memory, address) ((u8)memory_uint(memory, address, 1))
#define memory_u16(memory, address) ((u16)memory_uint(memory, address, 2))
#define memory_u32(memory, address) ((u32)memory_uint(memory, address, 4))
#define memory_u64(memory, address) memory_uint(memory, address, 8)
