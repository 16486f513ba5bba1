/*
 * Some events that concern the target happen in other tasks: it is woken by whoever wakes it, and
 * its I/O completes in an interrupt. A probe that is limited to the target does not see them.
 */
#pragma once

#include "script/ast.h"

/* Marks the sites that --everywhere and the script's config name. Call it before script_check(). */
bool script_widen_sites(struct script *script);

/* Warns of the probes that will miss such events. Call it after script_check(). */
void script_warn_of_other_tasks(const struct script *script);
