/* Where to look for probes, given the target. */
#pragma once

#include "engine/scope.h"
#include "kernel/probe_files.h"

/* Logs failures. probe_scope_deinit() is due either way. */
int probe_scope_init(struct probe_scope *probes, const struct scope *scope);
void probe_scope_deinit(struct probe_scope *probes);
