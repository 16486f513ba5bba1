/* Follows the height of the stack along every path through decoded code. */
#pragma once

#include "object/x86_graph.h"

/* Settles the rule of every node that it can. */
void nodes_settle(struct node *nodes, u32 count);
