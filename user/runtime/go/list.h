/* runtime.allgs, the list of all goroutines. It only grows, and its records are used again. */
#pragma once

#include "os/memory.h"
#include "runtime/go/program.h"

#define GO_LIST_BLOCK 64 /* entries that are read at once */
#define GO_RECORD_LIMIT 512

/* Go's numbers for the states of a goroutine, as far as it may then be on no thread. */
enum go_status {
	GO_RUNNABLE = 1,
	GO_WAITING = 4,
	GO_PREEMPTED = 9,
	GO_LEAKED = 10, /* it waits, and the collector has found that nothing can wake it */
};

struct go_list {
	const struct memory *memory;
	const struct go_program *program;
	u64 bias;
	u32 status_offset; /* in runtime.g; 0 until the process has shown it */
	u64 array, count;
	u64 block_start, block_count;
	u64 block[GO_LIST_BLOCK];
};

/* The start of a runtime.g at one moment. */
struct goroutine {
	u64 address;
	u64 id, sp, pc;
	u64 link;   /* its link register, if the function at `pc` has no frame yet; or 0 */
	u64 labels; /* for go_add_labels() */
	u32 status;
	u8 wait_reason;
	bool is_parked;
	bool is_new;   /* its function has made no call yet, so `pc` is no return address */
	bool is_sound; /* its members fit one another */
	u8 record[GO_RECORD_LIMIT];
};

/* As `count_places` in struct task_ops. */
size_t go_list_count(struct go_list *list, const char **why);
/* False if it cannot be read. */
bool go_list_read(struct go_list *list, size_t index, struct goroutine *out);
/* Whether the goroutine has neither run nor had its stack moved since it was read. */
bool go_list_is_unchanged(const struct go_list *list, const struct goroutine *goroutine);
