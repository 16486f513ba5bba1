/* Follows the height of the stack along every path through decoded code. */
#pragma once

#include "object/x86_graph.h"

/* Settles the rule of every node that it can. */
void nodes_settle(struct node *nodes, u32 count);
/*
 * Settles what the first node leads to, if that is beyond doubt a function: it returns, and always
 * leaves the stack and its caller's registers as it found them. False if not.
 */
bool nodes_settle_function(struct node *nodes, u32 count);
