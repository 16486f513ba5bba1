/* Layouts for JIT code that came with none, from its instructions. They check the walk's guess. */
#pragma once

#include "os/memory.h"
#include "runtime/jit/code_map.h"

/*
 * Whether the instructions show that the walk left this frame in `code` wrongly. If so, the true
 * layout gets an extent, and so reaches later walks with the next claims.
 */
bool derived_refute(struct code_map *map, const struct memory *memory, struct code *code,
		    const struct frame *frame);
/* Retires the layouts of code in whose place there now is other code. */
void derived_retire_replaced(struct code_map *map);
