/* The host's view of the kernel's table for `-e leak`, which include/held_table.h lays out. */
#pragma once

#include "base/hashmap.h"
#include "held_table.h"
#include "kernel/kernel.h"
#include "os/process_list.h"

struct bpf_object;

/* It starts zeroed. */
struct held_blocks {
	struct held_counts *counts;
	struct held_bucket *buckets;
	struct held_group *groups;
	size_t bucket_count;
	int processes_fd;
	struct bpf_link *followers[3];
	u64 abandoned;	   /* the kernel's count, when blocks were last removed */
	u64 removed_exits; /* processes whose blocks were removed because they had exited */
};

/* Before the object is loaded. `places` is a power of two, or 0 for a run without `-e leak`. */
void held_blocks_size_maps(struct bpf_object *object, size_t places);

/* From here on the kernel fills the table. */
int held_blocks_init(struct held_blocks *table, const struct kernel *kernel, size_t places);
void held_blocks_deinit(struct held_blocks *table);

enum held_state {
	BLOCK_FREED,
	BLOCK_IN_REALLOC, /* or freed by one */
	BLOCK_HELD,
};

/* For a number without HELD_MAPPING. */
enum held_state held_blocks_state(const struct held_blocks *table, u64 number);
/* Gives each held mapping an entry: its number, and how many of its bytes are still mapped. */
void held_blocks_list_mappings(const struct held_blocks *table, struct hashmap *out);
/*
 * Removes the blocks of the processes that are HELD_ABANDONED, and of those that exited before that
 * time and are not in `spared`.
 */
void held_blocks_remove_gone(struct held_blocks *table, u64 exited_before, const pid_list *spared);
/* Whether a third of the room for blocks, for mappings or for processes is taken. */
bool held_blocks_are_crowded(const struct held_blocks *table);
