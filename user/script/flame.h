/* Maps that are keyed by a stack, as a profile for folded stacks and flame graphs. */
#pragma once

#include "script/table.h"

/* Whether a map has a stack among its keys and integers as its values. */
bool flame_takes(const struct map *map);

/*
 * Adds a sample for each row with a positive number. From the root it has the map's name if
 * `named`, the other keys, the user stack and the kernel stack.
 */
void flame_add(struct profile *profile, const struct table *table, struct renderer *renderer,
	       bool named);
