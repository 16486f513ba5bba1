/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0 */
/*
 * Counts the ticks of a sampling event that never came. The kernel throttles an event that fires
 * too often, and a timer skips the ticks that fall while the last one is still being handled.
 */
#pragma once

#include "maps.h"

/* Call these around the handling of each tick. The address is that of the program's context. */
int tick_begin(u64 context_address, u64 in_target);
int tick_end(void);
