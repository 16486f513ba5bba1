/* Two functions that do nothing, on which the cost of a uprobe can be measured. */
#pragma once

/* The kernel emulates the first instruction of the one, and single-steps that of the other. They
 * have no landing pads, so they must not be called through a pointer. */
void arch_timed_emulated(void);
void arch_timed_stepped(void);
