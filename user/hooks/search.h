/* Asks every source of hooks about a file. */
#pragma once

#include "hooks/source.h"

const struct hook_source *hook_source_of(enum hook_source_id id);

/* `search` has its `file` and `events`, and is zero otherwise. */
void hook_search_run(struct hook_search *search);
void hook_search_deinit(struct hook_search *search);
