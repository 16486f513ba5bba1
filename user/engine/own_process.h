/* Sets up unspool's own process for a run: its limits, priority and heap. */
#pragma once

#include <stdbool.h>

/* Call it before any thread starts, and after forking a command, which must inherit none of it. */
void own_process_prepare(bool has_command);
