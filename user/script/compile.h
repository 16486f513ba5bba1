/* All the steps from a script's text to its programs, for the kernel at hand. */
#pragma once

#include "script/probe.h"

/* Goes on after script_parse(). It returns false with `script->error` set. */
bool script_compile(struct script *script, const struct probe_scope *scope);
