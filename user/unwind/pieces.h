/* A sparse copy of an address space. `struct pieces pieces = { 0 };` is empty. */
#pragma once

#include "base/vec.h"
#include "os/memory.h"

struct piece {
	u64 start, size;
	u8 *bytes;
};

struct pieces {
	VEC(struct piece) sorted; /* none touches another */
	VEC(u8 *) blocks;	  /* which hold the bytes of the small ones */
	size_t room;		  /* in the last block */
};

void pieces_deinit(struct pieces *pieces);
/* Later bytes replace earlier ones. */
void pieces_add(struct pieces *pieces, u64 address, const void *bytes, size_t size);
/* The bytes in place, or NULL unless all are there. */
const void *pieces_find(const struct pieces *pieces, u64 address, size_t size);

/* A `source` for struct memory, whose `arg` is the pieces. */
int pieces_source(void *pieces, u64 address, void *out, size_t size);

/* The bytes that they hold. */
size_t pieces_size(const struct pieces *pieces);

/* Memory in which copies from an earlier moment hide what is there now. */
struct patched_memory {
	const struct memory *now;
	const struct pieces *copies;
};

/* It reads through `patched`, which must outlive it. */
struct memory patched_memory_reader(struct patched_memory *patched);
