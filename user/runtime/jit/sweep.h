/*
 * Frees what a code map needs least, a turn at a time: code that is gone, then lines and symbol
 * files, and then the oldest names that no sample has hit. Lookups and readers go on meanwhile.
 */
#pragma once

#include "runtime/jit/code_map.h"

/* Begins to forget code that was gone by `time`, if the map has grown enough to be worth it. */
void sweep_begin_expiry(struct code_map *map, u64 time);
/* Sweeps until the map's turn is over. A full map is swept ever deeper, until it has room. */
void sweep_continue(struct code_map *map);
/* Whether sweep_continue() has work to do. */
bool sweep_is_due(const struct code_map *map);
