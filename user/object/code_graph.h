/* Decoded instructions, sorted by address: where each leads, and which calls come back. */
#pragma once

#include "arch/flow.h"

/* What the caller knows about an instruction. */
#define NODE_ENTRY 1	      /* it is called, or has a global symbol */
#define NODE_LABEL 2	      /* it has a local symbol */
#define NODE_PROGRAM_ENTRY 4  /* the ELF header names it */
#define NODE_FIRST 8	      /* it does not follow the node before */
#define NODE_BUILDS_FRAME 512 /* code_builds_frame() holds for it */
/* What the analysis finds. */
#define NODE_JUMPED_TO 16
#define NODE_NO_RETURN 32	      /* a call that does not come back */
#define NODE_FUNCTION 64	      /* a function starts here */
#define NODE_NEVER_SEEN_TO_RETURN 128 /* a call of a function that is never seen to come back */
#define NODE_POINTED_TO 256	      /* code takes its address */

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

/* Sets every `target`, and the flags that calls and jumps imply. */
void nodes_link(struct node *nodes, u32 count);
