/* Code that moves to another stack, and code with which a fiber's stack begins. */
#pragma once

#include "object/code_graph.h"

/* Whether the instruction loads the stack pointer with something from outside the frame. */
bool instruction_switches_stack(const struct instruction *in, const struct frame_state *before);
/* Whether it moves a stack pointer or a frame record to or from memory that is not the frame's. */
bool instruction_uses_context(const struct instruction *in, const struct frame_state *before);

/*
 * Corrects the rules that the states of the flow's last run have given to the nodes, where the code
 * is on another stack or libgcc is about to take it there.
 */
void nodes_add_switch_rules(struct node *nodes, const struct flow *flow);
/*
 * A switch in inline assembly goes on at a label, and the compiler's CFI holds again once that code
 * has restored the stack. Gives the nodes until then their rules, and returns how many they are.
 */
u32 nodes_add_arrival_rules(struct node *nodes, u32 count, u32 label);

/*
 * If a fiber's stack begins with the code at this node, gives that code the rule of a root and
 * returns true. Such code is jumped to, and calls without a frame that could lead further.
 */
bool nodes_add_fiber_start(struct node *nodes, u32 count, u32 start);
