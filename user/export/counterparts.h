/* Finds the same function in two runs, between which files may have been moved and edited. */
#pragma once

#include "export/place.h"

/*
 * `order` holds indices of `places`, sorted by place_compare(). This sets `same` in each place of
 * run 1 that is a function of run 0, to that one's index plus 1.
 */
void counterparts_find(struct place *places, const u32 *order, size_t count);
