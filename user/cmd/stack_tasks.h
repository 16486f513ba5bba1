/* The part of `unspool stack --tasks` that lists parked tasks. */
#pragma once

#include "engine/snapshot.h"
#include "export/export.h"

/* Prints each stack once, with the number of tasks that have it, the most common first. */
void stack_print_tasks(struct snapshot_reader *reader, const struct export_options *names);
