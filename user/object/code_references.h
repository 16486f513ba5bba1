/* An index of the places in a file that call, jump to or take the address of its code or GOT slots.
 */
#pragma once

#include "object/file_code.h"

enum reference_kind {
	REFERENCE_CALL,
	REFERENCE_JUMP,	   /* from another function or part */
	REFERENCE_SLOT,	   /* `place` is a GOT slot that holds the address */
	REFERENCE_POINTER, /* any other use, after which the address may be called from anywhere */
};

struct code_reference {
	u64 target;
	u64 place;
	enum reference_kind kind;
};

/* Sorted by target. */
typedef VEC(struct code_reference) code_reference_list;

/* Reads all code from top to bottom, so a reference may be data that only looks like one. */
void code_references_find(struct file_code *code, code_reference_list *out);
