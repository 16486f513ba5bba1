/* Asks every source of hooks about a file. */
#pragma once

#include "hooks/source.h"
#include "kernel/kernel.h"

const struct hook_source *hook_source_of(enum hook_source_id id);
/* The maps that the sources need for these events. The caller frees the list. */
map_size_list hook_map_sizes(u32 events);

/* `search` has its `file` and `events`, and is zero otherwise. */
void hook_search_run(struct hook_search *search);
void hook_search_deinit(struct hook_search *search);
