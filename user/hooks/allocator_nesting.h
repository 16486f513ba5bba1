/*
 * Finds where an allocator calls or jumps to functions that have hooks, as realloc does to malloc
 * and malloc to mmap. Those calls serve a request that has been counted already.
 */
#pragma once

#include "hooks/allocator_functions.h"

struct inner_call {
	u64 address, next; /* of the instruction, and of the one after it */
	u64 part_start;	   /* of the code that holds it */
	bool is_jump;
	bool maps;	  /* it leads to mmap or mremap */
	bool leaves_file; /* it leads to a function that this file does not have */
};

typedef VEC(struct inner_call) inner_call_list;

/* Sets each function's `forwards`. */
void allocator_find_forwarders(struct allocator_functions *functions);
/* Call it after that. Returns whether the allocator asks the kernel for memory itself. */
bool allocator_find_inner_calls(const struct allocator_functions *functions, inner_call_list *out);
