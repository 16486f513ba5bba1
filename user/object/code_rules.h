/* Finds the functions in decoded code, and has the flow analysis give their instructions rules. */
#pragma once

#include "object/code_graph.h"

/* Sets the rule of every node for which one can be proven. */
void nodes_find_rules(struct node *nodes, u32 count);
/*
 * Sets the rules of what the first node leads to, if that is beyond doubt a function: it returns,
 * and always leaves the stack and its caller's registers as it found them. False if not.
 */
bool nodes_find_function_rules(struct node *nodes, u32 count);
