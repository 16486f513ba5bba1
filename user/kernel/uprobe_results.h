/*
 * Finds cheap places at which to see what functions return. A probe on a return instruction may
 * take a single step. But on most paths the result stands in a register by the last jump or branch,
 * which the kernel emulates.
 */
#pragma once

#include "allocator_place.h"
#include "kernel/probe_files.h"
#include "object/code_walk.h"

#define RESULT_UNKNOWN REG_COUNT
#define RESULT_ZERO (REG_COUNT + 1)

struct result_place {
	u64 address;
	/* The register with the result, or one of those two. A taken branch has the second. */
	u8 result[2];
};

typedef VEC(struct result_place) result_place_list;

enum result_kind {
	RESULT_RETURNED,
	RESULT_OF_KERNEL, /* a place may have the system call's own result, and so a negative errno
			   */
	RESULT_STORED,	  /* the places are the return instructions, by when all has been stored */
	RESULT_KIND_COUNT
};

/*
 * Adds places so that each call of the functions at `starts` passes at least one, unless it leaves
 * the file by a jump. It may pass several. False if the code cannot be read for certain.
 */
bool uprobe_find_results(struct probe_file *file, const address_list *starts, enum result_kind kind,
			 result_place_list *out);

/* False if the caller's stack pointer or the return address cannot be had at the instruction. */
bool uprobe_find_frame(struct probe_file *file, u64 address, struct call_place *out);
