/*
 * Follows every path that one call of a function can take within its file, without entering what it
 * calls: through cold parts, jump tables, exception handlers and tail calls. A breakpoint in the
 * middle of an instruction or in data corrupts the target, so only code that is reached is decoded.
 */
#pragma once

#include "arch/jump_table.h"
#include "object/file_code.h"

typedef VEC(u64) address_list;

/* A place that is yet to be walked, and what is known on the way there. */
struct code_path {
	u64 address;
	struct origins origins;
};

/* A part that the walk has entered. */
struct walked_part {
	struct code_part *part;
	bool has_calls;	 /* so it may have handlers, which only an unwinder jumps to */
	bool has_switch; /* so it may have cases that no table was found for */
	bool is_new;	 /* it has changed since its gaps were examined */
};

/* Set `code`, which is borrowed, and leave the rest zero. */
struct code_walk {
	struct file_code *code;

	address_list returns;
	VEC(const char *) imports; /* the names that it jumps to; they belong to `code` */
	bool has_tail_calls;	   /* so other functions may use some of those returns */
	struct hashmap sizes;	   /* of the instructions that were reached, by address */
	/* If some returns may be missing: why, as in "it ...", and the address that shows it. */
	const char *obstacle;
	u64 obstacle_address;
	bool is_doubtful; /* it may have taken data for code, so nothing is proven */

	VEC(struct code_path) pending;
	VEC(struct walked_part) parts;
	address_list data;   /* addresses in code that were read, or that a table wrongly gave */
	address_list labels; /* addresses in code that the target of a jump counts from */
};

void code_walk_deinit(struct code_walk *walk);

/* Adds the paths from a function's entry. */
void code_walk_function(struct code_walk *walk, u64 entry);
/* Adds those of every variant that the resolver of an indirect function can choose. */
void code_walk_variants(struct code_walk *walk, u64 resolver);

/* Whether an instruction was reached at an address, and no other that overlaps it. */
bool code_walk_proves(const struct code_walk *walk, u64 address);
