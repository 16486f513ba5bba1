/* Guesses the runtimes that a command will run, so that their steps are ready when it starts. */
#pragma once

#include "engine/scope.h"
#include "frame.h"

/*
 * The runtimes in the first program that the command's words name and that has any. It looks at a
 * program's own file, at the libraries that it needs, and at the first words of a script. A wrong
 * guess costs only time: a runtime that it misses is loaded when a process maps it.
 * Other targets than a command get no guess.
 */
owner_set forecast_runtimes(const struct scope *scope);
