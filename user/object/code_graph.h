/* Decoded instructions, sorted by address: where each leads, and which calls come back. */
#pragma once

#include "arch/flow.h"

enum node_flag {
	/* What the caller knows about an instruction. */
	NODE_ENTRY = 1 << 0,	     /* it is called, or has a global symbol */
	NODE_LABEL = 1 << 1,	     /* it has a local symbol */
	NODE_PROGRAM_ENTRY = 1 << 2, /* the ELF header names it */
	NODE_FIRST = 1 << 3,	     /* it does not follow the node before */
	NODE_BUILDS_FRAME = 1 << 4,  /* code_builds_frame() holds for it */
	/* What the analysis finds. */
	NODE_JUMPED_TO = 1 << 5,
	NODE_POINTED_TO = 1 << 6, /* code takes its address */
	NODE_FUNCTION = 1 << 7,	  /* a function starts here */
	NODE_NO_RETURN = 1 << 8,  /* a call that does not come back */
	NODE_NEVER_SEEN_TO_RETURN = 1
				    << 9, /* a call of a function that no path shows to come back */
	NODE_CALLED = 1 << 10,
	NODE_SUBROUTINE = 1 << 11, /* a function that returns, and calls only others of its kind */
	NODE_STUB = 1 << 12,	   /* code_is_stub() holds for it. The caller sets this too */
};

struct node {
	struct instruction instruction;
	struct cfi_rule rule; /* CFI_NONE until one is proven */
	u32 target;	      /* the node that it calls, jumps or points to, or NO_PLACE */
	u16 flags;
};

/* The node at exactly this address, or NO_PLACE. */
u32 node_find(const struct node *nodes, u32 count, u64 address);
/* The node that follows in memory, or NO_PLACE. */
u32 node_next(const struct node *nodes, u32 count, u32 index);
/* Whether what follows a call could as well be the start of something else. */
bool node_may_not_return(const struct node *call);

/* Sets every `target`, and the flags of the nodes that those name. */
void nodes_find_targets(struct node *nodes, u32 count);
/* Does that, and guesses which calls do not come back. */
void nodes_link(struct node *nodes, u32 count);
