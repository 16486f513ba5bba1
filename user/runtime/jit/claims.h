/* Tells the walk where a code map's code lies, and gives it the frame layouts. */
#pragma once

#include "runtime/jit/code_map.h"
#include "target/process.h"

/*
 * Drops the extents of code that is gone and claims the rest, if any has changed. Until a source
 * gives a layout, it claims only the code that has a derived one. True if it claims any.
 *
 * Of too many extents it keeps those that walks have met, and the newest. A walk that meets the
 * other code is deferred, and claims_note_walk() brings its extent back.
 */
bool claims_update(struct code_map *map, struct process *process);
/* Gives `code` an extent unless it has one, and makes that the last to be dropped. */
void claims_note_walk(struct code_map *map, const struct code *code);
/* The claim that holds `address`, or NULL. */
const struct code_range *claims_find(const struct process *process, u64 address);
/* Frees the tables that claims_update() has published. */
void claims_release(struct code_map *map, struct process *process);
